// IBM's ContextForge, as PyPI ships it: one worker on SQLite, checking a token and keeping its metrics.
// Only its rate limits are off, as they would be all that is measured.
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";

import { ROOT, run } from "../../support/gateway.ts";
import { freePort } from "../../support/server.ts";
import { MCP_HEADERS, type Peer } from "../load.ts";

const PYTHON = join(ROOT, "target/contextforge/bin/python");
const ADMIN = "admin@example.com";

/** It offers the tools of `mcpUrl` as `bare-…`, and `restUrl` as `plain`. Its files go into `folder`. */
export async function startContextForge(folder: string, mcpUrl: string, restUrl: string, schema: object): Promise<Peer> {
  const secrets = ["JWT_SECRET_KEY", "AUTH_ENCRYPTION_SECRET", "BASIC_AUTH_PASSWORD", "PLATFORM_ADMIN_PASSWORD", "DEFAULT_USER_PASSWORD"];
  const env = {
    ...Object.fromEntries(secrets.map((name) => [name, `Aa1!${randomBytes(32).toString("base64url")}`])),
    HOME: folder,
    DATABASE_URL: `sqlite:///${join(folder, "contextforge.db")}`,
    SSRF_ALLOW_LOCALHOST: "true",
    RATE_LIMITING_ENABLED: "false",
    MCPGATEWAY_CATALOG_ENABLED: "false",
  };
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const serve = ["-m", "uvicorn", "mcpgateway.main:app", "--host", "127.0.0.1", "--port", `${port}`, "--no-access-log"];
  const server = spawn(PYTHON, serve, { cwd: folder, env, stdio: ["ignore", "ignore", "pipe"] });
  let log = "";
  server.stderr.on("data", (text: Buffer) => (log = (log + text.toString()).slice(-4000)));
  await once(server, "spawn");
  const stop = () => void server.kill("SIGKILL");
  try {
    const mint = ["-m", "mcpgateway.utils.create_jwt_token", "--username", ADMIN, "--admin", "--exp", "60"];
    const auth = { Authorization: `Bearer ${(await run(PYTHON, mint, { cwd: folder, env })).stdout.trim()}` };
    while (!(await fetch(`${url}/health`).catch(() => undefined))?.ok) {
      if (server.exitCode !== null || server.signalCode) throw new Error(`ContextForge ended:\n${log}`);
      await setTimeout(200);
    }
    const registrations = {
      gateways: { name: "bare", url: mcpUrl, transport: "STREAMABLEHTTP" },
      tools: { tool: { name: "plain", url: restUrl, integration_type: "REST", request_type: "GET", input_schema: schema } },
    };
    for (const [path, body] of Object.entries(registrations)) {
      const headers = { ...auth, "Content-Type": "application/json" };
      const answer = await fetch(`${url}/${path}`, { method: "POST", headers, body: JSON.stringify(body) });
      if (!answer.ok) throw new Error(`ContextForge refused /${path}: ${await answer.text()}`);
    }
    return { url: `${url}/mcp`, headers: { ...auth, ...MCP_HEADERS }, stop };
  } catch (error) {
    stop();
    throw error;
  }
}
