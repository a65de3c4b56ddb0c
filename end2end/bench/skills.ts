// Skills as MCP prompts, beside the SDK, and as the prompt prefix, beside a bare HTTP server.
import { writeFileSync } from "node:fs";
import { join } from "node:path";

import { startServer } from "../support/server.ts";
import { post, rival } from "./doors.ts";
import { withAgent } from "./library.ts";
import { MCP_HEADERS, type Peer, startPeer } from "./load.ts";
import type { Row } from "./report.ts";

const RUNS = 50;

type Ask = () => Promise<string>;

let lastId = 0;

function request(server: Pick<Peer, "url" | "headers">, method: string, params: object): Ask {
  return () => post(server, JSON.stringify({ jsonrpc: "2.0", id: ++lastId, method, params }));
}

function get(url: string, headers: Record<string, string>): Ask {
  return async () => (await fetch(url, { headers })).text();
}

/** Both sides get the same warm-up. */
async function compare(what: string, expect: string, ask: Ask, peerName: string, askPeer: Ask): Promise<Row> {
  const test = { what, tool: what, args: {}, expect, runs: RUNS };
  const [[, theirs], [, ours]] = [await rival(peerName, askPeer)(test), await rival("aihummer", ask)(test)];
  return { what: `${what}, one at a time, p50`, ours: `${ours.toFixed(2)} ms`, peer: `${peerName}: ${theirs.toFixed(2)} ms`, ratio: theirs / ours };
}

function withSkills(count: number): Promise<Row[]> {
  return withAgent(async (gateway, _, key) => {
    const names = Array.from({ length: count }, (_, n) => `skill-${String(n).padStart(2, "0")}`);
    const texts = Object.fromEntries(names.map((name) => [name, `${"Group the figures by region, and name each source. ".repeat(40)}End of ${name}.`]));
    // Together, as each change waits out a lease.
    await Promise.all(names.map((name) => gateway.cli(["skills", "add", name, "--text", texts[name]]).then(() => gateway.cli(["skills", "attach", name, "bench"]))));
    const file = join(gateway.scratch, "skills.json");
    writeFileSync(file, JSON.stringify(texts));
    const sdk = await startPeer("prompts.ts", [file]);
    const bare = await startServer(process.execPath, ["--no-warnings", "--import", "tsx", join(import.meta.dirname, "peers/prefix.ts"), file]);
    try {
      const auth = { Authorization: `Bearer ${key}` };
      const mcp = { url: `${gateway.url}/v1/mcp`, headers: { ...auth, ...MCP_HEADERS } };
      const [size, name] = [`${count} skills of 2 KB`, names[count - 1]];
      const overMcp = (method: string, params: object, expect: string): Promise<Row> =>
        compare(`MCP \`${method}\`, ${size}`, expect, request(mcp, method, params), "TypeScript SDK", request(sdk, method, params));
      return [
        await compare(`\`GET /v1/prompt\`, ${size}`, texts[name], get(`${gateway.url}/v1/prompt`, auth), "bare node:http", get(bare.url, {})),
        await overMcp("prompts/list", {}, `"name":"${name}"`),
        await overMcp("prompts/get", { name }, texts[name]),
      ];
    } finally {
      sdk.stop();
      bare.process.kill();
    }
  });
}

export async function skills(): Promise<Row[]> {
  return [...(await withSkills(3)), ...(await withSkills(30))];
}
