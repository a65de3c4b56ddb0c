// Memory and knowledge: the speed of a store and of a search, and what a real embedding model adds.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

import { Gateway, PYTHON_BIN, ROOT } from "../support/gateway.ts";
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

async function withAgent(work: (gateway: Gateway, call: Call) => Promise<Row[]>): Promise<Row[]> {
  const gateway = await Gateway.start();
  try {
    const headers = { Authorization: `Bearer ${await gateway.createAgent("bench")}`, "Content-Type": "application/json" };
    return await work(gateway, async (tool, args) => {
      const response = await fetch(`${gateway.url}/v1/tools/${tool}`, { method: "POST", headers, body: JSON.stringify(args) });
      if (response.status !== 200) throw new Error(`${tool} answered: ${await response.text()}`);
      return ((await response.json()) as { result: Result }).result;
    });
  } finally {
    await gateway.stop();
  }
}

export function memory(): Promise<Row[]> {
  return withAgent(async (_, call) => {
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
    return [
      row("memory_store over REST, on disk before it answers", stores),
      row(`memory_search among ${FACTS} facts`, await time(500, (index) => find(100 + index))),
      row("A store, then the search that finds it", await time(300, (index) => store(9000 + index).then(() => find(9000 + index)))),
    ];
  });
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
