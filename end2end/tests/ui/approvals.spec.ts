import type { Locator, Page } from "@playwright/test";
import { Agent } from "./support/agent.ts";
import { PHONE, expect, expectAccessible, hydrated, logInByForm, test, visit } from "./support/fixtures.ts";

const row = (page: Page, id: string): Locator => page.locator(`[data-call="${id}"]`);
const detail = (page: Page): Locator => page.getByRole("region", { name: "The open call" });

test("the keyboard moves through the inbox and decides", async ({ approver: page, agent }) => {
  const [first, second, third] = [await agent.ask("a.txt"), await agent.ask("b.txt"), await agent.ask("c.txt")];
  await visit(page, "/admin/approvals");
  await page.keyboard.press("a");
  for (const [key, file] of [["j", "a.txt"], ["j", "b.txt"], ["j", "c.txt"], ["k", "b.txt"]] as const) {
    await page.keyboard.press(key);
    await expect(detail(page).getByRole("heading")).toContainText(file);
  }
  await page.keyboard.press("a");
  await expect(detail(page)).toContainText("Approved by bob");
  await expect(row(page, second)).toHaveCount(0);
  await page.keyboard.press("a");

  await page.keyboard.press("j");
  await expect(detail(page).getByRole("heading")).toContainText("c.txt");
  await page.keyboard.press("d");
  await page.keyboard.type("a bad idea");
  await page.keyboard.press("Enter");
  await expect(detail(page)).toContainText("Denied by bob");
  expect(await agent.outcome(third)).toMatchObject({ status: "denied", error: { message: expect.stringContaining("a bad idea") } });
  await expect.poll(() => agent.statuses([first, second])).toEqual(["pending", "done"]);

  await page.getByRole("link", { name: "History" }).click();
  await expect(row(page, second)).toContainText(/done.*by bob/);
  await expect(row(page, third)).toContainText(/denied.*by bob/);
  await expect(row(page, first)).toHaveCount(0);
});

test("when someone else is first, no other call takes the open one's place", async ({ approver: page, agent, gateway }) => {
  const [first, second] = [await agent.ask("a.txt"), await agent.ask("b.txt")];
  await visit(page, `/admin/approvals/${first}`);
  await page.getByLabel("Reason for denying").fill("meant for the first");
  await page.keyboard.press("Escape");
  await gateway.cli(["approvals", "deny", first]);
  await expect(row(page, first)).toHaveCount(0);
  await expect(detail(page).getByRole("heading")).toContainText("a.txt");
  await expect(page.getByRole("button", { name: "Approve", exact: true })).toHaveCount(0);
  await page.keyboard.press("a");

  await page.getByRole("link", { name: "Next call" }).click();
  await expect(detail(page).getByRole("heading")).toContainText("b.txt");
  await expect(page.getByLabel("Reason for denying")).toHaveValue("");
  expect(await agent.statuses([second])).toEqual(["pending"]);
});

test("while the next call loads, the last one cannot be decided", async ({ approver: page, agent }) => {
  const ids = [await agent.ask("a.txt"), await agent.ask("b.txt")];
  await visit(page, `/admin/approvals/${ids[0]}`);
  let release = (): void => {};
  const held = new Promise<void>((resolve) => (release = resolve));
  await page.route("**/user/approval", (route) => held.then(() => route.continue()));
  await page.keyboard.press("j");
  await page.keyboard.press("a");
  release();
  await expect(detail(page).getByRole("heading")).toContainText("b.txt");
  expect(await agent.statuses(ids)).toEqual(["pending", "pending"]);
});

test("the list holds still under the pointer", async ({ approver: page, agent, gateway }) => {
  const [first, second] = [await agent.ask("a.txt"), await agent.ask("b.txt")];
  await visit(page, "/admin/approvals");
  await row(page, second).hover();
  const place = await row(page, second).boundingBox();
  await gateway.cli(["approvals", "deny", first]);
  const third = await agent.ask("c.txt");
  await expect(row(page, third)).toBeVisible();
  await expect(row(page, first)).toContainText("no longer waiting");
  expect(await row(page, second).boundingBox()).toEqual(place);
  await page.mouse.move(0, 0);
  await expect(row(page, first)).toHaveCount(0);
});

test("several calls are decided at once, and only those that were ticked", async ({ approver: page, agent }) => {
  const ids = [await agent.ask("a.txt"), await agent.ask("b.txt")];
  await visit(page, "/admin/approvals");
  await page.getByLabel("Select all").check();
  await row(page, ids[0]).getByRole("checkbox").press("Enter");
  const late = await agent.ask("late.txt");
  await expect(row(page, late)).toBeVisible();
  await page.getByRole("button", { name: "Approve…" }).click();
  await expect(page.getByRole("dialog")).toContainText(/a\.txt.*b\.txt/);
  await expect(page.getByRole("dialog")).not.toContainText("late.txt");
  await expectAccessible(page);
  expect(await agent.statuses(ids)).toEqual(["pending", "pending"]);
  await page.getByRole("button", { name: "Approve them" }).click();
  await expect(page.locator("#outcome")).toContainText("Approved 2 calls.");
  await expect.poll(() => agent.statuses([...ids, late])).toEqual(["done", "done", "pending"]);
});

