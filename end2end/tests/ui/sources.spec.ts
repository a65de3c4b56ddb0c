import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import type { Page } from "@playwright/test";

import { ROOT } from "../../support/gateway.ts";
import { openApiDocument } from "../../support/many-operations.ts";
import { PHONE, expect, expectAccessible, test, visit } from "./support/fixtures.ts";

const HOSTILE = "<img src=x onerror=alert(1)>";

function shop(description = "Lists orders."): { name: string; mimeType: string; buffer: Buffer } {
  const paths = {
    "/orders": { get: { operationId: "listOrders", summary: HOSTILE, description }, post: { operationId: "placeOrder" } },
    "/returns": { get: { operationId: "listReturns", parameters: [{ $ref: "other.yaml#/page" }] } },
  };
  const document = { openapi: "3.1.0", info: { title: "Shop", version: "1" }, paths };
  return { name: "shop.json", mimeType: "application/json", buffer: Buffer.from(JSON.stringify(document)) };
}

const press = (page: Page, name: string) => page.getByRole("button", { name, exact: true }).click();

async function expectFit(page: Page): Promise<void> {
  for (const viewport of [PHONE, { width: 1440, height: 900 }]) {
    await page.setViewportSize(viewport);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(viewport.width);
    await expectAccessible(page);
  }
}

for (const javaScriptEnabled of [true, false]) {
  test(`a document is uploaded, picked from, reviewed and removed, ${javaScriptEnabled ? "with" : "without"} JavaScript`, async ({ admin, open, agent, receiver, consoleLog }) => {
    test.slow();
    consoleLog.allow(/status of 422/);
    const page = javaScriptEnabled ? admin : await open("ada", { javaScriptEnabled, reducedMotion: "reduce" });
    const looksRight = () => (javaScriptEnabled ? expectFit(page) : Promise.resolve());
    await (javaScriptEnabled ? visit(page, "/admin/sources") : page.goto("/admin/sources"));
    await expect(page.getByText("No sources yet")).toBeVisible();
    await page.getByRole("link", { name: "Add a source" }).click();
    await page.getByLabel("Name", { exact: true }).fill("shop");
    await expect(page.getByLabel("Secret", { exact: true })).toBeHidden();
    await page.getByLabel("Credentials").selectOption("Bearer token");
    const send = async () => {
      await page.getByLabel("Document").setInputFiles(shop());
      await page.getByLabel("Secret", { exact: true }).fill("the-shop-token");
      await page.getByLabel("Secret headers").fill("X-Tenant: the-shop-token");
      await press(page, "Read its operations");
    };
    await send();
    await expect(page.getByLabel("Base URL")).toHaveAccessibleDescription(/names no server/);
    await expect(page.getByLabel("Name", { exact: true })).toHaveValue("shop");
    expect(await page.content()).not.toContain("the-shop-token");
    await looksRight();
    await page.getByLabel("Base URL").fill(`http://${receiver.host}`);
    await send();

    await expect(page.locator(".card", { hasText: "Skipped" })).toContainText(/GET \/returns.*other\.yaml/);
    await expect(page.getByRole("main")).toContainText(HOSTILE);
    expect((await agent.call("shop_list_orders", {})).error?.message).toContain("no tool");
    await press(page, "Import only reads (1)");
    await expect(page.getByRole("checkbox", { name: "shop_list_orders" })).toBeChecked();
    await page.getByRole("checkbox", { name: "shop_place_order" }).check();
    await press(page, "Save the selection");
    await expect(page.locator("#outcome")).toContainText("shop_place_order now waits for approval");
    const waiting = await agent.call("shop_place_order", {});
    expect(waiting.status).toBe("pending");

    await page.getByLabel("Credentials").selectOption("API key");
    await page.getByLabel("Secret", { exact: true }).fill("the-shop-key");
    await page.getByLabel("Where the key goes").fill("header:X-Key");
    await press(page, "Save");
    await expect(page.getByLabel("Credentials")).toContainText("As it is: API key");
    expect(await page.content()).not.toMatch(/the-shop-(key|token)/);

    await page.getByLabel("A newer document").setInputFiles(shop("Lists\u200b open orders."));
    await press(page, "Refresh");
    await expect(page.locator(".difference del").first()).toContainText("Lists orders.");
    await expect(page.locator(".difference ins").first()).toContainText("ListsU+200B open orders.");
    expect((await agent.call("shop_list_orders", {})).error?.message).toContain("changed upstream");
    await looksRight();
    await press(page, "Accept");
    await expect(page.locator("#outcome")).toContainText("shop_list_orders is now on.");
    await expect(page.getByText("Held tools")).toHaveCount(0);

    await press(page, "Remove the source");
    await page.getByRole("dialog", { name: "Remove shop?" }).getByRole("button", { name: "Remove the source" }).click();
    await expect(page.getByText("No sources yet")).toBeVisible();
  });
}

