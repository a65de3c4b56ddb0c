// files.ts ROOT: the same file read as ours, and the same answer.
import { readFile } from "node:fs/promises";
import { join } from "node:path";

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { z } from "zod";

import { serve } from "./serve.ts";

const mcp = new McpServer({ name: "files", version: "1" });
mcp.registerTool("filesystem_read", { inputSchema: { path: z.string() } }, async ({ path }) => {
  const result = { text: await readFile(join(process.argv[2], path), "utf8") };
  return { content: [{ type: "text", text: JSON.stringify(result) }], structuredContent: result };
});
await serve(mcp);
