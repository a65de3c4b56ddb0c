import { expect, test, visit } from "./support/fixtures.ts";

test("the air gap shows everywhere, and names the tools that it affects", async ({ admin: page, approver, receiver }) => {
  await visit(approver, "/admin/approvals");
  await visit(page, "/admin/tools");
  await page.getByRole("switch", { name: "Air gap" }).click();
  await expect(approver.getByText("Air gap is on")).toBeVisible();
  const affected = page.locator(".air-gap");
  await expect(affected).toContainText(/Turned off.*github_get_file.*Narrowed/);
  await expect(affected).toContainText(/Narrowed.*web_fetch/);
  await page.getByRole("link", { name: "The internal hosts that you allow" }).click();
  await expect(page.locator("[data-setting=AIHUMMER_EGRESS_ALLOW]").getByRole("textbox")).toHaveValue(receiver.host);
  await page.getByRole("link", { name: "See what it affects" }).click();
  await page.getByRole("switch", { name: "Air gap" }).click();
  await expect(approver.getByText("Air gap is on")).toHaveCount(0);
});

test("a tool that is off links to the setting that turns it on", async ({ admin: page }) => {
  await visit(page, "/admin/tools");
  await page.getByRole("link", { name: /^Off/ }).click();
  await expect(page.getByRole("link", { name: "docs_read" })).toHaveCount(0);
  await page.locator(".tool", { hasText: "web_search" }).getByRole("link", { name: "Open the setting" }).click();
  await expect(page.locator("[data-setting=SEARXNG_URL]")).toBeVisible();
  await expect(page.locator("[data-setting=AIHUMMER_FS_ROOT]")).toBeHidden();
});

test("the tool page checks a tool, and its console obeys the gate", async ({ admin: page, gateway, consoleLog }) => {
  consoleLog.allow(/status of 422/);
  gateway.writeFile("notes.txt", "buy oat milk");
  await visit(page, "/admin/tools/filesystem_read");
  await page.getByRole("button", { name: "Test connection" }).click();
  await expect(page.locator("main .notice.good")).toBeVisible();

  await page.getByRole("button", { name: "Always" }).click();
  await expect(page.locator("#outcome")).toContainText("filesystem_read");
  await page.getByLabel("path", { exact: true }).fill("notes.txt");
  await page.getByLabel("offset").fill("soon");
  await page.getByRole("button", { name: "Run" }).click();
  await expect(page.getByLabel("offset")).toHaveAccessibleDescription(/Expected a JSON integer/);
  await page.getByLabel("offset").fill("");
  await page.getByRole("button", { name: "Run" }).click();
  const link = await page.getByRole("link", { name: /Decide it/ }).getAttribute("href");
  await expect(page.getByRole("main")).not.toContainText("buy oat milk");
  await gateway.cli(["approvals", "approve", link?.split("/").pop() ?? ""]);
  await expect(page.getByRole("main")).toContainText("buy oat milk");
  await expect(page.getByRole("main")).toContainText("1 call");
});
