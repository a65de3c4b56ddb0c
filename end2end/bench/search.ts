// docs_search over MCP: how soon the right page comes, and how fast, beside MiniSearch.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";

import { Gateway, ROOT } from "../support/gateway.ts";
import { describe, load, MCP_HEADERS, mcpCall, startPeer, type Target } from "./load.ts";
import type { Inputs, Row } from "./report.ts";

const TOOL = "docs_search";
const MANUAL_TARGETS = { en: 0.9, ru: 0.88 };
const XQUAD_TARGETS = { en: 0.96, ru: 0.95, zh: 0.95 };
const TARGET_RATIO = 3;
const TARGET_P50 = 1;
const LARGE = { pages: 10_000, sections: 10, sentences: 10, targetP99: 20 };
const TARGET_FIRST_ANSWER = 300;

type Server = Pick<Target, "url" | "headers">;

interface Question {
  query: string;
  /** Without the language's folder. Any of them is right. */
  pages: string[];
}

interface Need {
  en: string;
  ru: string;
  pages: string[];
}

export function readLines<Line>(...path: string[]): Line[] {
  const lines = readFileSync(join(...path), "utf8").trim().split("\n");
  return lines.map((line) => JSON.parse(line) as Line);
}

let lastId = 0;

/** The language is left for the server to tell, as an agent would leave it. */
async function pathsFor({ url, headers }: Server, query: string): Promise<string[]> {
  const body = mcpCall(TOOL, { query, limit: 10 }).replace("@ID@", String(++lastId));
  const response = await fetch(url, { method: "POST", headers: { ...headers, "Content-Type": "application/json" }, body });
  const answer = (await response.json()) as { result?: { structuredContent?: { hits: { path: string }[] } } };
  const hits = answer.result?.structuredContent?.hits;
  if (!hits) throw new Error(`No result for "${query}": ${JSON.stringify(answer)}`);
  return hits.map((hit) => hit.path);
}

async function meanReciprocalRank(server: Server, questions: Question[]): Promise<number> {
  let sum = 0;
  for (const { query, pages } of questions) {
    const paths = await pathsFor(server, query);
    const rank = 1 + paths.findIndex((path) => pages.includes(path.slice(path.indexOf("/") + 1)));
    sum += rank && 1 / rank;
  }
  return sum / questions.length;
}

async function quality(name: string, server: Server, questions: Question[], target?: number): Promise<Row> {
  const score = await meanReciprocalRank(server, questions);
  const what = `MRR, ${name}, ${questions.length} questions`;
  return { what, ours: score.toFixed(4), ...(target && { target: target.toFixed(2), met: score >= target }) };
}

async function speed(ours: Server, peer: Server, queries: string[]): Promise<Row[]> {
  const calls = { bodies: queries.map((query) => mcpCall(TOOL, { query })), expect: '"hits":[' };
  const rows: Row[] = [];
  // With more connections, some of MiniSearch's answers outlast wrk's time limit.
  for (const connections of [8, 1]) {
    const [mine, theirs] = [await load({ ...ours, ...calls }, connections), await load({ ...peer, ...calls }, connections)];
    const ratio = mine.perSecond / theirs.perSecond;
    const figures = { ours: describe(mine), peer: `MiniSearch: ${describe(theirs)}`, ratio };
    rows.push(
      connections === 1
        ? { what: "Search of manual, one at a time", ...figures, target: `p50 under ${TARGET_P50} ms`, met: mine.p50 < TARGET_P50 }
        : { what: `Search of manual, ${connections} connections`, ...figures, target: `${TARGET_RATIO}x`, met: ratio >= TARGET_RATIO },
    );
  }
  return rows;
}

async function manual(gateway: Gateway, server: Server, data: string): Promise<Row[]> {
  const folder = join(data, "manual/pages");
  const needs = readLines<Need>(data, "manual/questions.jsonl");
  // Model-written and model-labelled. No method or constant of the ranking was chosen on them: keep it so.
  const heldOut = readLines<Need>(import.meta.dirname, "held-out-questions.jsonl");
  // Also model-written and model-labelled. They avoid the pages' own words, and were used in tuning.
  const paraphrases = readLines<Need>(import.meta.dirname, "paraphrased-questions.jsonl");
  await gateway.set("AIHUMMER_DOCS_DIR", folder);
  const peer = await startPeer("minisearch.ts", [folder]);
  try {
    const rows: Row[] = [];
    for (const lang of ["en", "ru"] as const) {
      for (const [name, set, target] of [["manual", needs, MANUAL_TARGETS[lang]], ["manual, paraphrased", paraphrases], ["manual, held out", heldOut]] as const) {
        const questions = set.map((need) => ({ query: need[lang], pages: need.pages }));
        const row = await quality(`${name} (${lang})`, server, questions, target);
        rows.push({ ...row, peer: `MiniSearch: ${(await meanReciprocalRank(peer, questions)).toFixed(4)}` });
      }
    }
    return [...rows, ...(await speed(server, peer, needs.flatMap((need) => [need.en, need.ru])))];
  } finally {
    peer.stop();
  }
}

