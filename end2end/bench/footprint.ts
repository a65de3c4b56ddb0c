// What the server takes of its machine: time to start, memory at idle and under load, and what waiting agents cost.
import { once } from "node:events";
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

import { Gateway } from "../support/gateway.ts";
import { load, MCP_HEADERS, mcpCall } from "./load.ts";
import { percentile, type Row } from "./report.ts";

const TARGET_READY = 300;
const TARGET_IDLE_MB = 50;
const WAITING = 5000;
/** `SOAK_SECONDS=600` gives the ten-minute figure. */
const SOAK_SECONDS = Number(process.env.SOAK_SECONDS ?? 20);
const SOAK_PARTS = 5;
/** From the second part to the last. */
const TARGET_GROWTH = 1.1;

function status(gateway: Gateway, field: string): number {
  const text = readFileSync(`/proc/${gateway.process?.pid}/status`, "utf8");
  return Number(new RegExp(`^${field}:\\s+(\\d+)`, "m").exec(text)?.[1]);
}

const residentMb = (gateway: Gateway): number => status(gateway, "VmRSS") / 1024;

function databaseConnections(gateway: Gateway): number {
  const folder = `/proc/${gateway.process?.pid}/fd`;
  return readdirSync(folder).filter((fd) => readlinkSync(`${folder}/${fd}`).endsWith("aihummer.db-wal")).length;
}

async function ready(gateway: Gateway): Promise<Row> {
  const samples: number[] = [];
  for (let round = 0; round < 10; round++) {
    await gateway.kill("SIGTERM");
    const began = performance.now();
    await gateway.restart();
    if (!(await fetch(`${gateway.url}/readyz`)).ok) throw new Error("The server listens, and is not ready.");
    samples.push(performance.now() - began);
  }
  const median = percentile(samples, 50);
  const target = `under ${TARGET_READY} ms`;
  return { what: "From start to `/readyz`, p50", ours: `${median.toFixed(0)} ms`, target, met: median < TARGET_READY };
}

async function idle(gateway: Gateway): Promise<Row> {
  await sleep(3000);
  const resident = residentMb(gateway);
  const target = `under ${TARGET_IDLE_MB} MB`;
  return { what: "Resident at idle", ours: `${resident.toFixed(0)} MB`, target, met: resident < TARGET_IDLE_MB };
}

async function soak(gateway: Gateway, key: string): Promise<Row> {
  const bodies = [mcpCall("filesystem_read", { path: "note" }), mcpCall("docs_search", { query: "approve a call @ID@" })];
  const headers = { ...MCP_HEADERS, Authorization: `Bearer ${key}` };
  const target = { url: `${gateway.url}/v1/mcp`, headers, bodies, expect: "structuredContent" };
  const sizes: number[] = [];
  let calls = 0;
  for (let part = 0; part < SOAK_PARTS; part++) {
    calls += (await load(target, 32, Math.ceil(SOAK_SECONDS / SOAK_PARTS))).requests;
    sizes.push(residentMb(gateway));
  }
  return {
    what: `Resident through ${SOAK_SECONDS} s of reads and searches (${calls.toLocaleString("en")} calls)`,
    ours: `${sizes.map((size) => size.toFixed(0)).join(", ")} MB`,
    target: "flat, within a tenth",
    met: sizes[SOAK_PARTS - 1] <= sizes[1] * TARGET_GROWTH,
  };
}

/** Each has a connection of its own, on which it waits for a person. */
async function waiting(gateway: Gateway, key: string): Promise<Row> {
  await gateway.set("AIHUMMER_APPROVAL_TOOLS", "filesystem_read");
  const state = (): [number, number, number] => [status(gateway, "Threads"), databaseConnections(gateway), residentMb(gateway)];
  const { hostname, host, port } = new URL(gateway.url);
  const [before, sockets] = [state(), [] as Socket[]];
  let answered = 0;
  try {
    for (let number = 0; number < WAITING; number++) {
      const body = JSON.stringify({ path: `${number}.txt` });
      const socket = connect(Number(port), hostname).on("data", () => answered++);
      sockets.push(socket);
      await once(socket, "connect");
      const head = `Host: ${host}\r\nAuthorization: Bearer ${key}\r\nContent-Length: ${body.length}`;
      socket.write(`POST /v1/tools/filesystem_read?wait=600 HTTP/1.1\r\n${head}\r\n\r\n${body}`);
    }
    const pending = "SELECT COUNT(*) FROM calls WHERE status = 'pending'";
    while (answered === 0 && Number(await gateway.sqlite(pending)) < WAITING) await sleep(500);
    if (answered > 0) throw new Error(`${answered} requests did not wait.`);
    const after = state();
    return {
      what: `${WAITING.toLocaleString("en")} requests waiting for approval`,
      ours: `threads ${before[0]} → ${after[0]}, database connections ${before[1]} → ${after[1]}, ${before[2].toFixed(0)} → ${after[2].toFixed(0)} MB`,
      target: "no thread or connection each",
      met: after[0] < WAITING / 100 && after[1] < WAITING / 100,
    };
  } finally {
    for (const socket of sockets) socket.destroy();
  }
}

export async function footprint(): Promise<Row[]> {
  const gateway = await Gateway.start({ env: { AIHUMMER_APPROVAL_MAX_PENDING: String(WAITING), AIHUMMER_AGENT_MAX_RUNNING: String(WAITING) } });
  try {
    const key = await gateway.createAgent("bench");
    gateway.writeFile("note", "A note");
    return [await ready(gateway), await idle(gateway), await soak(gateway, key), await waiting(gateway, key)];
  } finally {
    await gateway.stop();
  }
}
