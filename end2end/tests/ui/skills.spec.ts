import { Agent } from "./support/agent.ts";
import { expect, expectAccessible, test, visit } from "./support/fixtures.ts";

test("a skill is written, attached, exported, deleted and imported", async ({ admin: page, gateway }) => {
  await Agent.create(gateway, "helper");
  await visit(page, "/admin/skills");
  await page.getByRole("link", { name: "New skill" }).click();
  await page.getByLabel("Name").pressSequentially("Rezumă ședința");
  await expect(page.locator("output")).toHaveText("rezuma-sedinta");
  await page.getByLabel("Text").fill("# Steps\n\nBe **brief**.");
  await expect(page.locator(".prose strong")).toHaveText("brief");
  await page.getByRole("button", { name: "Save" }).click();
  await expect(page).toHaveURL(/skills\/rezuma-sedinta$/);

  await page.getByRole("switch", { name: "Attach to helper" }).click();
  await expect(page.getByRole("switch", { name: "Attach to helper" })).toBeChecked();
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name: "Export" }).click()]);
  expect(download.suggestedFilename()).toBe("SKILL.md");
  const exported = Buffer.concat(await (await download.createReadStream()).toArray()).toString();

  await page.getByRole("button", { name: "Delete" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Delete" }).click();
  await expect(page.getByRole("heading", { name: "Skills", exact: true })).toBeVisible();
  await page.getByRole("link", { name: "Import" }).click();
  const buffer = Buffer.from(`\uFEFF${exported.replaceAll("\n", "\r\n")}`);
  await page.getByLabel("Choose a file").setInputFiles({ name: "SKILL.md", mimeType: "text/markdown", buffer });
  await expect(page.locator(".prose strong")).toHaveText("brief");
});

test("a shipped skill can be disabled and copied, but not edited or deleted", async ({ admin: page }) => {
  await visit(page, "/admin/skills");
  const shipped = page.locator(".skill", { hasText: "Out of the box" }).first();
  await shipped.getByRole("switch").click();
  await expect(shipped).toContainText("disabled");
  await shipped.getByRole("link").first().click();
  await expect(page.getByRole("button", { name: "Copy to edit" })).toBeVisible();
  await expect(page.getByRole("link", { name: "Edit" }).or(page.getByRole("button", { name: "Delete" }))).toHaveCount(0);
  await page.getByRole("button", { name: "Copy to edit" }).click();
  await expect(page.getByRole("textbox", { name: "Text" })).not.toBeEmpty();
});

test("of two admins who edit one skill, neither loses text unasked", async ({ admin: mine, open, gateway, consoleLog }) => {
  consoleLog.allow(/status of 409/);
  await gateway.cli(["skills", "add", "Report", "--text", "First draft"]);
  const theirs = await open("ada");
  for (const [page, text] of [[mine, "My draft"], [theirs, "Their draft"]] as const) {
    await visit(page, "/admin/skills/report?edit=1");
    await page.getByLabel("Text").fill(text);
  }
  await theirs.getByRole("button", { name: "Save" }).click();
  await expect(mine.getByText("Their draft")).toBeVisible();
  await mine.getByRole("button", { name: "Save" }).click();
  await expect(mine.getByRole("alert")).toBeVisible();
  await expect(mine.getByLabel("Text")).toHaveValue("My draft");
  await expect(theirs.locator(".prose")).toHaveText("Their draft");
  await expectAccessible(mine);
  await mine.getByRole("button", { name: "Replace it with mine" }).click();
  await expect(theirs.locator(".prose")).toHaveText("My draft");
});

test("typed text outlasts a stray click, and the deletion of its skill", async ({ admin: page, gateway, consoleLog }) => {
  consoleLog.allow(/status of 404|Leave without saving/);
  await gateway.cli(["skills", "add", "Report", "--text", "First draft"]);
  await visit(page, "/admin/skills/report?edit=1");
  await page.getByLabel("Text").fill("An hour of work");
  await Promise.all([page.waitForEvent("dialog"), page.getByRole("link", { name: "Tools", exact: true }).click()]);
  await expect(await page.request.post("/admin/api/delete_skill", { form: { slug: "report" } })).toBeOK();
  await page.getByRole("button", { name: "Save" }).click();
  await expect(page.getByRole("alert")).toBeVisible();
  await expect(page.getByLabel("Text")).toHaveValue("An hour of work");
});
