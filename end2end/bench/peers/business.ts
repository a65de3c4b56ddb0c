// business.ts WEBHOOK INFOBASE: the least that a server on the SDK must do to list deals and rows. It checks no field.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { z } from "zod";

import { answer, serve } from "./serve.ts";

const [webhook, infobase] = process.argv.slice(2);
const mcp = new McpServer({ name: "business", version: "1" });

mcp.registerTool("bitrix24_crm", { inputSchema: { filter: z.record(z.string(), z.unknown()) } }, async ({ filter }) => {
  const response = await fetch(`${webhook}crm.item.list`, { method: "POST", body: JSON.stringify({ entityTypeId: 2, filter }) });
  return answer(((await response.json()) as { result: Record<string, unknown> }).result);
});

mcp.registerTool("onec_query", { inputSchema: { set: z.string(), filter: z.string(), limit: z.number() } }, async ({ set, filter, limit }) => {
  const response = await fetch(`${infobase}/odata/standard.odata/${set}?$format=json&$filter=${encodeURIComponent(filter)}&$top=${limit}`);
  return answer({ rows: ((await response.json()) as { value: unknown[] }).value });
});

await serve(mcp);
