// The official TypeScript SDK, in both eras and over both transports.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect } from "@playwright/test";

import { BINARY, type Gateway } from "../../support/gateway.ts";
import { test, thePendingCall } from "./gateway.ts";

const READ = { name: "filesystem_read", arguments: { path: "notes.txt" } };

const transports = {
  HTTP: (gateway: Gateway, key: string) =>
    new StreamableHTTPClientTransport(new URL("/v1/mcp", gateway.url), {
      requestInit: { headers: { Authorization: `Bearer ${key}` } },
    }),
  stdio: (gateway: Gateway, key: string) =>
    new StdioClientTransport({
      command: BINARY,
      args: ["mcp"],
      env: { AIHUMMER_URL: gateway.url, AIHUMMER_AGENT_KEY: key },
      stderr: "ignore",
    }),
};

for (const [transportName, transport] of Object.entries(transports)) {
  for (const [version, mode] of [["2025-11-25", "legacy"], ["2026-07-28", "auto"]] as const) {
    test(`MCP ${version} over ${transportName}: lists, calls, retries and hears of changes`, async ({ gateway, key }) => {
      const changes: string[] = [];
      const note = (list: string) => ({ autoRefresh: false, debounceMs: 0, onChanged: () => void changes.push(list) });
      const client = new Client(
        { name: "test", version: "1" },
        { versionNegotiation: { mode }, listChanged: { tools: note("tools"), prompts: note("prompts") } },
      );
      await client.connect(transport(gateway, key));
      expect(client.getNegotiatedProtocolVersion()).toBe(version);
      expect(client.getInstructions()).toContain("call_result");

      const hints = async () => Object.fromEntries((await client.listTools()).tools.map((tool) => [tool.name, tool.annotations]));
      expect(await hints()).toMatchObject({
        filesystem_read: { readOnlyHint: true, openWorldHint: false },
        http_request: { readOnlyHint: false, destructiveHint: true, openWorldHint: true },
      });
      expect((await client.callTool(READ)).structuredContent).toMatchObject({ text: "hello" });

      // The client times out, the call is approved meanwhile, and asking again gets the result unasked.
      await gateway.set("AIHUMMER_APPROVAL_TOOLS", "filesystem_read");
      const givingUp = new AbortController();
      const abandoned = client.callTool(READ, { signal: givingUp.signal }).catch(() => "gave up");
      const id = await thePendingCall(gateway);
      givingUp.abort();
      expect(await abandoned).toBe("gave up");
      expect(await thePendingCall(gateway)).toBe(id);
      await gateway.cli(["approvals", "approve", id]);
      await expect.poll(() => gateway.cli(["approvals", "show", id])).toContain("it is done");
      expect((await client.callTool(READ)).structuredContent).toMatchObject({ text: "hello" });
      expect(changes).toEqual([]);

      await gateway.cli(["tools", "disable", "filesystem_read"]);
      await gateway.cli(["skills", "attach", "answer-from-the-docs", "assistant"]);
      await expect.poll(() => changes).toEqual(["tools", "prompts"]);
      expect(await hints()).not.toHaveProperty("filesystem_read");
      expect((await client.listPrompts()).prompts).toMatchObject([{ name: "answer-from-the-docs" }]);
      await client.close();
    });
  }
}

test("the stdio relay says what is wrong, and outlives a restart of the server", async ({ gateway, key }) => {
  const [stranger, client] = [0, 1].map(() => new Client({ name: "test", version: "1" }));
  await expect(stranger.connect(transports.stdio(gateway, "ah-wrong"))).rejects.toThrow("key is unknown");
  await client.connect(transports.stdio(gateway, key));
  await gateway.kill();
  await expect(client.callTool(READ)).rejects.toThrow("Cannot reach aihummer");
  await gateway.restart();
  expect((await client.callTool(READ)).structuredContent).toMatchObject({ text: "hello" });
  await client.close();
});
