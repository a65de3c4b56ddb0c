// files.ts ROOT: the same file read as ours, and the same answer.
import { readFile } from "node:fs/promises";
import { join } from "node:path";

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { z } from "zod";

import { answer, serve } from "./serve.ts";

const mcp = new McpServer({ name: "files", version: "1" });
mcp.registerTool("filesystem_read", { inputSchema: { path: z.string() } }, async ({ path }) =>
  answer({ text: await readFile(join(process.argv[2], path), "utf8") }),
);
await serve(mcp);
