// One call at a time through each of our doors, beside the same call to a peer over MCP.
import type { Gateway } from "../support/gateway.ts";
import { type Case, type Door, doors } from "./doors.ts";
import { mcpCall, type Peer } from "./load.ts";
import { percentile, type Row, time } from "./report.ts";

let lastId = 2e12;

/** In milliseconds, after one run to warm up. */
export async function median(runs: number, work: () => Promise<unknown>): Promise<number> {
  return percentile((await time(runs + 1, work)).slice(1), 50);
}

/** The ratio is of the two times over MCP. */
export async function besidePeer(gateway: Gateway, key: string, peerName: string, peer: Peer, test: Case): Promise<Row> {
  const { what, tool, args, expect, runs = 20 } = test;
  const json = JSON.stringify(args);
  const measure = (door: Door): Promise<number> =>
    median(runs, async () => {
      const answer = await door(tool, json.replaceAll("@ID@", String(++lastId)));
      if (answer.includes('"isError":true') || !answer.includes(expect)) throw new Error(`${tool} answered: ${answer.slice(0, 500)}`);
    });
  const theirs = await measure(async (name, given) => {
    const body = mcpCall(name, {}).replace("@ID@", String(++lastId)).replace("{}", () => given);
    return (await fetch(peer.url, { method: "POST", headers: { ...peer.headers, "Content-Type": "application/json" }, body })).text();
  });
  const ours = new Map<string, number>();
  for (const [name, door] of Object.entries(doors(gateway, key))) ours.set(name, await measure(door));
  return {
    what: `\`${tool}\`, ${what}, one at a time, p50`,
    ours: [...ours].map(([name, milliseconds]) => `${name} ${milliseconds.toFixed(1)} ms`).join("; "),
    peer: `${peerName}: ${theirs.toFixed(1)} ms`,
    ratio: theirs / (ours.get("MCP") ?? NaN),
  };
}
