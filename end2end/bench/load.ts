// Load from wrk, with every answer checked.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";

import { run } from "../support/gateway.ts";

export interface Target {
  url: string;
  headers: Record<string, string>;
  /** Taken in turn. `@ID@` becomes a number that no other request has. */
  bodies: string[];
  /** Every answer must be a 200 that holds this. */
  expect: string;
}

export interface Load {
  requests: number;
  perSecond: number;
  p50: number;
  p99: number;
}

const WARM_UP_SECONDS = 1;

export async function load(target: Target, connections = 32, seconds = 5): Promise<Load> {
  const wrk = async (duration: number): Promise<Load> => {
    const headers = Object.entries({ "Content-Type": "application/json", ...target.headers });
    const { stdout } = await run("wrk", [
      ...["-t1", `-c${connections}`, `-d${duration}s`, "--timeout", "10s", "-s", join(import.meta.dirname, "load.lua")],
      ...headers.flatMap(([name, value]) => ["-H", `${name}: ${value}`]),
      ...[target.url, "--", target.expect, ...target.bodies],
    ]);
    const measured = JSON.parse(stdout.slice(stdout.indexOf("{"))) as Load & { wrong: number };
    if (measured.wrong > 0 || measured.requests === 0) throw new Error(`Wrong answers from ${target.url}:\n${stdout}`);
    return measured;
  };
  const warmUp = await wrk(WARM_UP_SECONDS);
  const measured = await wrk(seconds);
  return { ...measured, requests: warmUp.requests + measured.requests };
}

export function describe({ perSecond, p50, p99 }: Load): string {
  return `${Math.round(perSecond).toLocaleString("en")}/s, p50 ${p50.toFixed(2)} ms, p99 ${p99.toFixed(1)} ms`;
}

export const MCP_HEADERS: Record<string, string> = {
  Accept: "application/json, text/event-stream",
  "MCP-Protocol-Version": "2025-11-25",
};

export function mcpCall(name: string, args: object, meta?: object): string {
  const params = JSON.stringify({ name, arguments: args, _meta: meta });
  return `{"jsonrpc":"2.0","id":@ID@,"method":"tools/call","params":${params}}`;
}

export interface Peer {
  url: string;
  headers: Record<string, string>;
  stop: () => void;
}

/** Starts a script in `peers/` that calls `serve`, and opens a session with it. */
export async function startPeer(script: string, args: string[]): Promise<Peer> {
  const command = ["--import", "tsx", join(import.meta.dirname, "peers", script), ...args];
  const child = spawn(process.execPath, command, { stdio: ["ignore", "pipe", "inherit"] });
  const [url] = (await once(createInterface(child.stdout), "line")) as [string];
  const params = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "bench", version: "1" } };
  const opened = await fetch(url, {
    method: "POST",
    headers: { ...MCP_HEADERS, "Content-Type": "application/json" },
    body: JSON.stringify({ jsonrpc: "2.0", id: 0, method: "initialize", params }),
  });
  const headers = { ...MCP_HEADERS, "Mcp-Session-Id": opened.headers.get("mcp-session-id") ?? "" };
  return { url, headers, stop: () => child.kill() };
}
