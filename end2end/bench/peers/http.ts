// http.ts UPSTREAM: the least that a server on the SDK must do to offer the same tools.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { z } from "zod";

import { answer, serve } from "./serve.ts";

const upstream = process.argv[2];
const mcp = new McpServer({ name: "http", version: "1" });

const request = { method: z.string(), url: z.string(), body: z.string().optional() };
mcp.registerTool("http_request", { inputSchema: request }, async ({ method, url, body }) => {
  const response = await fetch(url, { method, body });
  return answer({ status: response.status, headers: Object.fromEntries(response.headers), body: await response.text() });
});

mcp.registerTool("web_search", { inputSchema: { query: z.string(), limit: z.number().default(10) } }, async ({ query, limit }) => {
  const response = await fetch(`${upstream}/search?format=json&q=${encodeURIComponent(query)}`);
  return answer({ results: ((await response.json()) as { results: unknown[] }).results.slice(0, limit) });
});

mcp.registerTool("github_get_file", { inputSchema: { repo: z.string(), path: z.string() } }, async ({ repo, path }) => {
  const response = await fetch(`${upstream}/api/v3/repos/${repo}/contents/${path}`);
  return answer({ text: Buffer.from(((await response.json()) as { content: string }).content, "base64").toString() });
});

// It holds each result in memory, under the upstream's path.
const finished = new Map<string, string>();
mcp.registerTool("call_result", { inputSchema: { id: z.string() } }, async ({ id }) => {
  if (!finished.has(id)) finished.set(id, await (await fetch(`${upstream}/${id}`)).text());
  return answer({ body: finished.get(id) });
});

await serve(mcp);
