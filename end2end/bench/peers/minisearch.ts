// minisearch.ts FOLDER: docs_search over FOLDER/en and FOLDER/ru, by sections, with MiniSearch's defaults.
// Fuzzy and prefix matching are off, as they would only slow it down.
import { readdirSync, readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import MiniSearch from "minisearch";
import { z } from "zod";

import { answer, serve } from "./serve.ts";

interface Hit {
  path: string;
  title: string;
  heading: string;
  snippet: string;
}

function indexOf(lang: string): MiniSearch {
  const index = new MiniSearch({ fields: ["heading", "text"], storeFields: ["hit"], searchOptions: { boost: { heading: 3 } } });
  const files = readdirSync(join(process.argv[2], lang), { recursive: true, encoding: "utf8" });
  for (const path of files.filter((file) => file.endsWith(".md")).map((file) => join(lang, file))) {
    const sections = readFileSync(join(process.argv[2], path), "utf8").split(/^#+ /m).filter(Boolean);
    for (const text of sections) {
      const [title, heading] = [sections[0], text].map((section) => section.split("\n", 1)[0]);
      const hit: Hit = { path, title, heading, snippet: text.slice(heading.length, heading.length + 280) };
      index.add({ id: index.documentCount, heading, text, hit });
    }
  }
  return index;
}

const [english, russian] = ["en", "ru"].map(indexOf);
const read = (path: string): Promise<string> => readFile(join(process.argv[2], path), "utf8");

function search(query: string, limit: number): Hit[] {
  const pages = new Map<string, Hit>();
  for (const found of (/[а-я]/i.test(query) ? russian : english).search(query)) {
    const hit = found.hit as Hit;
    if (!pages.has(hit.path) && pages.set(hit.path, hit).size === limit) break;
  }
  return [...pages.values()];
}

const mcp = new McpServer({ name: "minisearch", version: "1" });
mcp.registerTool("docs_search", { inputSchema: { query: z.string(), limit: z.number().default(5) } }, ({ query, limit }) =>
  answer({ hits: search(query, limit) }),
);
// Its part of a long page is as long as ours.
mcp.registerTool("docs_read", { inputSchema: { path: z.string() } }, async ({ path }) => answer({ text: (await read(path)).slice(0, 20_000) }));
// The least that research can be: one search for each question, and the snippets as quotations.
mcp.registerTool("deep_research", { inputSchema: { question: z.string() } }, ({ question }) =>
  answer({ quotes: question.split("\n").flatMap((line) => search(line, 5)) }),
);
await serve(mcp);