/** Each language is served alone, with a page for each passage. */
async function xquad(gateway: Gateway, server: Server, data: string): Promise<Row[]> {
  const rows: Row[] = [];
  for (const [lang, target] of Object.entries(XQUAD_TARGETS)) {
    const folder = join(gateway.scratch, "xquad", lang);
    mkdirSync(folder, { recursive: true });
    for (const { passage, text } of readLines<{ passage: number; text: string }>(data, `xquad/passages.${lang}.jsonl`)) {
      writeFileSync(join(folder, `p${passage}.md`), text);
    }
    await gateway.set("AIHUMMER_DOCS_DIR", folder);
    const asked = readLines<{ query: string; passage: number }>(data, `xquad/questions.${lang}.jsonl`);
    const questions = asked.map(({ query, passage }) => ({ query, pages: [`p${passage}.md`] }));
    rows.push(await quality(`xquad (${lang})`, server, questions, target));
  }
  return rows;
}

/** The pages are the English manual's sentences, drawn at random, so each of its words is in many passages. */
async function large(gateway: Gateway, server: Server, data: string): Promise<Row> {
  const [source, folder] = [join(data, "manual/pages/en"), join(gateway.scratch, "large")];
  const files = readdirSync(source, { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".md"));
  const prose = files.sort().flatMap((name) => readFileSync(join(source, name), "utf8").split(/\n|(?<=\.) /));
  const sentences = prose.filter((line) => /^[A-Z].{30,}\.$/.test(line));
  let seed = 1;
  const draw = (): string => sentences[(seed = (seed * 48271) % 2147483647) % sentences.length];
  const section = (): string => `## ${draw().split(" ", 4).join(" ")}\n\n${Array.from({ length: LARGE.sentences }, draw).join(" ")}\n\n`;
  mkdirSync(folder);
  for (let page = 0; page < LARGE.pages; page++) {
    writeFileSync(join(folder, `p${page}.md`), Array.from({ length: LARGE.sections }, section).join(""));
  }
  await gateway.set("AIHUMMER_DOCS_DIR", folder);
  const queries = readLines<{ en: string }>(data, "manual/questions.jsonl").map((need) => need.en);
  await pathsFor(server, queries[0]);
  const measured = await load({ ...server, bodies: queries.map((query) => mcpCall(TOOL, { query })), expect: '"hits":[' }, 1);
  const what = `Search of ${(LARGE.pages * LARGE.sections).toLocaleString("en")} passages, one at a time`;
  return { what, ours: describe(measured), target: `p99 under ${LARGE.targetP99} ms`, met: measured.p99 < LARGE.targetP99 };
}

async function firstAnswer(gateway: Gateway, server: Server): Promise<Row> {
  // The first request of all also pays for starting this process's HTTP client.
  await pathsFor(server, "approval");
  await gateway.kill("SIGTERM");
  const began = performance.now();
  await gateway.restart();
  if ((await pathsFor(server, "approval")).length === 0) throw new Error("The embedded manual gave no hit.");
  const took = performance.now() - began;
  const what = "From start to the first hit in the embedded manual";
  return { what, ours: `${took.toFixed(0)} ms`, target: `${TARGET_FIRST_ANSWER} ms`, met: took < TARGET_FIRST_ANSWER };
}

export async function search({ data }: Inputs): Promise<Row[]> {
  const gateway = await Gateway.start();
  try {
    const headers = { ...MCP_HEADERS, Authorization: `Bearer ${await gateway.createAgent("bench")}` };
    const server = { url: `${gateway.url}/v1/mcp`, headers };
    const rows = [await firstAnswer(gateway, server)];
    if (!data) return [...rows, { what: "MRR and calls a second", ours: "not measured: no data folder was named" }];
    const folder = resolve(ROOT, data);
    rows.push(...(await manual(gateway, server, folder)), ...(await xquad(gateway, server, folder)));
    return [...rows, await large(gateway, server, folder)];
  } finally {
    await gateway.stop();
  }
}
