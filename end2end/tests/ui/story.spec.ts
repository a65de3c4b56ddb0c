import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { CallToolResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { PASSWORD, expect, hydrated, test } from "./support/fixtures.ts";

test("an agent calls a tool, a person approves it, and an admin changes it live", async ({ page, gateway }) => {
  await test.step("the printed link creates the first admin", async () => {
    await page.goto(gateway.link);
    await hydrated(page);
    await page.getByLabel("Your name").fill("ada");
    await page.getByLabel("Password").fill(PASSWORD);
    await page.getByRole("button", { name: "Create the first admin" }).click();
    await expect(page.getByRole("heading", { name: "Get started" })).toBeVisible();
    await hydrated(page);
  });

  const client = new Client({ name: "story", version: "1" });
  const call = async (name: string, args: Record<string, unknown>): Promise<{ failed: boolean; text: string }> => {
    const result = CallToolResultSchema.parse(await client.callTool({ name, arguments: args }));
    return { failed: result.isError === true, text: JSON.stringify(result) };
  };
  const toolNames = async (): Promise<string[]> => (await client.listTools()).tools.map((tool) => tool.name);

  await test.step("she creates an agent, and its configuration works as copied", async () => {
    await page.getByLabel("Name").fill("helper");
    await page.getByRole("button", { name: "Create the agent" }).click();
    await page.getByText("Cursor", { exact: true }).click();
    const copied = await page.locator("[data-copy=configuration]:visible").innerText();
    const config = JSON.parse(copied) as { mcpServers: { aihummer: { url: string; headers: Record<string, string> } } };
    const { url, headers } = config.mcpServers.aihummer;
    await expect(page.getByText("Waiting for a call…")).toBeVisible();
    await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
  });

  await test.step("the agent finds an answer in the manual, and its first call arrives", async () => {
    expect((await call("docs_search", { query: "keyboard shortcuts" })).text).toContain("en/admin-ui.md");
    await expect(page.getByRole("main")).toContainText(/helper\s*called\s*docs_search/);
    expect((await call("docs_read", { path: "en/admin-ui.md" })).text).toContain("Approve the open call");
  });

  await test.step("she gates filesystem_read", async () => {
    await page.getByRole("link", { name: "Tools", exact: true }).click();
    const always = page.getByRole("group", { name: "Approval for filesystem_read" }).getByText("Always");
    await always.click();
    await expect(page.locator("#outcome")).toContainText("filesystem_read");
    await expect(always).toHaveAttribute("aria-pressed", "true");
    await page.getByRole("link", { name: "Approvals" }).click();
    await expect(page.getByText("Nothing is waiting")).toBeVisible();
  });

  await test.step("a denied call never runs", async () => {
    gateway.writeFile("salaries.txt", "ada earns plenty");
    const answer = call("filesystem_read", { path: "salaries.txt" });
    await page.getByRole("link", { name: /salaries\.txt/ }).click();
    await expect(page).toHaveTitle(/^\(1\) Approvals/);
    await page.getByLabel("Reason for denying").fill("Not for agents");
    await page.getByRole("button", { name: "Deny", exact: true }).click();
    const { failed, text } = await answer;
    expect(failed).toBe(true);
    expect(text).toContain("Not for agents");
    expect(text).not.toContain("earns plenty");
    await expect(page.getByText("Nothing is waiting")).toBeVisible();
  });

  await test.step("an approved call returns the file", async () => {
    gateway.writeFile("notes.txt", "buy oat milk");
    const answer = call("filesystem_read", { path: "notes.txt" });
    await page.getByRole("link", { name: /notes\.txt/ }).click();
    await page.getByRole("button", { name: "Approve", exact: true }).click();
    expect(await answer).toEqual({ failed: false, text: expect.stringContaining("buy oat milk") });
    await expect(page).toHaveTitle(/^Approvals/);
  });

  await test.step("switched off, the tool leaves the agent's list", async () => {
    expect(await toolNames()).toContain("filesystem_read");
    await page.getByRole("link", { name: "Tools", exact: true }).click();
    await page.getByRole("switch", { name: "Enable filesystem_read" }).click();
    await expect(page.locator("#outcome")).toContainText("filesystem_read is now off");
    expect(await toolNames()).not.toContain("filesystem_read");
  });
  await client.close();
});
