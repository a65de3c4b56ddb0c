// The main job over HTTPS, through the nginx file that ships.
import { readFileSync } from "node:fs";
import { join } from "node:path";

import { run } from "../../support/gateway.ts";
import { startNginx } from "../../support/nginx.ts";
import { freePort } from "../../support/server.ts";
import { PASSWORD, expect, hydrated, test, visit } from "./support/fixtures.ts";

// Chromium and curl take any name under localhost for loopback, while the gateway takes it for a stranger's.
const HOST = "tools.localhost";

test("behind a TLS proxy, links, login, uploads, the live inbox and agents all work", async ({ gateway, open }) => {
  const url = `https://${HOST}:${await freePort()}`;
  const stopNginx = await startNginx(new URL(url), [gateway]);
  const curl = async (path: string, ...more: string[]): Promise<string> =>
    (await run("curl", ["-s", "--noproxy", "*", "--cacert", join(gateway.scratch, "fullchain.pem"), ...more, url + path])).stdout;
  try {
    await expect.poll(() => curl("/healthz").catch(String)).toContain("set AIHUMMER_PUBLIC_URL");
    gateway.env.AIHUMMER_PUBLIC_URL = url;
    await gateway.restart();
    expect(gateway.link).toContain(`${url}/admin/join`);

    const page = await open(undefined, { baseURL: url, ignoreHTTPSErrors: true });
    await visit(page, gateway.link);
    await page.getByLabel("Your name").fill("ada");
    await page.getByLabel("Password").fill(PASSWORD);
    await page.getByRole("button", { name: "Create the first admin" }).click();
    await expect(page.getByRole("heading", { name: "Get started" })).toBeVisible();
    await hydrated(page);
    expect(await page.context().cookies()).toMatchObject([{ secure: true, httpOnly: true }]);

    await visit(page, "/admin/knowledge");
    const large = Buffer.from(`Soup at noon.${"\n".repeat(6 << 20)}`);
    await page.locator("input[type=file]").first().setInputFiles({ name: "canteen.txt", mimeType: "text/plain", buffer: large });
    await expect.poll(() => gateway.cli(["knowledge", "list"]), { timeout: 60_000 }).toContain("canteen.txt");

    await gateway.set("AIHUMMER_APPROVAL_TOOLS", "filesystem_read");
    gateway.writeFile("notes.txt", "buy oat milk");
    await visit(page, "/admin/approvals");
    await expect(page.getByText("Nothing is waiting")).toBeVisible();
    const params = { name: "filesystem_read", arguments: { path: "notes.txt" } };
    const headers = [
      `Authorization: Bearer ${await gateway.createAgent("helper")}`,
      "Accept: application/json, text/event-stream",
      "Content-Type: application/json",
    ].flatMap((header) => ["-H", header]);
    const answer = curl("/v1/mcp", ...headers, "-d", JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params }));
    await page.getByRole("link", { name: /notes\.txt/ }).click();
    await page.getByRole("button", { name: "Approve", exact: true }).click();
    expect(await answer).toContain("buy oat milk");
    await page.close();

    const log = readFileSync(join(gateway.scratch, "aihummer.log"), "utf8");
    expect(log).toContain("GET /admin/join 200");
    expect(log).not.toContain(new URL(gateway.link).searchParams.get("token"));
  } finally {
    await stopNginx();
  }
});
