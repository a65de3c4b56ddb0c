// prompts.ts FILE: a server on the SDK with a prompt for each text of the JSON object in FILE.
import { readFileSync } from "node:fs";

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";

import { serve } from "./serve.ts";

const mcp = new McpServer({ name: "prompts", version: "1" });
for (const [name, text] of Object.entries(JSON.parse(readFileSync(process.argv[2], "utf8")) as Record<string, string>)) {
  mcp.registerPrompt(name, { title: name }, () => ({ messages: [{ role: "user", content: { type: "text", text } }] }));
}
await serve(mcp);
