// business.ts WEBHOOK INFOBASE: the least that a server on the SDK must do to list and create records. It checks no field.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";

import { answer, serve } from "./serve.ts";

const [webhook, infobase] = process.argv.slice(2);
const mcp = new McpServer({ name: "business", version: "1" });

async function portal(method: string, parameters: object): Promise<CallToolResult> {
  const response = await fetch(webhook + method, { method: "POST", body: JSON.stringify(parameters) });
  return answer({ items: ((await response.json()) as { result: unknown }).result });
}

const inputSchema = { filter: z.record(z.string(), z.unknown()) };
mcp.registerTool("bitrix24_crm", { inputSchema }, ({ filter }) => portal("crm.item.list", { entityTypeId: 2, filter }));
mcp.registerTool("create_deal", { inputSchema: { fields: inputSchema.filter } }, ({ fields }) => portal("crm.item.add", { entityTypeId: 2, fields }));
mcp.registerTool("bitrix24_task", { inputSchema }, ({ filter }) => portal("tasks.task.list", { filter }));
mcp.registerTool("bitrix24_calendar", {}, () => portal("calendar.event.get", { type: "user", ownerId: 1 }));

mcp.registerTool("onec_query", { inputSchema: { set: z.string(), filter: z.string(), limit: z.number() } }, async ({ set, filter, limit }) => {
  const response = await fetch(`${infobase}/odata/standard.odata/${set}?$format=json&$filter=${encodeURIComponent(filter)}&$top=${limit}`);
  return answer({ rows: ((await response.json()) as { value: unknown[] }).value });
});

await serve(mcp);
