// web_fetch through REST, on saved pages from a local server: how well it finds the article, what a page
// costs, and whether hard pages hold up other calls.
import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";

import { Gateway, PYTHON_BIN, run } from "../support/gateway.ts";
import { type Rival, throughEveryDoor } from "./doors.ts";
import { type Inputs, percentile, type Row, time } from "./report.ts";

const TARGET_F1 = 0.95;
const TARGET_RATIO = 2;
const ROUNDS = 5;
const TICKS_PER_SECOND = 100;
const PARAGRAPH = '<p>Some words of prose, with commas, that go on for a while and <a href="/x">link</a> somewhere.</p>';

interface Answer {
  result?: { text: string };
  error?: { message: string };
}

/** The gateway, and the site that it may read. */
interface Setup {
  gateway: Gateway;
  pages: Map<string, string | Buffer>;
  ask: (page: string, format?: string) => Promise<Answer>;
}

async function read({ ask }: Setup, page: string, format?: string): Promise<string> {
  const { result, error } = await ask(page, format);
  if (!result) throw new Error(`${page}: ${error?.message}`);
  return result.text;
}

function fourGrams(text: string): Map<string, number> {
  const words = text.match(/[\p{L}\p{N}_]+/gu) ?? [];
  const grams = new Map<string, number>();
  for (let start = 0; start < Math.max(Math.min(words.length, 1), words.length - 3); start++) {
    const gram = words.slice(start, start + 4).join(" ");
    grams.set(gram, (grams.get(gram) ?? 0) + 1);
  }
  return grams;
}

const sum = (numbers: Iterable<number>): number => [...numbers].reduce((total, number) => total + number, 0);

/** Precision and recall are averaged over the pages. An empty answer scores 0 for both. */
function f1(truths: string[], answers: string[]): number {
  const scores = truths.map((truth, index) => {
    const [wanted, given] = [fourGrams(truth), fourGrams(answers[index])];
    const shared = sum([...given].map(([gram, count]) => Math.min(count, wanted.get(gram) ?? 0)));
    return [shared / (sum(given.values()) || 1), shared / sum(wanted.values())];
  });
  const [precision, recall] = [0, 1].map((side) => sum(scores.map((score) => score[side])) / scores.length);
  return (2 * precision * recall) / (precision + recall);
}

/** Markdown's words as a reader sees them: without the links' addresses and the escapes. */
function shown(markdown: string): string {
  return markdown.replaceAll(/\]\(\S+\)/g, "").replaceAll("\\", "");
}

/** Of a process and all its children, living or dead. */
function cpuSeconds(pid: string): number {
  const ticks = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ").slice(11, 15);
  const lists = readdirSync(`/proc/${pid}/task`).map((thread) => readFileSync(`/proc/${pid}/task/${thread}/children`, "utf8"));
  return sum(ticks.map(Number)) / TICKS_PER_SECOND + sum((lists.join("").match(/\d+/g) ?? []).map(cpuSeconds));
}

async function trafilatura(files: string[]): Promise<{ texts: string[]; rate: number; version: string }> {
  const script = [join(import.meta.dirname, "peers/extract_articles.py"), String(ROUNDS), ...files];
  const { stdout } = await run(join(PYTHON_BIN, "python"), script, { maxBuffer: 1 << 28 });
  return JSON.parse(stdout) as Awaited<ReturnType<typeof trafilatura>>;
}

/** Of the page that has the case's name. */
function extraction({ gateway, pages }: Setup): Rival {
  return async ({ what, expect }) => {
    const file = join(gateway.scratch, "page.html.gz");
    writeFileSync(file, gzipSync(`<html><body>${String(pages.get(encodeURIComponent(what)))}</body></html>`));
    const { texts, rate, version } = await trafilatura([file]);
    if (!texts[0].includes(expect)) throw new Error(`trafilatura gave: ${texts[0]}`);
    return [`trafilatura ${version}, the CPU time of its extraction alone`, 1000 / rate];
  };
}

