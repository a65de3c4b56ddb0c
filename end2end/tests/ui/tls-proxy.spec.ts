// The main job over HTTPS, through nginx set up as the manual says.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";

import { type Gateway, ROOT, run } from "../../support/gateway.ts";
import { PASSWORD, expect, hydrated, logInByForm, test, visit } from "./support/fixtures.ts";

// Chromium and curl take any name under localhost for loopback, while the gateway takes it for a stranger's.
const HOST = "tools.localhost";

async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

async function configureNginx(gateway: Gateway, port: number): Promise<string[]> {
  const subject = ["-subj", `/CN=${HOST}`, "-addext", `subjectAltName=DNS:${HOST}`];
  const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"];
  await run("openssl", ["req", "-x509", ...key, ...subject, "-out", "cert.pem"], { cwd: gateway.scratch });
  const location = /```nginx\n(.*?)```/s.exec(readFileSync(join(ROOT, "share/docs/en/configuration.md"), "utf8"))?.[1];
  const folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`);
  writeFileSync(
    join(gateway.scratch, "nginx.conf"),
    `daemon off; master_process off; pid nginx.pid; events {}
     http { access_log off; ${folders.join(" ")}
       server { listen 127.0.0.1:${port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
         ${location?.replace("http://127.0.0.1:8765", gateway.url)} } }`,
  );
  return ["-p", gateway.scratch, "-c", "nginx.conf", "-e", "stderr"];
}

test("behind a TLS proxy, links, login, the live inbox and agents all work", async ({ gateway, open }) => {
  const port = await freePort();
  const url = `https://${HOST}:${port}`;
  const nginx = spawn("/usr/sbin/nginx", await configureNginx(gateway, port), { stdio: "ignore" });
  const curl = async (path: string, ...more: string[]): Promise<string> =>
    (await run("curl", ["-s", "--noproxy", "*", "--cacert", join(gateway.scratch, "cert.pem"), ...more, url + path])).stdout;
  try {
    await expect.poll(() => curl("/healthz").catch(String)).toContain("set AIHUMMER_PUBLIC_URL");
    gateway.env.AIHUMMER_PUBLIC_URL = url;
    await gateway.restart();
    expect(gateway.link).toContain(`${url}/admin/join`);

    await gateway.createUser("bob", "approver", PASSWORD);
    await gateway.set("AIHUMMER_APPROVAL_TOOLS", "filesystem_read");
    gateway.writeFile("notes.txt", "buy oat milk");
    const page = await open(undefined, { baseURL: url, ignoreHTTPSErrors: true });
    await visit(page, "/admin/approvals");
    await logInByForm(page, "bob");
    await expect(page.getByText("Nothing is waiting")).toBeVisible();
    await hydrated(page);
    expect(await page.context().cookies()).toMatchObject([{ secure: true, httpOnly: true }]);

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
  } finally {
    nginx.kill();
  }
});
