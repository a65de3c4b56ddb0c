import { Agent } from "./support/agent.ts";
import { PASSWORD, expect, hydrated, test } from "./support/fixtures.ts";

test("the main job is done without JavaScript", async ({ open, gateway, consoleLog }) => {
  consoleLog.allow(/status of 422/);
  const page = await open(undefined, { javaScriptEnabled: false });
  await page.goto(gateway.link);
  await page.getByLabel("Your name").fill("ada");
  await page.getByLabel("Password").fill("too short");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toContainText("at least");
  await expect(page.getByLabel("Your name")).toHaveValue("ada");
  expect(await page.content()).not.toContain("too short");
  await page.getByLabel("Password").fill(PASSWORD);
  await page.keyboard.press("Enter");

  await page.getByLabel("Name", { exact: true }).fill("helper");
  await page.getByRole("button", { name: "Create the agent" }).click();
  const agent = new Agent(gateway, await page.locator("[data-copy=key]").innerText());
  await page.getByRole("link", { name: "Tools", exact: true }).click();
  await page.getByRole("group", { name: "Approval for filesystem_read" }).getByText("Always").click();
  await expect(page.locator("#outcome")).toContainText("filesystem_read");

  const ids = [await agent.ask("a.txt"), await agent.ask("b.txt"), await agent.ask("c.txt")];
  await page.getByRole("link", { name: "Approvals" }).click();
  await expect(page).toHaveTitle(/^\(3\) Approvals/);
  await page.getByRole("link", { name: /a\.txt/ }).click();
  await page.getByRole("button", { name: "Approve", exact: true }).click();
  await page.getByRole("checkbox", { name: /b\.txt/ }).check();
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "Deny…" }).click();
  await page.getByRole("button", { name: "Deny them" }).press("Enter");
  await expect.poll(() => agent.statuses(ids)).toEqual(["done", "denied", "pending"]);

  await page.goto("/admin/settings");
  await page.getByRole("searchbox").fill("time to decide");
  await page.keyboard.press("Enter");
  await expect(page.locator("[data-setting]:visible")).toHaveCount(1);
  await page.getByLabel("Time to decide", { exact: true }).fill("soon");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toContainText("duration");
  await expect(page.getByLabel("Time to decide", { exact: true })).toHaveValue("soon");

  await page.getByRole("button", { name: "Log out" }).click();
  await expect(page.getByRole("heading", { name: "Log in" })).toBeVisible();
});

test("what is done before the wasm arrives outlasts its arrival", async ({ admin: page, gateway, consoleLog }) => {
  consoleLog.allow(/status of 409/);
  await gateway.cli(["skills", "add", "Report", "--text", "First draft"]);
  let release = (): void => {};
  const held = new Promise<void>((resolve) => (release = resolve));
  await page.route("**/*.wasm", (route) => held.then(() => route.continue()));
  await page.goto("/admin/skills/report?edit=1", { waitUntil: "commit" });
  await page.getByLabel("Text").fill("My draft");
  const theirs = { slug: "report", version: 1, name: "Report", description: "", text: "Their draft" };
  await expect(await page.request.post("/admin/api/save_skill", { form: theirs })).toBeOK();
  await page.getByRole("button", { name: "Save" }).click();
  await expect(page.getByRole("alert")).toBeVisible();
  release();
  await hydrated(page);
  await expect(page.getByLabel("Text")).toHaveValue("My draft");
  await page.getByRole("button", { name: "Replace it with mine" }).click();
  await expect(page).toHaveURL(/report$/);
  await expect(page.locator(".prose")).toHaveText("My draft");
});
