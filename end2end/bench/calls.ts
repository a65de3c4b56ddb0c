// The call path: a file read through every door, with key check, policy and recording on.
import { join } from "node:path";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

import { BINARY, Gateway, run } from "../support/gateway.ts";
import { describe, load, MCP_HEADERS, mcpCall, startPeer, type Target } from "./load.ts";
import { percentile, type Row, time } from "./report.ts";

const TOOL = "filesystem_read";
const END = "the-very-end";
const LINE = 'A line of notes, with "quotes", a number (42) и немного кириллицы.\n';
const FILES = { "200 B": LINE.repeat(2) + END, "20 KB": LINE.repeat(240) + END };
const MODERN = "2026-07-28";
const TARGET_RATIO = 8;
const TARGET_P99 = 5;

function doors(gateway: Gateway, key: string, path: string): Record<string, Omit<Target, "expect">> {
  const [url, auth] = [`${gateway.url}/v1/mcp`, { Authorization: `Bearer ${key}` }];
  const meta = { "io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {} };
  const mirrored = { "MCP-Protocol-Version": MODERN, "Mcp-Method": "tools/call", "Mcp-Name": TOOL };
  return {
    "MCP 2025-11-25": { url, headers: { ...auth, ...MCP_HEADERS }, bodies: [mcpCall(TOOL, { path })] },
    [`MCP ${MODERN}`]: { url, headers: { ...auth, ...MCP_HEADERS, ...mirrored }, bodies: [mcpCall(TOOL, { path }, meta)] },
    REST: { url: `${gateway.url}/v1/tools/${TOOL}`, headers: auth, bodies: [JSON.stringify({ path })] },
  };
}

async function localDoors(gateway: Gateway, key: string, path: string): Promise<Row[]> {
  const env = { AIHUMMER_URL: gateway.url, AIHUMMER_AGENT_KEY: key };
  const host = new Client({ name: "bench", version: "1" });
  await host.connect(new StdioClientTransport({ command: BINARY, args: ["mcp"], env }));
  const relayed = await time(1000, async () => {
    if ((await host.callTool({ name: TOOL, arguments: { path } })).isError) throw new Error("The relayed call failed.");
  });
  await host.close();

  const body = JSON.stringify({ path });
  const ours = percentile(await time(100, () => run(BINARY, ["call", TOOL, body], { env })), 50);
  const curl = ["-sf", "-H", `Authorization: Bearer ${key}`, "-d", body, `${gateway.url}/v1/tools/${TOOL}`];
  const theirs = percentile(await time(100, () => run("curl", curl, { env: { PATH: process.env.PATH } })), 50);
  return [
    { what: `${path} read, \`aihummer mcp\`, one at a time`, ours: `p50 ${percentile(relayed, 50).toFixed(2)} ms` },
    {
      what: `${path} read, \`aihummer call\``,
      ours: `p50 ${ours.toFixed(1)} ms`,
      peer: `curl: p50 ${theirs.toFixed(1)} ms`,
      ratio: theirs / ours,
    },
  ];
}

/** A rate with recording on means nothing unless the records are there. */
async function recorded(gateway: Gateway, answered: number): Promise<Row> {
  await gateway.kill("SIGTERM");
  const records = Number(await gateway.sqlite("SELECT COUNT(*) FROM calls WHERE status = 'done'"));
  const ours = `${records.toLocaleString("en")} for ${answered.toLocaleString("en")} answers counted under load`;
  return { what: "Records on disk afterwards", ours, target: "one for every answer", met: records >= answered };
}

export async function calls(): Promise<Row[]> {
  const gateway = await Gateway.start({ env: { AIHUMMER_AUDIT_MAX_MB: "100000" } });
  const peer = await startPeer("files.ts", [join(gateway.dataDir, "agent-files")]);
  try {
    const key = await gateway.createAgent("bench");
    const rows: Row[] = [];
    let answered = 0;
    for (const [path, text] of Object.entries(FILES)) {
      gateway.writeFile(path, text);
      const theirs = await load({ ...peer, bodies: [mcpCall(TOOL, { path })], expect: END });
      for (const [door, target] of Object.entries(doors(gateway, key, path))) {
        const ours = await load({ ...target, expect: END });
        const ratio = ours.perSecond / theirs.perSecond;
        answered += ours.requests;
        rows.push({
          what: `${path} read, ${door}, 32 connections`,
          ours: describe(ours),
          peer: `TypeScript SDK: ${describe(theirs)}`,
          ratio,
          ...(path === "200 B" && { target: `${TARGET_RATIO}x, p99 under ${TARGET_P99} ms`, met: ratio >= TARGET_RATIO && ours.p99 < TARGET_P99 }),
        });
      }
      rows.push(...(await localDoors(gateway, key, path)));
    }
    return [...rows, await recorded(gateway, answered)];
  } finally {
    peer.stop();
    await gateway.stop();
  }
}
