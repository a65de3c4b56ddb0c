// Load from wrk, with every answer checked.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";

import { run } from "../support/gateway.ts";
import { percentile } from "./report.ts";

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

async function wrk(target: Target, connections: number, seconds: number): Promise<Load> {
  const headers = Object.entries({ "Content-Type": "application/json", ...target.headers });
  const options = [
    ...["-t1", `-c${connections}`, `-d${Math.ceil(seconds)}s`, "--timeout", "10s", "-s", join(import.meta.dirname, "load.lua")],
    ...headers.flatMap(([name, value]) => ["-H", `${name}: ${value}`]),
    ...[target.url, "--", target.expect, ...target.bodies],
  ];
  // wrk takes only whole seconds, but reports as usual when it is interrupted.
  const interrupted = ["--foreground", "--preserve-status", "-sINT", String(seconds), "wrk", ...options];
  const { stdout } = await (Number.isInteger(seconds) ? run("wrk", options) : run("timeout", interrupted));
  const measured = JSON.parse(stdout.slice(stdout.indexOf("{"))) as Load & { wrong: number };
  if (measured.wrong > 0 || measured.requests === 0) throw new Error(`Wrong answers from ${target.url}:\n${stdout}`);
  return measured;
}

/**
 * Each target's median over the rounds. The targets take turns, in reverse order every other round, so that a drift
 * in the machine's speed falls on all alike.
 */
export async function inTurns(targets: Target[], connections: number, seconds: number, rounds: number): Promise<Load[]> {
  const sides = targets.map((target) => ({ target, samples: [] as Load[] }));
  for (let round = 0; round <= rounds; round++) {
    for (const { target, samples } of round % 2 ? sides.toReversed() : sides) {
      samples.push(await wrk(target, connections, round === 0 ? WARM_UP_SECONDS : seconds));
    }
  }
  return sides.map(({ samples }) => {
    const median = (figure: keyof Load): number => percentile(samples.slice(1).map((sample) => sample[figure]), 50);
    const requests = samples.reduce((sum, sample) => sum + sample.requests, 0);
    return { requests, perSecond: median("perSecond"), p50: median("p50"), p99: median("p99") };
  });
}

export async function load(target: Target, connections = 32, seconds = 5): Promise<Load> {
  return (await inTurns([target], connections, seconds, 1))[0];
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
export async function startPeer(script: string, args: string[], node = process.execPath): Promise<Peer> {
  const command = ["--no-warnings", "--import", "tsx", join(import.meta.dirname, "peers", script), ...args];
  const child = spawn(node, command, { stdio: ["ignore", "pipe", "inherit"] });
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
