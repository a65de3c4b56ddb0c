import { PHONE, expect, expectAccessible, test, visit } from "./support/fixtures.ts";

test("a paired device appears at once, is found, and is revoked", async ({ admin: page, gateway }) => {
  const authorization = `Bearer ${await gateway.createAgent("front-desk")}`;
  const post = (path: string, body: object, headers = {}): Promise<Response> =>
    fetch(`${gateway.url}/v1/${path}`, { method: "POST", body: JSON.stringify(body), headers });
  const pair = async (device_name: string, label: string): Promise<{ code: string; token: string }> => {
    const issued = await post("tools/generate_pairing_code", { label }, { authorization });
    const { code } = ((await issued.json()) as { result: { code: string } }).result;
    const paired = (await (await post("pairing/redeem", { code, device_name })).json()) as { device_token: string };
    return { code, token: paired.device_token };
  };
  const status = async (device_token: string): Promise<number> => (await post("pairing/device/validate", { device_token })).status;

  await visit(page, "/admin/agents");
  await expect(page.getByText("Ask an agent for a pairing code")).toBeVisible();
  const scanner = await pair("Scanner 1", "Anna, warehouse");
  const hostileName = `<img src=x onerror=alert(1)>\u202e${"w".repeat(60)}`;
  const hostile = await pair(hostileName, "");
  const rows = page.locator(".device");
  await expect(rows).toHaveCount(2);
  await expect(rows.first()).toContainText("<img src=x onerror=alert(1)>");
  await expect(rows.last()).toContainText(/Scanner 1.*Anna, warehouse · paired by front-desk .* · not used yet/);
  expect(await status(scanner.token)).toBe(200);
  await expect(rows.last()).not.toContainText("not used yet");

  for (const viewport of [PHONE, { width: 1440, height: 900 }]) {
    await page.setViewportSize(viewport);
    await visit(page, "/admin/agents");
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(viewport.width);
    await expectAccessible(page);
  }

  await page.getByRole("searchbox").fill("warehouse");
  await expect(rows).toHaveCount(1);
  await rows.getByRole("button", { name: "Revoke" }).click();
  await page.getByRole("dialog", { name: "Revoke Scanner 1?" }).getByRole("button", { name: "Revoke" }).click();
  await expect(page.locator("#outcome")).toContainText("Scanner 1 is revoked");
  await expect(page.getByText("No device matches")).toBeVisible();
  expect([await status(scanner.token), await status(hostile.token)]).toEqual([401, 200]);

  await visit(page, "/admin/activity");
  await expect(page.locator("details", { hasText: "generate_pairing_code" })).toHaveCount(2);
  const activity = await page.content();
  expect(activity).toContain("device.revoke");
  for (const secret of [scanner.code, scanner.token, hostile.code]) expect(activity).not.toContain(secret);
});
