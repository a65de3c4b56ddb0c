// `mail` against mailpit and dovecot, beside smtplib and imaplib behind the Python MCP SDK.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { Gateway, PYTHON_BIN, ROOT } from "../support/gateway.ts";
import { type Case, mcpDoor, rival, throughEveryDoor } from "./doors.ts";
import { MCP_HEADERS } from "./load.ts";
import type { Row } from "./report.ts";

const MESSAGES = 1000;
const PASSWORD = "bench-password";
const LINE = "Строка делового письма о поставке.\r\n";
const SEND = { action: "send", to: ["bob@corp.test"], subject: "Счёт @ID@" };
const CASES: Omit<Case, "tool">[] = [
  { what: "send 60 B, on disk before it runs", args: { ...SEND, body: LINE }, expect: "message_id" },
  { what: "send 500 KB", args: { ...SEND, body: LINE.repeat(7800) }, expect: "message_id", runs: 5 },
  { what: "the newest 20 of 1,000", args: { action: "search" }, expect: "invoice-999" },
  { what: "search 1,000 by subject", args: { action: "search", subject: "invoice-77" }, expect: "invoice-770", runs: 10 },
  { what: "read 1 KB", args: { action: "read", uid: 2 }, expect: "invoice-1" },
  { what: "read with a 2 MB attachment", args: { action: "read", uid: 1 }, expect: "scan.pdf", runs: 3 },
];

function fillMaildir(folder: string): void {
  for (const part of ["cur", "new", "tmp"]) mkdirSync(join(folder, part), { recursive: true });
  const text = `Content-Type: text/plain; charset=utf-8\r\n\r\n${LINE.repeat(15)}`;
  const scan = Buffer.alloc(2e6, "scan").toString("base64").replace(/.{76}/g, "$&\r\n");
  const attachment = `Content-Type: application/pdf; name=scan.pdf\r\nContent-Transfer-Encoding: base64\r\n\r\n${scan}`;
  const mixed = `Content-Type: multipart/mixed; boundary=B\r\n\r\n--B\r\n${text}\r\n--B\r\n${attachment}\r\n--B--\r\n`;
  for (let n = 0; n < MESSAGES; n++) {
    const headers = `From: Bob <bob@corp.test>\r\nTo: ann@corp.test\r\nSubject: invoice-${n}\r\nDate: Thu, 01 Jan 2026 12:00:00 +0000\r\n`;
    writeFileSync(join(folder, "cur", `${1767268800 + n}.M${n}.bench:2,`), headers + (n === 0 ? mixed : text));
  }
}

async function freePort(): Promise<string> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return String(port);
}

async function untilItListens(port: string): Promise<void> {
  for (let tries = 0; tries < 300; tries++) {
    const socket = connect(Number(port), "127.0.0.1");
    const listens = await once(socket, "connect").then(Boolean, () => false);
    socket.destroy();
    if (listens) return;
    await sleep(100);
  }
  throw new Error(`Nothing listens on port ${port}.`);
}

export async function mail(): Promise<Row[]> {
  const [smtp, imap, api, peerPort] = await Promise.all(Array.from({ length: 4 }, freePort));
  const folder = mkdtempSync(join(tmpdir(), "dovecot"));
  fillMaildir(join(folder, "mail"));
  const gateway = await Gateway.start({ env: { AIHUMMER_APPROVAL_TOOLS: "none" } });
  const quiet = ["--disable-version-check", "--smtp-disable-rdns", "--quiet"];
  const servers = [
    [join(ROOT, "target/programs/bin/mailpit"), ...quiet, "--smtp", `127.0.0.1:${smtp}`, "--listen", `127.0.0.1:${api}`],
    [join(ROOT, "end2end/support/dovecot.sh"), folder, PASSWORD, imap],
    [join(PYTHON_BIN, "python"), join(import.meta.dirname, "peers/mail_server.py"), peerPort, smtp, imap, PASSWORD],
  ].map(([command, ...args]) => spawn(command, args, { stdio: ["ignore", "ignore", "inherit"] }));
  const ended = servers.map((server) => once(server, "exit"));
  try {
    await gateway.set("AIHUMMER_MAIL_FROM", "agents@corp.test");
    await gateway.set("AIHUMMER_SMTP_HOST", `127.0.0.1:${smtp}`);
    await gateway.set("AIHUMMER_IMAP_URL", `imap://ann:${PASSWORD}@127.0.0.1:${imap}`);
    const key = await gateway.createAgent("bench");
    await Promise.all([smtp, imap, peerPort].map(untilItListens));
    const peer = rival("Python SDK, kept connections", mcpDoor({ url: `http://127.0.0.1:${peerPort}/mcp`, headers: MCP_HEADERS }));
    return await throughEveryDoor(gateway, key, peer, CASES.map((test) => ({ ...test, tool: "mail" })));
  } finally {
    await gateway.stop();
    for (const server of servers) server.kill();
    await Promise.all(ended);
    rmSync(folder, { recursive: true, force: true });
  }
}
