// tool_search.ts FILE: tool_search over a JSON list of tools, with MiniSearch. Prefix matching stands in for stemming.
import { readFileSync } from "node:fs";

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import MiniSearch from "minisearch";
import { z } from "zod";

import { serve } from "./serve.ts";

const tools = JSON.parse(readFileSync(process.argv[2], "utf8")) as { name: string; description: string }[];
const index = new MiniSearch({ fields: ["name", "description"], searchOptions: { boost: { name: 3 }, prefix: (term) => term.length > 3 } });
index.addAll(tools.map((tool, id) => ({ id, ...tool })));

const mcp = new McpServer({ name: "minisearch", version: "1" });
mcp.registerTool("tool_search", { inputSchema: { query: z.string(), limit: z.number().default(5) } }, ({ query, limit }) => {
  const result = { hits: index.search(query).slice(0, limit).map((found) => tools[found.id as number]) };
  return { content: [{ type: "text", text: JSON.stringify(result) }], structuredContent: result };
});
await serve(mcp);
