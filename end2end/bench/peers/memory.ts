// memory.ts JOURNAL: the least that a server on the SDK must do to keep facts: a line each, synced to disk before it
// answers, and searched with MiniSearch.
import { open, readFile } from "node:fs/promises";

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import MiniSearch from "minisearch";
import { z } from "zod";

import { answer, serve } from "./serve.ts";

const index = new MiniSearch({ fields: ["text"], storeFields: ["text"] });
const add = (text: string): void => index.add({ id: index.documentCount, text });
(await readFile(process.argv[2], "utf8")).trim().split("\n").forEach(add);
const journal = await open(process.argv[2], "a");
const mcp = new McpServer({ name: "memory", version: "1" });

mcp.registerTool("memory_store", { inputSchema: { text: z.string() } }, async ({ text }) => {
  await journal.write(`${text}\n`);
  await journal.sync();
  add(text);
  return answer({ searchable_now: true });
});

mcp.registerTool("memory_search", { inputSchema: { query: z.string(), limit: z.number().default(5) } }, ({ query, limit }) => {
  // MiniSearch would search again for each repeat of a word.
  const words = [...new Set(query.split(" "))].join(" ");
  return answer({ hits: index.search(words).slice(0, limit).map((found) => ({ text: found.text as string })) });
});

await serve(mcp);
