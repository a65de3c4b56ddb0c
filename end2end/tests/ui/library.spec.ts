import type { Page } from "@playwright/test";

import { Agent } from "./support/agent.ts";
import { PHONE, expect, expectAccessible, test, visit } from "./support/fixtures.ts";

const MARKUP = "<img src=x onerror=alert(1)>";
const FILES = [
  { name: "rules & more.md", mimeType: "text/markdown", buffer: Buffer.from(`# Leave\n\nLeave is 28 days. \`${MARKUP}\``) },
  { name: "broken.pdf", mimeType: "application/pdf", buffer: Buffer.from("%PDF-1.4") },
];

async function confirmDelete(page: Page): Promise<void> {
  await page.getByRole("button", { name: "Delete" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Delete" }).click();
}

async function expectFitsAPhone(page: Page): Promise<void> {
  await page.setViewportSize(PHONE);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(PHONE.width);
  await expectAccessible(page);
}

test("files are uploaded, searched and deleted, and a broken one is named", async ({ admin: page, consoleLog }) => {
  consoleLog.allow(/status of 422/);
  await visit(page, "/admin/knowledge");
  await expect(page.getByText("No documents yet")).toBeVisible();
  await page.getByLabel("Add files").setInputFiles(FILES);
  await expect(page.getByRole("alert")).toHaveText("broken.pdf was not added. The PDF is damaged.");
  await expect(page.locator("#outcome")).toContainText("search_knowledge is now on");
  await expect(page.locator(".document")).toContainText("rules & more.md");

  await page.getByRole("searchbox").fill("how many days");
  await expect(page.locator(".passage")).toHaveText(`rules & more.md, LeaveLeave is 28 days. ${MARKUP}`);
  await page.getByRole("searchbox").fill("leave");
  await expect(page.locator(".document")).toBeVisible();
  await expectFitsAPhone(page);
  await confirmDelete(page);
  await expect(page.getByText("No documents yet")).toBeVisible();
});

test("files are uploaded and deleted without scripts", async ({ admin, open, consoleLog }) => {
  consoleLog.allow(/status of 422/);
  await admin.close();
  const page = await open("ada", { javaScriptEnabled: false });
  await page.goto("/admin/knowledge");
  await page.getByLabel("Add files").setInputFiles(FILES);
  await page.getByRole("button", { name: "Add", exact: true }).click();
  await expect(page.getByRole("alert")).toContainText("broken.pdf was not added");
  await expect(page.locator(".document")).toContainText("rules & more.md");
  await confirmDelete(page);
  await expect(page.getByText("No documents yet")).toBeVisible();
});

test("a candidate appears live, and is kept, shared, edited and deleted", async ({ admin: page, gateway }) => {
  await gateway.set("AIHUMMER_MEMORY_CAPTURE", "review");
  const agent = await Agent.create(gateway, "helper");
  await visit(page, "/admin/memory?view=waiting");
  await expect(page.getByText("Nothing to review")).toBeVisible();
  await agent.call("memory_store", { text: `Anna owns a Škoda ${MARKUP}` });
  await expect(page.locator(".fact")).toContainText(MARKUP);
  await page.getByRole("button", { name: "Keep" }).click();
  await expect(page.getByText("Nothing to review")).toBeVisible();

  await page.getByRole("link", { name: "Kept" }).click();
  await page.getByRole("button", { name: "Share" }).click();
  await expect(page.locator(".fact .badge")).toHaveText("shared");
  await page.getByRole("link", { name: "Edit" }).click();
  await page.getByRole("textbox", { name: "Fact" }).fill("Anna owns a bicycle");
  await page.getByRole("button", { name: "Save" }).click();
  await expect(page.locator(".fact .verbatim").first()).toHaveText("Anna owns a bicycle");
  await page.getByRole("searchbox").fill("skoda");
  await expect(page.getByText("Nothing matches")).toBeVisible();
  await page.getByRole("searchbox").fill("bicycles");
  await expect(page.locator(".fact")).toContainText("bicycle");
  await expectFitsAPhone(page);
  await confirmDelete(page);
  await expect(page.getByText("No facts yet")).toBeVisible();
});