test("a timed allowance is shown, and can be revoked", async ({ approver: page, agent }) => {
  await visit(page, `/admin/approvals/${await agent.ask("a.txt")}`);
  await page.getByRole("button", { name: "Allow for a while…" }).click();
  await page.getByRole("button", { name: "15 minutes" }).click();
  await expect(page.locator("#outcome")).toContainText("15 minutes");
  expect((await agent.read("b.txt")).status).toBe("done");

  await page.getByRole("link", { name: "Allowances 1" }).click();
  await expect(page.getByRole("main")).toContainText(/helper\s*may use\s*filesystem_read.*15 min left/);
  await expectAccessible(page);
  await page.getByRole("button", { name: "Revoke" }).click();
  await expect(page.locator("#outcome")).toContainText("has ended");
  await expect(page.getByText("No allowances")).toBeVisible();
  expect((await agent.read("c.txt")).status).toBe("pending");
});

test("a flood from one agent does not bury another", async ({ approver: page, agent, gateway }) => {
  for (let index = 0; index < 14; index++) await agent.ask(`flood-${index}.txt`);
  const quiet = await (await Agent.create(gateway, "quiet")).ask("one.txt");
  await visit(page, "/admin/approvals");
  await expect(row(page, quiet)).toBeVisible();
  await page.getByRole("link", { name: "4 more from helper" }).click();
  await expect(page.locator("[data-call]")).toHaveCount(14);
  await expect(page).toHaveURL(/agent=helper/);
});

test("a failed notice is shown, and its link leads through login to the call", async ({ admin, page, agent, gateway, receiver }) => {
  await gateway.set("AIHUMMER_APPROVAL_WEBHOOK_URL", `http://${receiver.host}/`);
  await visit(admin, "/admin/approvals");
  const id = await agent.ask("a.txt");
  await admin.getByRole("link", { name: "Notices 1" }).click();
  await expect(admin.getByRole("main")).toContainText(/failed.*500/);
  await expectAccessible(admin);

  const link = `${gateway.url}/admin/approvals/${id}`;
  expect(receiver.bodies.join("")).toContain(link);
  await page.goto(link);
  await logInByForm(page, "ada");
  await expect(page).toHaveURL(link);
  await expect(detail(page).getByRole("heading")).toContainText("a.txt");
});

test("a click in the browser is shown with its page, to those who may decide it", async ({ approver: page, admin, agent, receiver, consoleLog }) => {
  consoleLog.allow(/status of 404.*user\/approval/);
  await agent.call("browser", { action: "navigate", url: `http://${receiver.host}/` }, 90);
  const { id } = await agent.call("computer", { action: "click", x: 25, y: 18 });
  await visit(page, `/admin/approvals/${id}`);
  await expect(detail(page)).toContainText(/Pay.*Shop/);
  const picture = detail(page).getByRole("img", { name: "Screenshot" });
  await expect.poll(() => picture.evaluate((image: HTMLImageElement) => image.naturalWidth)).toBeGreaterThan(0);

  const source = (await picture.getAttribute("src")) ?? "";
  await expect(await admin.request.post("/admin/api/set_scope", { form: { name: "bob", tools: "docs_*", agents: "*" } })).toBeOK();
  expect((await page.request.get(source)).status()).toBe(404);
});

test("on a phone, one thumb decides", async ({ approver: page, agent }) => {
  await page.setViewportSize(PHONE);
  const id = await agent.ask("a.txt");
  await visit(page, "/admin/approvals");
  // Tap the row, and look at once at what a second tap on the place of Approve would hit.
  const secondTap = await row(page, id).getByRole("link").evaluate(async (link: HTMLElement) => {
    link.click();
    while (!document.querySelector("[data-key=a]")) await new Promise(requestAnimationFrame);
    const { x, y } = document.querySelector("[data-key=a]")!.getBoundingClientRect();
    return document.elementFromPoint(x + 20, y + 20)?.closest("button");
  });
  expect(secondTap).toBeNull();
  for (const name of ["Deny", "Approve"]) {
    const box = await page.getByRole("button", { name, exact: true }).boundingBox();
    expect(box?.height).toBeGreaterThanOrEqual(44);
    expect(box?.y).toBeGreaterThan(PHONE.height * 0.75);
    expect(box?.y).toBeLessThan(PHONE.height - 44);
  }
  await page.getByRole("button", { name: "Approve", exact: true }).click();
  await page.getByRole("link", { name: "Back to the list" }).click();
  await expect(page.getByText("Nothing is waiting")).toBeVisible();
  await page.getByRole("button", { name: "Menu" }).click();
  await page.getByRole("link", { name: "bob" }).click();
  await expect(page.getByRole("heading", { name: "Account" })).toBeVisible();
  await expect(page.getByRole("navigation", { name: "Main" })).toBeHidden();
});

test("the inbox catches up after a restart, without a reload", async ({ approver: page, agent, gateway, consoleLog }) => {
  consoleLog.allow(/net::ERR_/);
  const before = await agent.ask("a.txt");
  await visit(page, "/admin/approvals");
  await page.evaluate(() => document.body.setAttribute("data-same-page", ""));
  await gateway.kill();
  await expect(page.getByText("Connection lost")).toBeVisible();
  await gateway.cli(["approvals", "deny", before]);
  await gateway.restart();
  await expect(row(page, before)).toHaveCount(0);
  await expect(row(page, await agent.ask("b.txt"))).toBeVisible();
  await expect(page.getByText("Connection lost")).toHaveCount(0);
  await hydrated(page);
  await expect(page.locator("body[data-same-page]")).toBeVisible();
});
