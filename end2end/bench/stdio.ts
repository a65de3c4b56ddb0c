// A read forwarded to a stdio MCP server, beside the official client calling another copy of that server directly.
// The direct call crosses one pipe and no HTTP, so the ratio is the whole price of a gateway.
import { join } from "node:path";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

import { ROOT } from "../support/gateway.ts";
import { type Case, doors, rival, throughEveryDoor } from "./doors.ts";
import { withAgent } from "./library.ts";
import type { Row } from "./report.ts";

const SERVER = join(ROOT, "end2end/node_modules/@modelcontextprotocol/server-everything/dist/index.js");

const CASES: Case[] = [1, 10].map((kilobytes) => {
  const message = "Ten bytes.".repeat(kilobytes * 100);
  const what = `forwarded to server-everything on stdio, ${kilobytes} KB`;
  return { what, tool: "everything_echo", args: { message }, expect: `Echo: ${message}`, theirs: { tool: "echo" } };
});

export function stdio(): Promise<Row[]> {
  return withAgent(async (gateway, _, key) => {
    await gateway.cli(["sources", "add-mcp", "everything", "--", process.execPath, SERVER, "stdio"]);
    const host = new Client({ name: "bench", version: "1" });
    await host.connect(new StdioClientTransport({ command: process.execPath, args: [SERVER, "stdio"], stderr: "ignore" }));
    try {
      const direct = rival("direct", async (name, args) => JSON.stringify(await host.callTool({ name, arguments: JSON.parse(args) as Record<string, unknown> })));
      // The gateway's copy of the server gets the same warm-up as the peer's.
      for (const test of CASES) await rival("MCP", doors(gateway, key).MCP)({ ...test, theirs: undefined });
      return await throughEveryDoor(gateway, key, direct, CASES);
    } finally {
      await host.close();
    }
  });
}
