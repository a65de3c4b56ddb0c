import { expect, test, visit } from "./support/fixtures.ts";

test("a setting is found, refused, saved and reset", async ({ admin: page, gateway, consoleLog }) => {
  consoleLog.allow(/status of 422/);
  await visit(page, "/admin/settings");
  await page.keyboard.press("/");
  await page.keyboard.type("100% nothing");
  await expect(page.getByText("Nothing matches")).toBeVisible();
  await page.getByRole("searchbox").fill("time to decide");
  await expect(page).toHaveURL(/q=time/);
  await expect(page.locator("[data-setting]:visible")).toHaveCount(1);

  const row = page.locator("[data-setting=AIHUMMER_APPROVAL_TTL]");
  const field = row.getByRole("textbox");
  await field.fill("soon");
  await field.press("Enter");
  await expect(field).toHaveAccessibleDescription(/duration/);
  await gateway.set("AIHUMMER_AIRGAPPED", "1");
  await expect(page.getByText("Air gap is on")).toBeVisible();
  await expect(field).toHaveValue("soon");
  await expect(field).toBeFocused();

  await field.fill("2h");
  await field.press("Enter");
  await expect(page.locator("#outcome")).toContainText("Saved AIHUMMER_APPROVAL_TTL");
  await expect(row).toContainText(/stored\s*Default: 24h/);
  await expect(field).toHaveValue("2h");
  expect(await gateway.cli(["settings", "get", "AIHUMMER_APPROVAL_TTL"])).toContain("2h");

  await row.getByRole("button", { name: "Reset" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Reset" }).click();
  await expect(field).toHaveValue("24h");
});

test("a secret comes back in no response, and an untouched field keeps it", async ({ admin: page, open, consoleLog }) => {
  consoleLog.allow(/status of 422/);
  const [key, secret] = ["AIHUMMER_GITHUB_TOKEN", "ghp_the9secret7value"];
  const answers: Promise<string>[] = [];
  page.on("requestfinished", (request) => {
    if (!request.url().includes("/assets/")) answers.push(request.response().then((response) => response?.text() ?? "").catch(() => ""));
  });
  await visit(page, `/admin/settings?q=${key}`);
  const field = page.locator(`[data-setting=${key}] input[type=password]`);
  await field.fill(secret);
  await field.press("Enter");
  await expect(page.locator("#outcome")).toContainText(`Saved ${key}`);
  await expect(field).toHaveValue("");
  await field.press("Enter");
  await expect(page.locator("#outcome")).toContainText("keeps its value");
  await expect(field).toHaveAttribute("placeholder", /^Set/);
  expect((await Promise.all(answers)).join()).toContain(key);
  expect((await Promise.all(answers)).join()).not.toContain(secret);

  for (const path of ["settings", "tools/github_get_file", "activity", "activity.csv"]) {
    const text = await (await page.request.get(`/admin/${path}`)).text();
    expect(text).toContain(key);
    expect(text).not.toContain(secret);
  }

  // Without a script, a refused form is rendered again with what was typed, but for a secret.
  const plain = await open("ada", { javaScriptEnabled: false });
  await plain.goto(`/admin/settings?q=WEBHOOK`);
  await plain.locator("[data-setting=AIHUMMER_APPROVAL_WEBHOOK_URL] input[type=password]").fill(secret);
  await plain.keyboard.press("Enter");
  await expect(plain.getByRole("alert")).toBeVisible();
  expect(await plain.content()).not.toContain(secret);
});
