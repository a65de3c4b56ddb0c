// Listing a large catalog, and what it costs the server's start and a change of settings.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { type IncomingMessage, request } from "node:http";
import { join } from "node:path";

import { Gateway } from "../support/gateway.ts";
import { openApiDocument } from "../support/many-operations.ts";
import { MCP_HEADERS, startPeer } from "./load.ts";
import { type Row, percentile, time } from "./report.ts";

const MANY = 2000;
const TARGET_LIST_MS = 10;
const TARGET_START_MS = 300;
const LIST = '{"jsonrpc":"2.0","id":1,"method":"tools/list"}';

/** The median time until the last byte. Only the first answer is parsed, as that would be the client's time. */
async function listing(count: number, url: string, headers: Record<string, string>, body?: string): Promise<number> {
  const get = async (): Promise<Buffer[]> => {
    const sent = request(url, { method: body ? "POST" : "GET", headers: { ...headers, "Content-Type": "application/json" } }).end(body);
    const [response] = (await once(sent, "response")) as [IncomingMessage];
    const chunks: Buffer[] = [];
    await once(response.on("data", (chunk: Buffer) => chunks.push(chunk)), "end");
    return chunks;
  };
  const first = Buffer.concat(await get());
  const answer = JSON.parse(first.toString()) as { tools?: unknown[]; result?: { tools: unknown[] } };
  if (((answer.result ?? answer).tools?.length ?? 0) < count) throw new Error(`${url} lists fewer than ${count} tools`);
  const samples = await time(60, async () => {
    if ((await get()).reduce((size, chunk) => size + chunk.length, 0) !== first.length) throw new Error(`${url} changed its answer`);
  });
  return percentile(samples, 50);
}

const ms = (value: number): string => `${value.toFixed(1)} ms`;

async function withTools(count: number): Promise<Row[]> {
  const [gateway, peer] = [await Gateway.start(), await startPeer("catalog.ts", [String(count)])];
  try {
    const starts = async () => percentile(await time(5, () => gateway.restart()), 50);
    const changes = async () => percentile(await time(5, (n) => gateway.set("AIHUMMER_APPROVAL_WAIT", `${n + 1}s`)), 50);
    const bare = count === MANY ? { start: await starts(), change: await changes() } : undefined;

    const document = join(gateway.scratch, "big.json");
    writeFileSync(document, openApiDocument(count));
    await gateway.cli(["sources", "add-openapi", "big", document, "--base-url", peer.url]);
    const auth = { Authorization: `Bearer ${await gateway.createAgent("bench", "big_*")}` };
    await gateway.cli(["agents", "update", "bench", "--listing", "full"]);
    const theirs = await listing(count, peer.url, peer.headers, LIST);
    const mcp = await listing(count, `${gateway.url}/v1/mcp`, { ...auth, ...MCP_HEADERS }, LIST);
    const rest = await listing(count, `${gateway.url}/v1/tools`, auth);
    const list: Row = {
      what: `Listing ${count} tools, p50`,
      ours: `MCP ${ms(mcp)}; REST ${ms(rest)}`,
      peer: `TypeScript SDK: ${ms(theirs)}`,
      ratio: theirs / mcp,
    };
    if (!bare) return [list];
    const [start, change] = [await starts(), await changes()];
    return [
      { ...list, target: `under ${TARGET_LIST_MS} ms`, met: Math.max(mcp, rest) < TARGET_LIST_MS },
      { what: `Start with ${count} tools`, ours: ms(start), peer: `with none imported: ${ms(bare.start)}`, target: `under ${TARGET_START_MS} ms`, met: start < TARGET_START_MS },
      { what: `\`settings set\` with ${count} tools`, ours: ms(change), peer: `with none imported: ${ms(bare.change)}` },
    ];
  } finally {
    peer.stop();
    await gateway.stop();
  }
}

export async function catalog(): Promise<Row[]> {
  return [...(await withTools(20)), ...(await withTools(MANY))];
}
