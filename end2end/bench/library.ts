// Memory and knowledge: the speed of a store, a search and a research run, and what a real embedding model adds.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

import { Gateway, PYTHON_BIN, ROOT } from "../support/gateway.ts";
import { type Case, mcpDoor, rival, throughEveryDoor } from "./doors.ts";
import { type Peer, startPeer } from "./load.ts";
import { type Inputs, percentile, type Row, time } from "./report.ts";
import { readLines } from "./search.ts";

const FACTS = 2000;
const MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";
/** The model runs on the same few cores, so only every third question is asked. */
const QUESTION_STEP = 3;

interface Result {
  hits: { text: string; document: string }[];
  note?: string;
}

type Call = (tool: string, args: object) => Promise<Result>;

export async function withAgent(work: (gateway: Gateway, call: Call, key: string) => Promise<Row[]>): Promise<Row[]> {
  const gateway = await Gateway.start();
  try {
    const key = await gateway.createAgent("bench");
    const headers = { Authorization: `Bearer ${key}`, "Content-Type": "application/json" };
    const call: Call = async (tool, args) => {
      const response = await fetch(`${gateway.url}/v1/tools/${tool}`, { method: "POST", headers, body: JSON.stringify(args) });
      if (response.status !== 200) throw new Error(`${tool} answered: ${await response.text()}`);
      return ((await response.json()) as { result: Result }).result;
    };
    return await work(gateway, call, key);
  } finally {
    await gateway.stop();
  }
}

/** Stops the peer afterwards. */
function besideMiniSearch(gateway: Gateway, key: string, name: string, peer: Peer, cases: Case[]): Promise<Row[]> {
  return throughEveryDoor(gateway, key, rival(`MiniSearch, ${name}`, mcpDoor(peer)), cases).finally(peer.stop);
}

export function memory(): Promise<Row[]> {
  return withAgent(async (gateway, call, key) => {
    const fact = (number: number): string => `Customer ${number} wants invoices on day ${1 + (number % 28)} of the month`;
    const store = (number: number): Promise<Result> => call("memory_store", { text: fact(number) });
    const find = async (number: number): Promise<void> => {
      const { hits } = await call("memory_search", { query: `when does customer ${number} want an invoice` });
      if (hits[0]?.text !== fact(number)) throw new Error(`Fact ${number} was not the first hit.`);
    };
    const row = (what: string, samples: number[]): Row => ({
      what,
      ours: `p50 ${percentile(samples, 50).toFixed(2)} ms, p99 ${percentile(samples, 99).toFixed(1)} ms`,
    });
    const stores = await time(FACTS, (index) => store(100 + index));
    await find(100);
    const journal = join(gateway.scratch, "facts");
    writeFileSync(journal, Array.from({ length: FACTS }, (_, index) => `${fact(100 + index)}\n`).join(""));
    return [
      row("memory_store over REST, on disk before it answers", stores),
      row(`memory_search among ${FACTS} facts`, await time(500, (index) => find(100 + index))),
      row("A store, then the search that finds it", await time(300, (index) => store(9000 + index).then(() => find(9000 + index)))),
      ...(await besideMiniSearch(gateway, key, "with a synced file", await startPeer("memory.ts", [journal]), [
        { what: "a line", tool: "memory_store", args: { text: "Order @ID@ is paid" }, expect: "searchable_now" },
        { what: "1.5 KB", tool: "memory_store", args: { text: `Order @ID@. ${`${fact(1)}. `.repeat(30)}` }, expect: "searchable_now" },
        { what: "5 hits", tool: "memory_search", args: { query: "invoices of customer 150" }, expect: fact(150) },
        { what: "a long question, 20 hits", tool: "memory_search", args: { query: `${fact(150)} `.repeat(10), limit: 20 }, expect: fact(150) },
      ])),
    ];
  });
}

