// The tools that call a service, against a loopback stand-in that answers at once.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

import { Gateway } from "../support/gateway.ts";
import { type Case, doors, mcpDoor, rival, throughEveryDoor } from "./doors.ts";
import { describe, inTurns, MCP_HEADERS, mcpCall, startPeer } from "./load.ts";
import type { Row } from "./report.ts";

const MARK = "the-answer";
const SECONDS = 2;
const [TARGET_WRITES, WRITE_ROUNDS] = [5000, 3];
const SIZES = { small: MARK, large: `${MARK} ${"Some words of the answer. ".repeat(700)}` };

function answers(): Map<string, string> {
  const found = (length: number): string => {
    const results = Array.from({ length }, (_, n) => ({ url: `https://example.com/${n}`, title: MARK, content: "A line. ".repeat(20) }));
    return JSON.stringify({ results, unresponsive_engines: [] });
  };
  const all = new Map([["/search", found(30)], ["everything", found(300)]]);
  for (const [path, text] of Object.entries(SIZES)) {
    const file = { type: "file", name: path, path, size: text.length, encoding: "base64", content: btoa(text), sha: "0" };
    all.set(`/${path}`, text).set(`/api/v3/repos/acme/site/contents/${path}`, JSON.stringify(file));
  }
  return all;
}

export async function http(): Promise<Row[]> {
  const served = answers();
  const upstream = createServer((request, response) => {
    const answer = served.get(request.url?.includes("q=everything") ? "everything" : (request.url?.split("?")[0] ?? ""));
    request.resume().on("end", () => response.setHeader("Content-Type", "application/json").end(answer));
  });
  await once(upstream.listen(0, "127.0.0.1"), "listening");
  const address = `127.0.0.1:${(upstream.address() as AddressInfo).port}`;
  const url = `http://${address}`;
  const gateway = await Gateway.start({ env: { AIHUMMER_APPROVAL_TOOLS: "none", SEARXNG_URL: url } });
  const peer = await startPeer("http.ts", [url]);
  const cases: [what: string, tool: string, args: object, connections?: number][] = [
    ["GET, 10 B", "http_request", { method: "GET", url: `${url}/small` }],
    ["GET, 18 KB", "http_request", { method: "GET", url: `${url}/large` }],
    ["POST, on disk before it runs", "http_request", { method: "POST", url: `${url}/small`, body: "@ID@" }, 32],
    ["POST of 18 KB", "http_request", { method: "POST", url: `${url}/small`, body: `@ID@ ${SIZES.large}` }, 32],
    ["30 results", "web_search", { query: "tidal power" }],
    ["10 B", "github_get_file", { repo: "acme/site", path: "small" }],
    ["18 KB", "github_get_file", { repo: "acme/site", path: "large" }],
  ];
  try {
    await gateway.set("AIHUMMER_EGRESS_ALLOW", address);
    await gateway.set("AIHUMMER_GITHUB_URL", url);
    const key = await gateway.createAgent("bench");
    const auth = { Authorization: `Bearer ${key}` };
    const rows: Row[] = [];
    for (const [what, tool, args, connections = 8] of cases) {
      const target = (to: string, headers: Record<string, string>, body: string) => ({ url: to, headers, bodies: [body], expect: MARK });
      const targets = [
        target(peer.url, peer.headers, mcpCall(tool, args)),
        target(`${gateway.url}/v1/mcp`, { ...auth, ...MCP_HEADERS }, mcpCall(tool, args)),
        target(`${gateway.url}/v1/tools/${tool}`, auth, JSON.stringify(args)),
      ];
      const hasTarget = what.includes("on disk");
      const [theirs, ours, rest] = await inTurns(targets, connections, SECONDS, hasTarget ? WRITE_ROUNDS : 1);
      rows.push({
        what: `\`${tool}\`, ${what}, ${connections} connections`,
        ours: `MCP ${describe(ours)}; REST ${describe(rest)}`,
        peer: `TypeScript SDK: ${describe(theirs)}`,
        ratio: ours.perSecond / theirs.perSecond,
        ...(hasTarget && { target: `${TARGET_WRITES}/s`, met: ours.perSecond >= TARGET_WRITES }),
      });
    }
    const alone: Case[] = cases.map(([what, tool, args]) => ({ what, tool, args, expect: MARK }));
    alone.push({ what: "30 of 300 results", tool: "web_search", args: { query: "everything", limit: 30 }, expect: "example.com/29" });
    for (const [size, path] of [["10 B", "small"], ["18 KB", "large"]] as const) {
      const written = await doors(gateway, key).REST("http_request", JSON.stringify({ method: "POST", url: `${url}/${path}` }));
      const { id } = JSON.parse(written) as { id: string };
      alone.push({ what: `a finished write's ${size}`, tool: "call_result", args: { id }, expect: SIZES[path], theirs: { args: { id: path } } });
    }
    return [...rows, ...(await throughEveryDoor(gateway, key, rival("TypeScript SDK", mcpDoor(peer)), alone))];
  } finally {
    peer.stop();
    await gateway.stop();
    upstream.close();
  }
}
