// nginx with the file that ships, changed only in its addresses and paths.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { type Gateway, ROOT, run } from "./gateway.ts";

/** Its files, `fullchain.pem` and `aihummer.log` among them, are in the first gateway's scratch folder. Gives its stop. */
export async function startNginx(url: URL, gateways: Gateway[], changes: [string, string][] = []): Promise<() => Promise<void>> {
  const folder = gateways[0].scratch;
  const subject = ["-subj", `/CN=${url.hostname}`, "-addext", `subjectAltName=DNS:${url.hostname}`];
  const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "privkey.pem"];
  await run("openssl", ["req", "-x509", ...key, ...subject, "-out", "fullchain.pem"], { cwd: folder });

  let site = readFileSync(join(ROOT, "share/deploy/nginx.conf"), "utf8");
  for (const [from, to] of [
    ...changes,
    ["server 127.0.0.1:8765;", gateways.map((gateway) => `server ${new URL(gateway.url).host};`).join(" ")],
    ["listen 443", `listen 127.0.0.1:${url.port}`],
    ["tools.example.com", url.hostname],
    ["/etc/aihummer/tls", folder],
    ["/var/log/nginx", folder],
  ]) {
    if (!site.includes(from)) throw new Error(`nginx.conf no longer has ${from}`);
    site = site.replaceAll(from, to);
  }
  const folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`);
  const main = `daemon off; master_process off; pid nginx.pid; events {} http { access_log off; ${folders.join(" ")}\n${site} }`;
  writeFileSync(join(folder, "nginx.conf"), main);
  const options = ["-p", folder, "-c", "nginx.conf", "-e", "error.log"];
  await run("/usr/sbin/nginx", ["-t", ...options]);
  const nginx = spawn("/usr/sbin/nginx", options, { stdio: "ignore" });
  const ended = once(nginx, "exit");
  return async () => {
    nginx.kill();
    await ended;
  };
}