test("an MCP server is added by its command, and its page says why it is down", async ({ admin: page, gateway, agent }) => {
  const folder = join(gateway.scratch, "a b");
  mkdirSync(folder);
  writeFileSync(join(folder, "note.txt"), "hello");
  const server = join(ROOT, "end2end/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");
  await visit(page, "/admin/sources?new=openapi");
  await page.getByRole("link", { name: "MCP by command" }).click();
  await page.getByLabel("Command").fill(`${process.execPath} ${server} "${folder}"`);
  await page.getByLabel("Name", { exact: true }).fill("files");
  await press(page, "Read its operations");
  await page.getByRole("button", { name: /^Import all/ }).click({ timeout: 60_000 });
  await expect(page.locator("#outcome")).toContainText("of files is now on");
  expect((await agent.call("files_read_text_file", { path: join(folder, "note.txt") }, 40)).status).toBe("done");
  await press(page, "Test connection");
  await expect(page.locator("main .notice.good")).toBeVisible({ timeout: 60_000 });

  await page.getByLabel("Command").fill("/no/such/program");
  await press(page, "Save");
  await expect(page.locator("main .notice.bad")).toContainText(/The source files is down.*no\/such\/program/);
  await page.getByRole("main").getByRole("link", { name: "Sources" }).click();
  await expect(page.locator(".source")).toContainText("The source files is down");
  await expectFit(page);
});

test("with 2,000 imported tools the pages show a few, and find the rest", async ({ admin: page, gateway, agent, receiver }) => {
  test.slow();
  const document = join(gateway.scratch, "big.json");
  writeFileSync(document, openApiDocument(2000));
  await gateway.cli(["sources", "add-openapi", "big", document, "--base-url", `http://${receiver.host}`]);
  await visit(page, "/admin/tools");
  const imported = page.locator(".tool", { hasText: "big_thing_" });
  await expect(imported).toHaveCount(8);
  await page.getByRole("link", { name: "Show all 2000 of big" }).click();
  await page.getByRole("link", { name: "Next" }).click();
  await expect(page.getByText("51 to 100 of 2000")).toBeVisible();
  await expectFit(page);
  await page.getByRole("searchbox").fill("thing_1999");
  await expect(imported).toHaveCount(1);
  await page.getByRole("switch", { name: "Enable big_thing_1999" }).click();
  await expect(imported).toContainText("An admin switched it off");
  expect((await agent.call("big_thing_1999", {})).status).toBe("refused");
  await imported.getByRole("link", { name: "big_thing_1999" }).click();
  await expect(page.getByLabel("field_7")).toBeVisible();

  await page.getByRole("link", { name: "Open its source" }).click();
  await page.getByRole("searchbox", { name: "Search operations" }).fill("thing_19");
  await expect(page.getByText("1 to 50 of 111")).toBeVisible();
  await press(page, "Remove all found");
  await expect(page.locator("#outcome")).toContainText("big has 1889 tools.");

  await visit(page, "/admin/agents/helper");
  await expect(page.getByText("finds these with tool_search")).toBeVisible();
  await page.getByLabel("How it finds its tools").selectOption("Always the full list");
  await press(page, "Save");
  await expect(page.getByText("finds these with tool_search")).toHaveCount(0);
});
