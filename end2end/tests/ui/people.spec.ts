import { Agent } from "./support/agent.ts";
import { PASSWORD, expect, expectAccessible, hydrated, logInByForm, test, visit } from "./support/fixtures.ts";

/** A page may have a request under way as its login ends, and that request must be refused. */
const REFUSED_AS_LOGGED_OUT = /status of 401/;

test("an invited approver sees only the calls in their scope", async ({ admin, page, agent, gateway, consoleLog }) => {
  consoleLog.allow(/status of 40[34]/);
  const hidden = await agent.ask("a.txt");
  const shown = await (await Agent.create(gateway, "finance")).ask("b.txt");
  await visit(admin, "/admin/people");
  await admin.getByRole("link", { name: "Invite" }).click();
  await admin.getByLabel("Name").fill("carol");
  await admin.getByRole("button", { name: "Create the link" }).click();
  const link = await admin.locator("[data-copy=link]").innerText();
  await admin.getByRole("link", { name: "Done" }).click();
  await admin.getByRole("link", { name: "Manage carol" }).click();
  await admin.getByLabel("From these agents").fill("finance");
  await admin.getByRole("button", { name: "Save" }).click();
  await expect(admin.locator("#outcome")).toContainText("Saved");

  await visit(page, link);
  await expectAccessible(page);
  await page.getByLabel("Password").fill(PASSWORD);
  await page.getByRole("button", { name: "Set the password" }).click();
  await expect(page.locator("[data-call]")).toHaveAttribute("data-call", shown);
  await expect(page.getByRole("navigation", { name: "Main" }).getByRole("link")).toHaveText([/Approvals/, "carol"]);
  expect((await visit(page, `/admin/approvals/${hidden}`))?.status()).toBe(404);
  expect((await visit(page, "/admin/settings"))?.status()).toBe(403);
  await expect(page.getByRole("heading", { name: "For admins only" })).toBeVisible();
  expect(await page.content()).not.toContain("AIHUMMER_");
  await page.getByRole("link", { name: "Approvals" }).click();
  await expect(page.locator("[data-call]")).toBeVisible();
  await visit(page, link);
  await expect(page.getByLabel("Password")).toHaveCount(0);
});

for (const action of ["Disable", "Make an admin"]) {
  test(`"${action}" ends the person's open page`, async ({ admin, approver, consoleLog }) => {
    consoleLog.allow(REFUSED_AS_LOGGED_OUT);
    await visit(approver, "/admin/approvals");
    await visit(admin, "/admin/people?person=bob");
    await admin.getByRole("button", { name: action }).click();
    await admin.getByRole("dialog").getByRole("button", { name: action }).click();
    await expect(approver).toHaveURL(/\/admin\/login\?next=/);
  });
}

test("the last admin cannot be disabled", async ({ admin, consoleLog }) => {
  consoleLog.allow(/status of 409/);
  await visit(admin, "/admin/people?person=ada");
  await admin.getByRole("button", { name: "Disable" }).click();
  await admin.getByRole("dialog").getByRole("button", { name: "Disable" }).click();
  await expect(admin.getByRole("alert")).toContainText("admin");
  expect((await visit(admin, "/admin/people"))?.url()).toContain("/admin/people");
});

test("a new password ends other logins, and keeps this one", async ({ approver: page, open, consoleLog }) => {
  consoleLog.allow(/status of 4(22|01)/);
  const other = await open("bob");
  await visit(other, "/admin/approvals");
  await visit(page, "/admin/account");
  await page.getByLabel("Current password").fill("not the password");
  await page.getByLabel("New password").fill("another long password");
  await page.keyboard.press("Enter");
  await expect(page.getByLabel("Current password")).toHaveAccessibleDescription(/wrong/);
  await page.getByLabel("Current password").fill(PASSWORD);
  await page.keyboard.press("Enter");
  await expect(page.locator("#outcome")).toContainText("Your password is changed");
  await expect(other).toHaveURL(/login/);
  await page.getByRole("link", { name: "Approvals" }).click();
  await expect(page.getByText("Nothing is waiting")).toBeVisible();
  await logInByForm(other, "bob", "another long password");
  await expect(other).toHaveURL(/approvals$/);
});

test("logging out ends the login in every tab", async ({ admin: page, consoleLog }) => {
  consoleLog.allow(REFUSED_AS_LOGGED_OUT);
  const tab = await page.context().newPage();
  await visit(page, "/admin/tools");
  await Promise.all([tab.waitForResponse("**/admin/events"), visit(tab, "/admin/settings")]);
  const cookies = await page.context().cookies();
  expect(cookies).toMatchObject([{ httpOnly: true, sameSite: "Lax" }]);
  await page.getByRole("button", { name: "Log out" }).click();
  await expect(page).toHaveURL(/login$/);
  await expect(tab).toHaveURL(/login/);
  await hydrated(page);
  await page.context().addCookies(cookies);
  expect((await page.request.get("/admin/tools")).url()).toContain("/admin/login");
});

test("guessing at a password is throttled", async ({ page, gateway, consoleLog }) => {
  consoleLog.allow(/status of 42[29]/);
  await gateway.createUser("ada", "admin", PASSWORD);
  await visit(page, `/admin/login`);
  for (let attempt = 0; attempt < 5; attempt++) {
    await logInByForm(page, "ada", `guess number ${attempt}`);
    await expect(page.getByRole("alert")).toContainText("wrong");
  }
  await logInByForm(page, "ada");
  await expect(page.getByRole("alert")).toContainText("Too many attempts");
  await expect(page.getByLabel("Name")).toHaveValue("ada");
});
