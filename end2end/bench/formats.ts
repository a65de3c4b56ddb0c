// Files that must be parsed: a PDF through `web_fetch`, and every format but Markdown through `knowledge add`.
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { chromium } from "@playwright/test";

import { chromiumPath } from "../support/chromium.ts";
import { PYTHON_BIN, run } from "../support/gateway.ts";
import { type Rival, throughEveryDoor } from "./doors.ts";
import { withAgent } from "./library.ts";
import { type Row, time } from "./report.ts";

/** Only the very end of a report holds it. */
const LAST_WORD = "zeppelin";
const [FETCHES, FILES] = [5, 5];
const READERS = { pdf: "PDFium", html: "trafilatura", docx: "python-docx", xlsx: "openpyxl", csv: "Python's csv", txt: "Python" };

async function python(script: string, ...args: string[]): Promise<string> {
  return (await run(join(PYTHON_BIN, "python"), [join(import.meta.dirname, script), ...args])).stdout;
}

/** Chromium prints the PDF, so that it has embedded fonts and compressed pages, as real ones do. */
async function writeReports(folder: string, pages: number): Promise<void> {
  await python("samples.py", folder, String(pages), LAST_WORD);
  const printer = await chromium.launch({ executablePath: chromiumPath() });
  try {
    const page = await printer.newPage();
    await page.setContent(readFileSync(join(folder, "report.html"), "utf8"));
    await page.pdf({ path: join(folder, "report.pdf") });
  } finally {
    await printer.close();
  }
}

async function fetched(pdf: Buffer, pages: number): Promise<Row[]> {
  const site = createServer((_, response) => response.setHeader("Content-Type", "application/pdf").end(pdf));
  await once(site.listen(0, "127.0.0.1"), "listening");
  const address = `127.0.0.1:${(site.address() as AddressInfo).port}`;
  const url = `http://${address}/report.pdf`;
  const pdfium: Rival = async () => {
    const { text, milliseconds } = JSON.parse(await python("peers/fetch_pdf.py", url, String(FETCHES))) as { text: string; milliseconds: number };
    if (!text.includes(LAST_WORD)) throw new Error(`PDFium gave: ${text.slice(-500)}`);
    return ["urllib and PDFium, in process", milliseconds];
  };
  return withAgent(async (gateway, _, key) => {
    // The text must come in one part, as the peer's does.
    await Promise.all([gateway.set("AIHUMMER_EGRESS_ALLOW", address), gateway.set("AIHUMMER_MAX_RESULT_CHARS", "200000")]);
    return throughEveryDoor(gateway, key, pdfium, [{ what: `a PDF of ${pages} pages`, tool: "web_fetch", args: { url }, expect: LAST_WORD, runs: FETCHES }]);
  }).finally(() => site.close());
}

/** Each side is timed from the start of its command. */
function added(report: string, format: string, reader: string, pages: number): Promise<Row[]> {
  return withAgent(async (gateway, call) => {
    const folder = join(gateway.scratch, "reports");
    mkdirSync(folder);
    for (let copy = 0; copy < FILES; copy++) cpSync(report, join(folder, `${copy}.${format}`));
    const [theirs] = await time(1, async () => {
      const found = Number(await python("peers/import_files.py", folder, join(gateway.scratch, "peer.db"), LAST_WORD));
      if (found !== FILES) throw new Error(`${reader} found ${found} of ${FILES} files.`);
    });
    const [ours] = await time(1, async () => {
      await gateway.cli(["knowledge", "add", folder]);
      const { hits } = await call("search_knowledge", { query: LAST_WORD, limit: FILES });
      if (!hits.some(({ text }) => text.includes(LAST_WORD))) throw new Error(`The end of the ${format} report was not found.`);
    });
    const what = `From \`knowledge add\` of ${FILES} ${format.toUpperCase()} files of ${pages} pages to the first hit`;
    return [{ what, ours: `${ours.toFixed(0)} ms`, peer: `${reader} and SQLite's FTS5: ${theirs.toFixed(0)} ms`, ratio: theirs / ours }];
  });
}

export async function formats(): Promise<Row[]> {
  const [folder, rows] = [mkdtempSync(join(tmpdir(), "reports")), [] as Row[]];
  try {
    for (const pages of [5, 50]) {
      await writeReports(folder, pages);
      rows.push(...(await fetched(readFileSync(join(folder, "report.pdf")), pages)));
      for (const [format, reader] of Object.entries(READERS)) rows.push(...(await added(join(folder, `report.${format}`), format, reader, pages)));
    }
    return rows;
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
