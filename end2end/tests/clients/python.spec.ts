// Python programs as clients: the official SDK, the manual's recipe, and the validators of our formats.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { expect } from "@playwright/test";

import { PYTHON_BIN, ROOT, run } from "../../support/gateway.ts";
import { test, thePendingCall } from "./gateway.ts";

const PYTHON = join(PYTHON_BIN, "python");

for (const [version, mode] of [["2025-11-25", "legacy"], ["2026-07-28", "auto"]]) {
  test(`the Python SDK lists and calls over MCP ${version}`, async ({ gateway, key }) => {
    const { stdout } = await run(PYTHON, [join(import.meta.dirname, "sdk_client.py"), `${gateway.url}/v1/mcp`, key, mode]);
    expect(JSON.parse(stdout)).toMatchObject({
      version,
      tools: expect.arrayContaining(["docs_search", "filesystem_read", "call_result"]),
      read: { text: "hello" },
      refused: true,
    });
  });
}

test("the manual's Python recipe waits through a restart and an approval", async ({ gateway, key }) => {
  const [recipe, russian] = ["en", "ru"].map(
    (language) => /```python\n(.*?)```/s.exec(readFileSync(join(ROOT, "share/docs", language, "recipes.md"), "utf8"))?.[1],
  );
  expect(russian).toBe(recipe);
  await gateway.set("AIHUMMER_APPROVAL_TOOLS", "filesystem_read");
  const use = `print(call_tool("filesystem_read", {"path": "notes.txt"})["result"]["text"], tools[0]["type"])`;
  const agent = run(PYTHON, ["-c", `${recipe}\n${use}`], { env: { AIHUMMER_URL: gateway.url, AIHUMMER_AGENT_KEY: key } });
  const id = await thePendingCall(gateway);
  await gateway.restart();
  await gateway.cli(["approvals", "approve", id]);
  expect((await agent).stdout).toBe("hello function\n");
});

test("the OpenAPI document is valid, and with a key it has that agent's tools", async ({ gateway }) => {
  const key = await gateway.createAgent("reader", "docs_*");
  const toolPaths: string[][] = [];
  for (const headers of [undefined, { Authorization: `Bearer ${key}` }]) {
    const text = await (await fetch(`${gateway.url}/openapi.json`, { headers })).text();
    const file = join(gateway.scratch, "openapi.json");
    writeFileSync(file, text);
    expect((await run(join(PYTHON_BIN, "openapi-spec-validator"), [file])).stdout).toContain("OK");
    toolPaths.push(Object.keys(JSON.parse(text).paths).filter((path) => /^\/v1\/tools\/\w/.test(path)));
  }
  expect(toolPaths).toEqual([[], ["/v1/tools/call_result", "/v1/tools/docs_read", "/v1/tools/docs_search"]]);
});

test("every exported skill passes the reference validator", async ({ gateway }) => {
  for (const name of ["Отчёт по продажам", "***", "2026", 'Use when: "a" --- b # c', "long name ".repeat(12)]) {
    await gateway.cli(["skills", "add", name, "--text", "---\nThe text."]);
  }
  const skills = JSON.parse(await gateway.cli(["skills", "list", "--json"])) as { slug: string }[];
  expect(skills).toHaveLength(12);
  for (const { slug } of skills) {
    await gateway.cli(["skills", "export", slug, gateway.scratch]);
    // The package skills-ref installs its command under this name.
    const validated = await run(join(PYTHON_BIN, "agentskills"), ["validate", join(gateway.scratch, slug)]);
    expect(validated.stdout).toContain("Valid skill");
  }
});
