import { PHONE, expect, expectAccessible, test, visit } from "./support/fixtures.ts";

const ADMIN_PAGES = [
  "start",
  "tools",
  "tools/filesystem_read",
  "activity",
  "agents?new=1",
  "agents/helper",
  "skills",
  "skills?new=1",
  "skills?new=import",
  "skills/weekly-report",
  "people?new=1&person=bob",
  "docs/en/admin-ui.md",
  "docs?q=approve",
  "settings",
];

for (const [device, viewport] of [["a desktop", { width: 1440, height: 900 }], ["a phone", PHONE]] as const) {
  test(`every page hydrates, fits ${device} and passes axe, light and dark`, async ({ admin, approver, page, agent, gateway }) => {
    test.slow();
    await gateway.cli(["skills", "add", "Weekly report", "--text", "## Steps\n\n- Read `notes.txt`"]);
    await gateway.set("AIHUMMER_AIRGAPPED", "1");
    const [denied, open] = [await agent.ask("a.txt"), await agent.ask("b.txt")];
    await gateway.cli(["approvals", "deny", denied]);
    const approverPages = ["approvals", `approvals/${open}`, `approvals/${denied}?view=history`, "account"];
    for (const [viewer, paths] of [[admin, ADMIN_PAGES], [approver, approverPages], [page, ["login"]]] as const) {
      await viewer.setViewportSize(viewport);
      for (const path of paths) {
        await test.step(path, async () => {
          await visit(viewer, `/admin/${path}`);
          await expect(viewer.getByText("Air gap is on")).toHaveCount(path === "login" ? 0 : 1);
          expect(await viewer.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(viewport.width);
          await expectAccessible(viewer);
        });
      }
    }
  });
}

test("the keyboard reaches every section, and anything by its name", async ({ admin: page }) => {
  await visit(page, "/admin/tools");
  const sections = { i: "Approvals", l: "Activity", e: "Agents", k: "Skills", n: "Knowledge", m: "Memory", o: "Sources", p: "People", d: "Docs", s: "Settings", t: "Tools" };
  for (const [key, title] of Object.entries(sections)) {
    await page.keyboard.type(`g${key}`);
    await expect(page.getByRole("heading", { level: 1 })).toHaveText(title);
  }
  await expect(page.getByRole("link", { name: "docs_read" })).toBeVisible();
  await page.keyboard.type("jjjk");
  await expect(page.locator(".tool a.name").nth(1)).toBeFocused();
  await page.keyboard.press("Control+k");
  await page.keyboard.type("filesystem_r");
  await expect(page.getByRole("option", { name: /filesystem_read/ })).toBeVisible();
  await expectAccessible(page);
  await page.keyboard.press("Enter");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("filesystem_read");
  await page.keyboard.press("?");
  await expect(page.getByRole("dialog", { name: "Keyboard shortcuts" })).toBeVisible();
  await page.keyboard.press("Escape");
  await page.goBack();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Tools");
});

test("the manual is read and searched in both languages, and settings link into it", async ({ admin: page }) => {
  await visit(page, "/admin/docs");
  await page.keyboard.press("/");
  await page.keyboard.type("keyboard shortcuts");
  await page.getByRole("link", { name: "The admin UI › Keyboard shortcuts" }).click();
  await expect(page.getByRole("heading", { name: "Keyboard shortcuts" })).toBeInViewport();
  await page.getByRole("link", { name: "RU", exact: true }).click();
  await expect(page.getByRole("heading", { name: "Панель администратора" })).toBeVisible();

  await visit(page, "/admin/settings");
  await page.getByRole("link", { name: "AIHUMMER_FS_ROOT" }).click();
  await expect(page.getByRole("heading", { name: "AIHUMMER_FS_ROOT" })).toBeInViewport();
});

test("a page that is not there says so, with status 404", async ({ admin: page, consoleLog }) => {
  consoleLog.allow(/status of 404/);
  for (const path of ["nowhere", "agents/nobody", "tools/nothing", "skills/none", "approvals/0"]) {
    expect((await visit(page, `/admin/${path}`))?.status(), path).toBe(404);
    await expect(page.getByRole("main")).toContainText(/No such page|This cannot be shown/);
  }
});
