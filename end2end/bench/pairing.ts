// Issuing, redeeming and checking. An agent can hold only so many unused codes, so those calls go one at a time.
import { join } from "node:path";

import { Gateway } from "../support/gateway.ts";
import { doors, mcpDoor, post, rival, throughEveryDoor } from "./doors.ts";
import { describe, load, startPeer } from "./load.ts";
import { percentile, type Row, time } from "./report.ts";

const TOOL = "generate_pairing_code";
const [BATCH, BATCHES] = [100, 5];
const args = { label: "Anna" };

function field(answer: string, name: string): string {
  const value = new RegExp(`"${name}":"([^"]+)"`).exec(answer)?.[1];
  if (!value) throw new Error(`No ${name} in: ${answer}`);
  return value;
}

export async function pairing(): Promise<Row[]> {
  const gateway = await Gateway.start();
  const peer = await startPeer("pairing.ts", [join(gateway.scratch, "codes")]);
  const sdk = mcpDoor(peer);
  try {
    const key = await gateway.createAgent("bench");
    const [ours, theirs, redeemed, rows] = [[] as number[], [] as number[], [] as number[], [] as Row[]];
    for (let batch = 1; batch <= BATCHES; batch++) {
      const [codes, tokens] = [[] as string[], [] as string[]];
      theirs.push(...(await time(BATCH, async () => field(await sdk(TOOL, JSON.stringify(args)), "code"))));
      ours.push(...(await time(BATCH, async () => codes.push(field(await doors(gateway, key).MCP(TOOL, JSON.stringify(args)), "code")))));
      const redeem = (code: string) => post({ url: `${gateway.url}/v1/pairing/redeem`, headers: {} }, JSON.stringify({ code }));
      redeemed.push(...(await time(BATCH, async (index) => tokens.push(field(await redeem(codes[index]), "device_token")))));
      if (batch === 1 || batch === BATCHES) {
        const bodies = tokens.map((device_token) => JSON.stringify({ device_token }));
        const checks = await load({ url: `${gateway.url}/v1/pairing/device/validate`, headers: {}, bodies, expect: '"valid":true' }, 8, 2);
        rows.push({ what: `Checking a token among ${batch * BATCH} devices, 8 connections`, ours: describe(checks) });
      }
    }
    const alone = [10, 100].map((length) => {
      const test = { what: `a label of ${length} characters`, tool: TOOL, args: { label: "A".repeat(length) }, runs: 15 };
      return { ...test, expect: "redeem_url", theirs: { expect: '"code":"' } };
    });
    const [our, their] = [percentile(ours, 50), percentile(theirs, 50)];
    return [
      { what: `\`${TOOL}\`, on disk before it answers, p50`, ours: `MCP ${our.toFixed(2)} ms`, peer: `TypeScript SDK, to a synced file: ${their.toFixed(2)} ms`, ratio: their / our },
      ...(await throughEveryDoor(gateway, key, rival("TypeScript SDK, to a synced file", sdk), alone)),
      { what: "Redeeming a code, p50", ours: `${percentile(redeemed, 50).toFixed(2)} ms` },
      ...rows,
    ];
  } finally {
    peer.stop();
    await gateway.stop();
  }
}
