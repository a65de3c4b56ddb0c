// The reference servers as sources. What an agent gets through the gateway is held to what the server gives directly.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect } from "@playwright/test";

import { type Gateway, ROOT } from "../../support/gateway.ts";
import { startServer } from "../../support/server.ts";
import { test, thePendingCall } from "./gateway.ts";

const script = (name: string) => join(ROOT, `end2end/node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);

/** By itself, server-everything listens on every address and does not tell the port that it got. */
const ON_LOOPBACK = `import { Server } from "node:net";
  const listen = Server.prototype.listen;
  Server.prototype.listen = function () {
    return listen.call(this, 0, "127.0.0.1", () => console.log("http://127.0.0.1:" + this.address().port + "/mcp"));
  };`;

async function agent(gateway: Gateway, key: string, mode: "legacy" | "auto"): Promise<Client> {
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
  const requestInit = { headers: { Authorization: `Bearer ${key}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL("/v1/mcp", gateway.url), { requestInit }));
  // From now on the client checks each result against its tool's output schema.
  await client.listTools();
  return client;
}

async function directly(args: string[]): Promise<Client> {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ command: process.execPath, args, stderr: "ignore" }));
  return client;
}

async function expectSame(direct: Client, through: Client, source: string, name: string, args: Record<string, unknown>): Promise<void> {
  const theirs = await direct.callTool({ name, arguments: args });
  const ours = await through.callTool({ name: `${source}_${name.replaceAll("-", "_")}`, arguments: args });
  expect([ours.content, ours.structuredContent, ours.isError ?? false], name).toEqual([theirs.content, theirs.structuredContent, theirs.isError ?? false]);
}

for (const transport of ["stdio", "HTTP"]) {
  test(`server-everything over ${transport} gives both eras what it gives directly`, async ({ gateway, key }) => {
    const preload = `data:text/javascript,${encodeURIComponent(ON_LOOPBACK)}`;
    const server = transport === "HTTP" ? await startServer(process.execPath, ["--import", preload, script("everything"), "streamableHttp"], {}) : undefined;
    const direct = await directly([script("everything")]);
    try {
      await gateway.cli(["sources", "add-mcp", "all", ...(server ? [server.url] : ["--env", "GIVEN=1", "--", process.execPath, script("everything")])]);
      for (const mode of ["legacy", "auto"] as const) {
        const through = await agent(gateway, key, mode);
        const listed = new Map((await through.listTools()).tools.map((tool) => [tool.name, tool]));
        for (const { name, description, inputSchema, outputSchema, execution } of (await direct.listTools()).tools) {
          const ours = listed.get(`all_${name.replaceAll("-", "_")}`);
          const expected = execution?.taskSupport === "required" ? [] : [description, inputSchema, outputSchema];
          expect(ours ? [ours.description, ours.inputSchema, ours.outputSchema] : [], name).toEqual(expected);
        }
        await expectSame(direct, through, "all", "echo", { message: 'Привет, "мир"\n' });
        await expectSame(direct, through, "all", "get-tiny-image", {});
        await expectSame(direct, through, "all", "get-structured-content", { location: "Chicago" });
        await expectSame(direct, through, "all", "get-annotated-message", { messageType: "error", includeImage: true });
        await expectSame(direct, through, "all", "get-resource-links", { count: 3 });

        const steps: unknown[] = [];
        const long = { name: "all_trigger_long_running_operation", arguments: { duration: 0.3, steps: 3 } };
        await through.callTool(long, { onprogress: ({ progress, total }) => void steps.push([progress, total]) });
        expect(steps).toEqual([[1, 3], [2, 3], [3, 3]]);
        const environment = (await through.callTool({ name: "all_get_env" })).content[0] as { text: string };
        expect(JSON.parse(environment.text)).toEqual(server ? {} : { GIVEN: "1" });
        await through.close();
      }
    } finally {
      await direct.close();
      server?.process.kill("SIGKILL");
    }
  });
}

test("server-filesystem reads at once, and writes only when a person agrees", async ({ gateway, key }) => {
  const folder = join(gateway.scratch, "shared");
  const [notes, picture, long, written] = ["notes.txt", "screen.png", "long.txt", "new.txt"].map((name) => join(folder, name));
  mkdirSync(folder);
  writeFileSync(notes, "заметки");
  writeFileSync(long, "A line.\n".repeat(50_000));
  writeFileSync(picture, readFileSync(join(ROOT, "share/docs/images/tools.png")));
  await gateway.cli(["sources", "add-mcp", "files", "--", process.execPath, script("filesystem"), folder]);
  const [direct, through] = [await directly([script("filesystem"), folder]), await agent(gateway, key, "legacy")];
  try {
    await expectSame(direct, through, "files", "read_text_file", { path: notes });
    await expectSame(direct, through, "files", "list_directory", { path: folder });
    await expectSame(direct, through, "files", "read_text_file", { path: join(folder, "missing.txt") });

    // Both are too long for a result as they come, and the client must still accept what it gets.
    const image = await through.callTool({ name: "files_read_media_file", arguments: { path: picture } });
    expect(image.content[0]).toEqual({ type: "image", mimeType: "image/png", data: readFileSync(picture, "base64") });
    const cut = JSON.stringify(await through.callTool({ name: "files_read_text_file", arguments: { path: long } }));
    expect(cut).toContain("/v1/files/");
    expect(cut.length).toBeLessThan(60_000);

    const writing = through.callTool({ name: "files_write_file", arguments: { path: written, content: "agreed" } });
    const id = await thePendingCall(gateway);
    expect(existsSync(written)).toBe(false);
    await gateway.cli(["approvals", "approve", id]);
    expect((await writing).isError ?? false).toBe(false);
    expect(readFileSync(written, "utf8")).toBe("agreed");
  } finally {
    await Promise.all([direct.close(), through.close()]);
  }
});
