import { expect, test, visit } from "./support/fixtures.ts";

test("an agent is created, limited, instructed, rotated and revoked", async ({ admin: page, gateway, consoleLog }) => {
  consoleLog.allow(/status of 422/);
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await visit(page, "/admin/agents");
  await expect(page.getByText("No agents yet")).toBeVisible();
  await page.keyboard.press("c");
  await expect(page.getByLabel("Name")).toBeFocused();
  await page.keyboard.type("writer\n");
  await page.getByRole("button", { name: "Copy the key" }).click();
  await expect(page.locator("#outcome")).toContainText("Copied");
  const key = await page.evaluate(() => navigator.clipboard.readText());
  const prompt = (bearer: string): Promise<Response> => fetch(`${gateway.url}/v1/prompt`, { headers: { authorization: `Bearer ${bearer}` } });

  await page.getByRole("link", { name: "Open the agent" }).click();
  await page.getByLabel("Instructions").fill("Answer briefly.\nCite the page.");
  await page.getByLabel("Allowed tools").fill("docs_serch");
  expect(await page.content()).not.toContain(key);
  await page.getByRole("button", { name: "Save" }).click();
  await expect(page.getByLabel("Allowed tools")).toHaveAccessibleDescription(/docs_search/);
  await page.getByLabel("Allowed tools").fill("docs_*");
  await page.keyboard.press("Control+Enter");
  await expect(page.locator("#outcome")).toContainText("Saved writer");
  await expect(page.getByRole("link", { name: "filesystem_read" })).toHaveCount(0);
  await page.getByRole("switch").first().click();
  await expect(page.locator("#outcome")).toContainText("attached to writer");
  const served = (await (await prompt(key)).json()) as { prompt: string };
  expect(served.prompt).toContain("Answer briefly.\nCite the page.");
  await expect.poll(() => page.locator("[data-copy=prompt]").textContent()).toBe(served.prompt);

  await page.getByRole("button", { name: "Rotate the key" }).click();
  await page.getByRole("button", { name: "Cancel" }).click();
  expect((await prompt(key)).status).toBe(200);
  await page.getByRole("button", { name: "Rotate the key" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Rotate the key" }).click();
  const rotated = await page.locator("[data-copy=key]").innerText();
  expect([(await prompt(key)).status, (await prompt(rotated)).status]).toEqual([401, 200]);

  await page.getByRole("button", { name: "Revoke the key" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Revoke the key" }).click();
  await expect(page.locator("#outcome")).toContainText("revoked");
  expect((await prompt(rotated)).status).toBe(401);
});

test("activity is live, filtered and exported", async ({ admin: page, agent, gateway }) => {
  await visit(page, "/admin/activity");
  await agent.call("docs_search", { query: "approvals" });
  await gateway.cli(["approvals", "deny", await agent.ask("a.txt"), "--reason", "no;=1+1"]);
  await gateway.cli(["skills", "add", "=HYPERLINK(1)", "--text", "Text"]);
  const search = page.locator("details", { hasText: "docs_search" });
  await search.locator("summary").click();
  await expect(search).toContainText(/Arguments.*approvals.*Result.*Duration/s);

  await page.getByLabel("Status").selectOption("denied");
  await expect(page).toHaveURL(/\?status=denied$/);
  await expect(page.locator("details")).toHaveCount(1);
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name: "Export CSV" }).click()]);
  const filtered = Buffer.concat(await (await download.createReadStream()).toArray()).toString();
  expect(filtered.trim().split("\n")).toHaveLength(2);
  expect(filtered).toContain("no;'=1+1");

  await page.getByRole("link", { name: "Clear" }).click();
  await page.getByLabel("To", { exact: true }).fill("2020-01-01");
  await expect(page.getByText("Nothing matches")).toBeVisible();
  const all = await (await page.request.get("/admin/activity.csv")).text();
  expect(all).toContain("docs_search");
  expect(all).not.toMatch(/(^|,)"[=+@-]/m);
});

test("older activity is paged, and the export holds all of it", async ({ admin: page, agent }) => {
  const calls = 520;
  for (let done = 0; done < calls; done += 10) {
    await Promise.all(Array.from({ length: 10 }, (_, index) => agent.call("docs_read", { path: `${done + index}.md` })));
  }
  const exported = async (): Promise<string> => (await page.request.get("/admin/activity.csv?tool=docs_read")).text();
  await expect.poll(async () => new Set((await exported()).match(/"call","\w+"/g)).size).toBe(calls);
  await visit(page, "/admin/activity?tool=docs_read");
  const newest = await page.locator("details").first().textContent();
  await page.getByRole("link", { name: "Older" }).click();
  await expect(page).toHaveURL(/tool=docs_read&before=/);
  await expect(page.locator("details").first()).not.toHaveText(newest ?? "");
  await expect(page.locator("details")).toHaveCount(50);
});
