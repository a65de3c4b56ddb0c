// A read-only call to an imported tool, beside the direct call and beside ContextForge. Key check, policy and recording are on.
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

import { BINARY, Gateway } from "../support/gateway.ts";
import { startServer } from "../support/server.ts";
import { mcpDoor, post, rival, throughEveryDoor } from "./doors.ts";
import { describe, inTurns, type Load, load, MCP_HEADERS, mcpCall, type Target } from "./load.ts";
import { startContextForge } from "./peers/contextforge.ts";
import type { Row } from "./report.ts";

const SMALL = { text: "ab", times: 5 };
const LARGE = { text: "ab", times: 9000 };
/** Only an answer holds it: an error may quote the request. */
const ANSWER = SMALL.text.repeat(SMALL.times);
const MODERN = "2026-07-28";
const PROPERTIES = { text: { type: "string" }, times: { type: "integer" } };
const [ROUNDS, ROUND_SECONDS] = [5, 0.5];
const TARGETS = { share: 0.35, addedMs: { mcp: 0.15, openapi: 0.3 }, overContextForge: 100 };

type Request = Omit<Target, "expect">;
type Arguments = typeof SMALL;

const compare = (requests: Request[], connections = 32): Promise<Load[]> =>
  inTurns(requests.map((request) => ({ ...request, expect: ANSWER })), connections, ROUND_SECONDS, ROUNDS);

function legacy(url: string, headers: Record<string, string>, tool: string, args: Arguments): Request {
  return { url, headers: { ...headers, ...MCP_HEADERS }, bodies: [mcpCall(tool, args)] };
}

