import type { Page } from "@playwright/test";
import { expect, test, visit } from "./support/fixtures.ts";

const MARKUP = `</textarea></title></script><!--"'><img src=x onerror=alert(1)><b id=planted>`;

async function expectNothingPlanted(page: Page): Promise<void> {
  await expect(page.locator("#planted, img[src=x], [onerror]")).toHaveCount(0);
}

test("an agent's words stay text, and invisible characters show", async ({ admin: page, agent, receiver }) => {
  await visit(page, "/admin/approvals");
  const url = `http://${receiver.host}/`;
  const { id } = await agent.call("http_request", { method: "POST", url, body: `\n${MARKUP}pay\u202Eevil\u200B\u0000\r\u{E0041}` });
  const expectText = async (): Promise<void> => {
    await expect(page.getByRole("region", { name: "The open call" })).toContainText(MARKUP);
    await expect(page.locator(".detail pre .invisible")).toHaveText(["U+202E", "U+200B U+0000 U+000D U+E0041"]);
    await expectNothingPlanted(page);
  };
  await page.locator(`[data-call="${id}"] a`).click();
  await expectText();
  await visit(page, `/admin/approvals/${id}`);
  await expectText();

  await agent.call("%00", {});
  await agent.call("docs%E2%80%AEread", {});
  await expect.poll(async () => (await page.request.get("/admin/activity.csv")).text()).toContain("\u202E");
  await visit(page, "/admin/activity");
  await expect(page.locator("summary", { hasText: "docsU+202Eread" })).toBeVisible();
  await expect(page.getByRole("main")).toContainText("<b id=planted>");
  await expectNothingPlanted(page);
});

test("a skill's Markdown keeps no markup, script link or picture", async ({ admin: page, gateway }) => {
  const links = "[a](javascript:alert(1)) [b](JaVa&#9;Script:x) <data:text/html,c> [d](//evil.example) [e](/admin/logout)";
  const text = `${MARKUP}\n\n<script>alert(1)</script>\n\n${links} ![f](https://example.com/f.png)\n\n| a |\n|--:|\n| 1 |`;
  await gateway.cli(["skills", "add", `x ${MARKUP.slice(0, 40)}`, "--text", text]);
  await visit(page, "/admin/skills?q=planted");
  await page.locator(".skill").getByRole("link").click();
  await expect(page.locator(".prose")).toContainText("<script>alert(1)</script>");
  await expect(page.locator(".prose").locator("img, script, [style]")).toHaveCount(0);
  await expect(page.locator(".prose a")).toHaveAttribute("href", "https://example.com/f.png");
  await visit(page, `${page.url()}?edit=1`);
  await expect(page.getByRole("textbox", { name: "Text" })).toHaveValue(text);
  await expectNothingPlanted(page);
});

test("an address stays text", async ({ admin: page, consoleLog }) => {
  consoleLog.allow(/status of 4(04|22)/);
  const places = ["tools/", "agents/", "skills/", "docs/", "approvals/", "approvals?agent=", "settings?q=", "activity?agent=", "activity?status=", "join?token="];
  for (const place of places) {
    await visit(page, `/admin/${place}${encodeURIComponent(MARKUP)}`);
    await expectNothingPlanted(page);
  }
});

test("no cell of the export can start a formula", async ({ admin: page, agent }) => {
  const cells = [
    ["=1+1", "'=1+1"],
    ["+1", "'+1"],
    ["-1", "'-1"],
    ["@SUM(A1)", "'@SUM(A1)"],
    ["＝1", "'＝1"],
    ["  =1", "  '=1"],
    ["a;=1", "a;'=1"],
    ['a;"=1', `a;""'=1`],
    ["a\t=1", "a\t'=1"],
    ["a\n@b", "a\n'@b"],
    ["a-b c=d", "a-b c=d"],
  ];
  // A call of an unknown tool is recorded under the name that the agent gave.
  for (const [name] of cells) await agent.call(encodeURIComponent(name), {});
  const exported = async (): Promise<string> => (await page.request.get("/admin/activity.csv")).text();
  for (const [, safe] of cells) await expect.poll(exported).toContain(`"helper","${safe}","refused"`);
});