/** A manual goes into the knowledge base once, and then ten times over. */
export async function knowledge({ data }: Inputs): Promise<Row[]> {
  if (!data) return [{ what: "Knowledge and research", ours: "not measured: no data folder was named" }];
  const [source, rows] = [resolve(ROOT, data, "manual/pages"), [] as Row[]];
  const questions = readLines<{ en: string }>(source, "../questions.jsonl").map((need) => need.en);
  for (const copies of [1, 10]) {
    const measured = await withAgent(async (gateway, call, key) => {
      const folder = join(gateway.scratch, "manual");
      for (let copy = 0; copy < copies; copy++) {
        for (const lang of ["en", "ru"]) cpSync(join(source, lang), join(folder, lang, String(copy)), { recursive: true });
      }
      const size = `${readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".md")).length} pages`;
      const [theirs] = await time(1, async () => (await startPeer("minisearch.ts", [folder])).stop());
      const [ours] = await time(1, async () => {
        await gateway.cli(["knowledge", "add", folder]);
        if ((await call("search_knowledge", { query: questions[0] })).hits.length === 0) throw new Error("Nothing was found.");
      });
      await gateway.set("AIHUMMER_DOCS_DIR", folder);
      const path = "en/0/tutorial/" + (copies === 1 ? "static-files.md" : "sql-databases.md");
      return [
        {
          what: `From \`knowledge add\` of ${size} to the first hit`,
          ours: `${ours.toFixed(0)} ms`,
          peer: `MiniSearch, which stores nothing: ${theirs.toFixed(0)} ms`,
          ratio: theirs / ours,
        },
        ...(await besideMiniSearch(gateway, key, "behind the SDK", await startPeer("minisearch.ts", [folder]), [
          { what: size, tool: "search_knowledge", args: { query: questions[1] }, expect: "source", theirs: { tool: "docs_search", expect: "snippet" } },
          { what: size, tool: "docs_search", args: { query: questions[1] }, expect: "snippet" },
          { what: path, tool: "docs_read", args: { path }, expect: "FastAPI" },
          {
            what: `${size}, ${copies === 1 ? "one question" : "five questions"}, no model`,
            tool: "deep_research",
            args: { question: questions.slice(0, copies === 1 ? 1 : 5).join("\n") },
            expect: "quote",
          },
        ])),
      ];
    });
    rows.push(...measured);
  }
  return rows;
}

async function score(call: Call, data: string, lang: string): Promise<number> {
  const all = readLines<{ query: string; passage: number }>(data, `xquad/questions.${lang}.jsonl`);
  const questions = all.filter((_, index) => index % QUESTION_STEP === 0);
  let sum = 0;
  for (const { query, passage } of questions) {
    const { hits, note } = await call("search_knowledge", { query, limit: 10 });
    if (note?.includes("keyword only")) throw new Error(note);
    const rank = 1 + hits.findIndex((hit) => hit.document === `xquad/p${passage}.txt`);
    sum += rank && 1 / rank;
  }
  return sum / questions.length;
}

/** The passages are in English. Russian questions share little but names with them, so they need meaning. */
export async function meaning({ data }: Inputs): Promise<Row[]> {
  if (!data) return [{ what: "MRR with a model", ours: "not measured: no data folder was named" }];
  const folder = resolve(ROOT, data);
  return withAgent(async (gateway, call) => {
    const files = join(gateway.scratch, "xquad");
    mkdirSync(files);
    for (const { passage, text } of readLines<{ passage: number; text: string }>(folder, "xquad/passages.en.jsonl")) {
      writeFileSync(join(files, `p${passage}.txt`), text);
    }
    await gateway.cli(["knowledge", "add", files]);
    const byKeyword = { en: await score(call, folder, "en"), ru: await score(call, folder, "ru") };

    const script = [join(import.meta.dirname, "peers/embeddings.py"), MODEL];
    const env = { ...process.env, OPENBLAS_NUM_THREADS: "1" };
    const model = spawn(join(PYTHON_BIN, "python"), script, { env, stdio: ["ignore", "pipe", "inherit"] });
    try {
      const [url] = (await Promise.race([once(createInterface(model.stdout), "line"), once(model, "exit")])) as [unknown];
      if (typeof url !== "string") throw new Error("The model did not start.");
      await gateway.set("AIHUMMER_EMBEDDINGS_URL", url);
      await gateway.set("AIHUMMER_EMBEDDINGS_MODEL", MODEL);
      while ((await call("search_knowledge", { query: "ready" })).note?.includes("still being embedded")) await sleep(2000);
      const rows: Row[] = [];
      for (const [lang, alone] of Object.entries(byKeyword)) {
        const what = `MRR, xquad in the knowledge base: English passages, every third question (${lang})`;
        rows.push({ what, ours: (await score(call, folder, lang)).toFixed(4), peer: `With no model: ${alone.toFixed(4)}` });
      }
      return rows;
    } finally {
      model.kill();
    }
  });
}