function modern(url: string, headers: Record<string, string>, tool: string, args: Arguments): Request {
  const meta = { "io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {} };
  const mirrored = { "MCP-Protocol-Version": MODERN, "Mcp-Method": "tools/call", "Mcp-Name": tool };
  return { url, headers: { ...headers, ...MCP_HEADERS, ...mirrored }, bodies: [mcpCall(tool, args, meta)] };
}

function share(what: string, [ours, direct]: Load[], target?: number): Row {
  const ratio = ours.perSecond / direct.perSecond;
  const goal = target === undefined ? {} : { target: `${target} of direct`, met: ratio >= target };
  return { what, ours: `${describe(ours)}; ${ratio.toFixed(2)} of direct`, peer: `direct: ${describe(direct)}`, ratio, ...goal };
}

async function added(what: string, [forwarded, direct]: Request[], most: number): Promise<Row> {
  const [ours, theirs] = (await compare([forwarded, direct], 1)).map(({ p50 }) => p50);
  return {
    what: `${what}, one at a time`,
    ours: `p50 ${ours.toFixed(3)} ms, ${(ours - theirs).toFixed(3)} ms added`,
    peer: `direct: p50 ${theirs.toFixed(3)} ms`,
    ratio: theirs / ours,
    target: `under ${most} ms added`,
    met: ours - theirs < most,
  };
}

async function beside(what: string, ours: Load, contextForge: Request): Promise<Row> {
  // Its first call loads code, for longer than the warm-up lasts.
  await post(contextForge, contextForge.bodies[0].replace("@ID@", "0"));
  // Its one worker is busy with these few connections. More would leave a backlog for the next run.
  const theirs = await load({ ...contextForge, expect: ANSWER }, 4, 3);
  const ratio = ours.perSecond / theirs.perSecond;
  const goal = { target: `${TARGETS.overContextForge}x`, met: ratio >= TARGETS.overContextForge };
  return { what, ours: describe(ours), peer: `ContextForge: ${describe(theirs)}`, ratio, ...goal };
}

async function addSources(gateway: Gateway, upstream: string): Promise<void> {
  const parameters = Object.entries(PROPERTIES).map(([name, schema]) => ({ name, in: "query", required: true, schema }));
  const get = { operationId: "repeat", parameters, responses: { 200: { description: "The text." } } };
  const document = join(gateway.scratch, "plain.json");
  writeFileSync(document, JSON.stringify({ openapi: "3.1.0", info: { title: "Plain", version: "1" }, paths: { "/repeat": { get } } }));
  await gateway.cli(["sources", "add-mcp", "bare", `${upstream}/mcp`]);
  await gateway.cli(["sources", "add-openapi", "plain", document, "--base-url", upstream]);
}

export async function forwarding(): Promise<Row[]> {
  const upstream = await startServer(join(dirname(BINARY), "examples/bare_mcp"));
  const gateway = await Gateway.start({ env: { AIHUMMER_AUDIT_MAX_MB: "100000" } });
  try {
    await addSources(gateway, upstream.url);
    const [door, bare] = [`${gateway.url}/v1/mcp`, `${upstream.url}/mcp`];
    const key = await gateway.createAgent("bench");
    const auth = { Authorization: `Bearer ${key}` };
    const rest = (tool: string, args: Arguments): Request => ({ url: `${gateway.url}/v1/tools/${tool}`, headers: auth, bodies: [JSON.stringify(args)] });
    const plain = ({ text, times }: Arguments): Request => ({ url: `${upstream.url}/repeat?text=${text}&times=${times}`, headers: {}, bodies: ["{}"] });

    const smallMcp = [modern(door, auth, "bare_repeat", SMALL), modern(bare, {}, "repeat", SMALL)];
    const smallOpenApi = [modern(door, auth, "plain_repeat", SMALL), plain(SMALL)];
    const [toMcp, direct, byRest] = await compare([...smallMcp, rest("bare_repeat", SMALL)]);
    const [toOpenApi, directPlain] = await compare(smallOpenApi);
    const rows = [
      share(`To bare rmcp, 10 B, MCP ${MODERN}, 32 connections`, [toMcp, direct], TARGETS.share),
      share("To bare rmcp, 10 B, MCP 2025-11-25", await compare([legacy(door, auth, "bare_repeat", SMALL), legacy(bare, {}, "repeat", SMALL)]), TARGETS.share),
      share("To bare rmcp, 10 B, REST", [byRest, direct]),
      share("To bare rmcp, 18 KB, MCP", await compare([modern(door, auth, "bare_repeat", LARGE), modern(bare, {}, "repeat", LARGE)])),
      await added("To bare rmcp, 10 B, MCP", smallMcp, TARGETS.addedMs.mcp),
      share("To an OpenAPI server, 10 B, MCP", [toOpenApi, directPlain]),
      share("To an OpenAPI server, 18 KB, REST", await compare([rest("plain_repeat", LARGE), plain(LARGE)])),
      await added("To an OpenAPI server, 10 B, MCP", smallOpenApi, TARGETS.addedMs.openapi),
    ];

    const directMcp = rival("direct", mcpDoor({ url: bare, headers: MCP_HEADERS }));
    for (const [size, args] of Object.entries({ "10 B": SMALL, "18 KB": LARGE })) {
      const test = { args, expect: args.text.repeat(args.times), theirs: { tool: "repeat", args } };
      rows.push(
        ...(await throughEveryDoor(gateway, key, directMcp, [
          { ...test, what: `forwarded to bare rmcp, ${size}`, tool: "bare_repeat" },
          { ...test, what: `forwarded to bare rmcp, ${size}`, tool: "tool_call", args: { name: "bare_repeat", arguments: args } },
        ])),
        ...(await throughEveryDoor(gateway, key, rival("direct", () => post(plain(args), "{}")), [
          { ...test, what: `forwarded to an OpenAPI server, ${size}`, tool: "plain_repeat" },
        ])),
      );
    }

    const peer = await startContextForge(gateway.scratch, bare, `${upstream.url}/repeat`, { type: "object", properties: PROPERTIES });
    try {
      rows.push(await beside("To bare rmcp, 10 B, MCP", toMcp, legacy(peer.url, peer.headers, "bare-repeat", SMALL)));
      rows.push(await beside("To an OpenAPI server, 10 B, MCP", toOpenApi, legacy(peer.url, peer.headers, "plain", SMALL)));
    } finally {
      peer.stop();
    }
    return rows;
  } finally {
    upstream.process.kill();
    await gateway.stop();
  }
}
