// `doc_generate` against openpyxl and Python's csv. Ours is timed from the request to the stored file; the peer's from JSON to bytes.
import { readFileSync } from "node:fs";
import { join } from "node:path";

import { Gateway, PYTHON_BIN, run } from "../support/gateway.ts";
import { doors } from "./doors.ts";
import { percentile, type Row, time } from "./report.ts";

const COLUMNS = ["id", "day", "customer", "city", "code", "quantity", "price", "change", "paid", "comment"];
const CITIES = ["Москва", "Казань", "Berlin", "Новосибирск"];
const LARGE = 100_000;
const DOORS = ["MCP", "REST", "CLI"] as const;

function rows(count: number): unknown[][] {
  return Array.from({ length: count }, (_, n) => [
    n,
    new Date(Date.UTC(2024, 0, n % 700)).toISOString().slice(0, 10),
    `Customer ${(n * 7919) % 50_000}`,
    CITIES[n % CITIES.length],
    String(n % 1000).padStart(4, "0"),
    n % 97,
    ((n * 104_729) % 1_000_000) / 100,
    (n % 41) - 20,
    n % 3 === 0,
    `Order ${n.toString(36)}`,
  ]);
}

/** On a server of its own, so that the peak is this table's: the whole process's, with the request parsed. */
async function measure(door: (typeof DOORS)[number], format: string, table: unknown[], runs: number) {
  const gateway = await Gateway.start();
  try {
    const args = JSON.stringify({ format, columns: COLUMNS, rows: table });
    const send = doors(gateway, await gateway.createAgent("bench"))[door];
    const samples = await time(runs, async () => {
      const answer = await send("doc_generate", args);
      if (!new RegExp(`"rows": ?${table.length}\\b`).test(answer)) throw new Error(`doc_generate answered: ${answer}`);
    });
    const status = readFileSync(`/proc/${gateway.process?.pid}/status`, "utf8");
    return { door, ms: percentile(samples, 50), peak: (Number(/VmHWM:\s+(\d+)/.exec(status)?.[1]) * 1024) / 1e6 };
  } finally {
    await gateway.stop();
  }
}

async function python(format: string, table: unknown[][], runs: number): Promise<number> {
  const running = run(join(PYTHON_BIN, "python"), [join(import.meta.dirname, "peers/spreadsheet.py"), String(runs)]);
  running.child.stdin?.end(JSON.stringify({ format, columns: COLUMNS, rows: table }));
  return Number((await running).stdout);
}

export async function documents(): Promise<Row[]> {
  const [small, large] = [rows(20), rows(LARGE)];
  const objects = large.map((row) => Object.fromEntries(COLUMNS.map((name, index) => [name, row[index]])));
  const [quick, slow] = [await python("xlsx", small, 30), await python("xlsx", large, 1)];
  const cases: [string, string, unknown[], number][] = [
    ["XLSX, 20 rows", "xlsx", small, quick],
    ["XLSX, 100,000 rows as arrays", "xlsx", large, slow],
    ["XLSX, 100,000 rows as objects", "xlsx", objects, slow],
    ["CSV, 20 rows", "csv", small, await python("csv", small, 30)],
    ["CSV, 100,000 rows as arrays", "csv", large, await python("csv", large, 1)],
    ["TSV, 20 rows", "tsv", small, await python("tsv", small, 30)],
    ["TSV, 100,000 rows as arrays", "tsv", large, await python("tsv", large, 1)],
  ];
  const report: Row[] = [];
  for (const [what, format, table, peer] of cases) {
    const isLarge = table.length === LARGE;
    const ours = [];
    for (const door of DOORS) ours.push(await measure(door, format, table, isLarge ? 1 : 30));
    // Of the slower HTTP door: the CLI's time includes starting it.
    const ratio = peer / Math.max(ours[0].ms, ours[1].ms);
    report.push({
      what: `\`doc_generate\`, ${what}, 10 columns`,
      ours: ours.map(({ door, ms, peak }) => `${door} ${ms.toFixed(1)} ms, peak ${peak.toFixed(0)} MB`).join("; "),
      peer: `${format === "xlsx" ? "openpyxl, write-only" : "Python's csv, in process"}: ${peer.toFixed(2)} ms`,
      ratio,
      ...(isLarge && format === "xlsx" && { target: "5x, under 200 MB", met: ratio >= 5 && ours.every(({ peak }) => peak < 200) }),
    });
  }
  return report;
}
