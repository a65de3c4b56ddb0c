// Two servers behind nginx, which gives each request to the next one.
import { readFileSync } from "node:fs";
import { join } from "node:path";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

import { Gateway } from "../../support/gateway.ts";
import { startNginx } from "../../support/nginx.ts";
import { freePort } from "../../support/server.ts";
import { PASSWORD, expect, hydrated, logInByForm, test, visit } from "./support/fixtures.ts";

const ROUND_ROBIN: [string, string][] = [
  ["hash $http_authorization consistent;", ""],
  // MCP takes its own turns. Mixed with the page's, its few requests could all land on one replica.
  ["upstream aihummer {", "map $uri $turns { /v1/mcp mcp; default aihummer; } upstream mcp { server 127.0.0.1:8765; } upstream aihummer {"],
  ["proxy_pass http://aihummer;", "proxy_pass http://$turns;"],
  [" ssl http2", ""],
  ["$request_time", "$upstream_addr"],
];

for (const [version, mode] of [["2025-11-25", "legacy"], ["2026-07-28", "auto"]] as const) {
  test(`two replicas act as one for the pages and for MCP ${version}`, async ({ gateway, open, receiver, consoleLog }) => {
    const url = new URL(`http://127.0.0.1:${await freePort()}`);
    gateway.env.AIHUMMER_PUBLIC_URL = url.origin;
    await gateway.restart();
    const replica = await Gateway.start({ env: { ...gateway.env, AIHUMMER_GATEWAY_ADDR: "127.0.0.1:0" } });
    const stopNginx = await startNginx(url, [gateway, replica], ROUND_ROBIN);
    try {
      await gateway.createUser("ada", "admin", PASSWORD);
      const headers = { Authorization: `Bearer ${await gateway.createAgent("helper")}` };
      await expect.poll(() => fetch(new URL("/readyz", url)).then(({ ok }) => ok, String)).toBe(true);
      const page = await open(undefined, { baseURL: url.origin });
      await visit(page, "/admin/approvals");
      await logInByForm(page, "ada");
      await expect(page.getByText("Nothing is waiting")).toBeVisible();
      await hydrated(page);

      let changes = 0;
      const tools = { autoRefresh: false, debounceMs: 0, onChanged: () => void changes++ };
      const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode }, listChanged: { tools } });
      await client.connect(new StreamableHTTPClientTransport(new URL("/v1/mcp", url), { requestInit: { headers } }));
      expect(client.getNegotiatedProtocolVersion()).toBe(version);
      const call = async (name: string, args: Record<string, unknown>): Promise<string> =>
        JSON.stringify(await client.callTool({ name, arguments: args }));
      const pay = (body: string): Promise<string> => call("http_request", { method: "POST", url: `http://${receiver.host}/`, body });
      const approve = async (): Promise<void> => {
        await page.getByRole("link", { name: /POST/ }).click();
        await page.getByRole("button", { name: "Approve", exact: true }).click();
        await expect(page.getByText("Nothing is waiting")).toBeVisible();
      };
      /** Asks each replica by its own address. */
      const onBoth = (tool: string, args: object): Promise<string[]> =>
        Promise.all(
          [gateway, replica].map(async (server) => {
            const request = { method: "POST", headers, body: JSON.stringify(args) };
            return (await fetch(`${server.url}/v1/tools/${tool}`, request)).text();
          }),
        );
      const both = (part: string): unknown[] => [expect.stringContaining(part), expect.stringContaining(part)];

      await test.step("a call is approved in the live inbox and runs once, wherever each lands", async () => {
        for (const body of ["one", "two", "three"]) {
          const answer = pay(body);
          await approve();
          expect(await answer).toContain("Shop");
        }
        expect(receiver.bodies).toEqual(["one", "two", "three"]);
      });

      await test.step("a stored memory and a switched tool hold on both at once", async () => {
        await call("memory_store", { text: "Anna owns a Škoda" });
        expect(await onBoth("memory_search", { query: "Anna" })).toEqual(both("Škoda"));
        await page.getByRole("link", { name: "Tools", exact: true }).click();
        await page.getByRole("switch", { name: "Enable memory_search" }).click();
        await expect(page.locator("#outcome")).toContainText("memory_search is now off");
        expect(await onBoth("memory_search", { query: "Anna" })).toEqual(both("tool_off"));
        await expect.poll(() => changes).toBeGreaterThan(0);
        const log = readFileSync(join(gateway.scratch, "aihummer.log"), "utf8");
        for (const server of [gateway, replica]) {
          for (const path of ["/v1/mcp", "/admin/api/"]) expect(log).toMatch(new RegExp(`${path}.* ${new URL(server.url).host}\n`));
        }
      });

      await test.step("with one killed, the page and the agent carry on", async () => {
        consoleLog.allow(/\/admin\/(events|api)/);
        await replica.kill();
        await page.getByRole("link", { name: "Approvals" }).click();
        const answer = pay("four");
        await approve();
        expect(await answer).toContain("Shop");
        expect(receiver.bodies).toEqual(["one", "two", "three", "four"]);
      });

      await test.step("a revoked key ends on both at once", async () => {
        await replica.restart();
        await gateway.cli(["agents", "revoke", "helper"]);
        expect(await onBoth("docs_search", { query: "keys" })).toEqual(both("revoked"));
      });
      await client.close();
      await page.close();
    } finally {
      await stopNginx();
      await replica.stop();
    }
  });
}