async function articles(setup: Setup, folder: string): Promise<Row[]> {
  const labels = JSON.parse(readFileSync(join(folder, "truth.json"), "utf8")) as Record<string, { text: string }>;
  const [names, truths] = [Object.keys(labels), Object.values(labels).map(({ text }) => text)];
  const files = names.map((name) => join(folder, `${name}.html.gz`));
  names.forEach((name, index) => setup.pages.set(name, gunzipSync(readFileSync(files[index]))));

  const peer = await trafilatura(files);

  const rows: Row[] = [];
  for (const format of ["text", "markdown"]) {
    const texts: string[] = [];
    for (const name of names) texts.push(await read(setup, name, format));
    const score = f1(truths, format === "text" ? texts : texts.map(shown));
    rows.push({
      what: `Article F1 on ${names.length} pages, ${format === "text" ? "as text" : "as Markdown, link addresses aside"}`,
      ours: score.toFixed(3),
      peer: `trafilatura ${peer.version}: ${f1(truths, peer.texts).toFixed(3)}`,
      target: String(TARGET_F1),
      met: score >= TARGET_F1,
    });
  }

  const pid = String(setup.gateway.process?.pid);
  const before = cpuSeconds(pid);
  const calls = await time(ROUNDS * names.length, (index) => read(setup, names[index % names.length]));
  const rate = calls.length / (cpuSeconds(pid) - before);
  rows.push({
    what: "Pages for a second of CPU: our whole call, download and record included; the peer's extraction alone",
    ours: `${rate.toFixed(0)}/s, p50 ${percentile(calls, 50).toFixed(1)} ms`,
    peer: `trafilatura ${peer.version}: ${peer.rate.toFixed(0)}/s`,
    ratio: rate / peer.rate,
    target: `${TARGET_RATIO}x`,
    met: rate / peer.rate >= TARGET_RATIO,
  });
  return rows;
}

async function hardPages(setup: Setup): Promise<Row[]> {
  setup.pages.set("small", PARAGRAPH).set("huge", PARAGRAPH.repeat(100_000)).set("deep", "<div>".repeat(2_000_000));
  const readHuge = (): Promise<string> => read(setup, "huge");
  const refuseDeep = async (): Promise<void> => {
    if (!(await setup.ask("deep")).error?.message.includes("nested")) throw new Error("The deep page was not refused.");
  };
  const small = async (): Promise<string> => {
    const samples = await time(1000, () => read(setup, "small"));
    return `p50 ${percentile(samples, 50).toFixed(1)} ms, p99 ${percentile(samples, 99).toFixed(1)} ms`;
  };
  const alone = async (work: () => Promise<unknown>): Promise<string> => `${percentile(await time(3, work), 50).toFixed(0)} ms`;
  const rows = [
    { what: "A 10 MB page of prose, read", ours: await alone(readHuge) },
    { what: "A page nested two million deep, refused", ours: await alone(refuseDeep) },
    { what: "A small page, with nothing else to do", ours: await small() },
  ];

  let isMeasuring = true;
  const keepBusy = async (): Promise<void> => {
    while (isMeasuring) await readHuge().then(refuseDeep);
  };
  const busy = Array.from({ length: availableParallelism() }, keepBusy);
  const ours = await small().finally(() => (isMeasuring = false));
  await Promise.all(busy);
  return [...rows, { what: "A small page, while every core parses those two", ours }];
}

export async function web({ data }: Inputs): Promise<Row[]> {
  const pages: Setup["pages"] = new Map();
  const site = createServer((request, response) => {
    response.setHeader("Content-Type", "text/html; charset=utf-8").end(pages.get(request.url?.slice(1) ?? ""));
  });
  await once(site.listen(0, "127.0.0.1"), "listening");
  const address = `127.0.0.1:${(site.address() as AddressInfo).port}`;
  // So that every article comes in one part.
  const gateway = await Gateway.start({ env: { AIHUMMER_MAX_RESULT_CHARS: "200000" } });
  try {
    await gateway.set("AIHUMMER_EGRESS_ALLOW", address);
    const key = await gateway.createAgent("bench");
    const headers = { Authorization: `Bearer ${key}`, "Content-Type": "application/json" };
    const ask = async (page: string, format?: string): Promise<Answer> => {
      const body = JSON.stringify({ url: `http://${address}/${page}`, format });
      return (await (await fetch(`${gateway.url}/v1/tools/web_fetch`, { method: "POST", headers, body })).json()) as Answer;
    };
    const setup = { gateway, pages, ask };
    const unmeasured = [{ what: "Article F1 and pages a second", ours: "not measured: name the data folder with DATA=" }];
    const alone = [100, 1000].map((paragraphs) => {
      const what = `${paragraphs} paragraphs`;
      pages.set(encodeURIComponent(what), PARAGRAPH.repeat(paragraphs));
      return { what, tool: "web_fetch", args: { url: `http://${address}/${encodeURIComponent(what)}` }, expect: "Some words of prose" };
    });
    return [
      ...(data ? await articles(setup, join(data, "articles")) : unmeasured),
      ...(await throughEveryDoor(gateway, key, extraction(setup), alone)),
      ...(await hardPages(setup)),
    ];
  } finally {
    await gateway.stop();
    site.close();
  }
}
