// catalog.ts COUNT: a server on the SDK that answers tools/list with a ready array.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

import { operations } from "../../support/many-operations.ts";
import { serve } from "./serve.ts";

const tools = operations(Number(process.argv[2])).map(({ name, description, properties }) => ({
  name: `big_${name}`,
  description,
  inputSchema: { type: "object" as const, properties },
}));
const mcp = new McpServer({ name: "catalog", version: "1" }, { capabilities: { tools: {} } });
mcp.server.setRequestHandler(ListToolsRequestSchema, () => ({ tools }));

await serve(mcp);
