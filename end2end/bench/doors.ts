// One call at a time through each door that an agent can use, beside the same job done by a peer.
import { BINARY, type Gateway, run } from "../support/gateway.ts";
import { MCP_HEADERS, mcpCall, type Peer } from "./load.ts";
import { percentile, type Row, time } from "./report.ts";

/** Gives the whole answer. */
export type Door = (tool: string, args: string) => Promise<string>;

type Server = Pick<Peer, "url" | "headers">;

let lastId = 1e12;

export async function post({ url, headers }: Server, body: string): Promise<string> {
  return (await fetch(url, { method: "POST", headers: { ...headers, "Content-Type": "application/json" }, body })).text();
}

export function mcpDoor(server: Server): Door {
  return (tool, args) => post(server, mcpCall(tool, {}).replace("@ID@", String(++lastId)).replace("{}", () => args));
}

export function doors(gateway: Gateway, key: string): Record<"MCP" | "REST" | "CLI", Door> {
  const auth = { Authorization: `Bearer ${key}` };
  return {
    MCP: mcpDoor({ url: `${gateway.url}/v1/mcp`, headers: { ...auth, ...MCP_HEADERS } }),
    REST: (tool, args) => post({ url: `${gateway.url}/v1/tools/${tool}`, headers: auth }, args),
    CLI: async (tool, args) => {
      const env = { AIHUMMER_URL: gateway.url, AIHUMMER_AGENT_KEY: key };
      const running = run(BINARY, ["call", tool, "-"], { env, maxBuffer: 1 << 28 });
      running.child.stdin?.end(args);
      return (await running).stdout;
    },
  };
}

export interface Case {
  what: string;
  tool: string;
  /** `@ID@` becomes a number that no other call has. */
  args: object;
  /** Every answer must hold this. */
  expect: string;
  runs?: number;
  /** Where the peer's call differs from ours. */
  theirs?: Partial<Pick<Case, "tool" | "args" | "expect">>;
}

/** Gives a peer's name, and its median milliseconds for the case. */
export type Rival = (test: Case) => Promise<[name: string, milliseconds: number]>;

const WARM_UP = { calls: 200, milliseconds: 300 };

/** In milliseconds, after one run to warm up. */
export async function median(runs: number, work: () => Promise<unknown>): Promise<number> {
  return percentile((await time(runs + 1, work)).slice(1), 50);
}

async function ask(name: string, door: Door, { tool, expect }: Case, json: string): Promise<void> {
  const answer = await door(tool, json.replaceAll("@ID@", String(++lastId)));
  const failed = answer.includes('"isError":true') || (["REST", "CLI"].includes(name) && !/"status": ?"done"/.test(answer));
  if (failed || !answer.includes(expect)) throw new Error(`${tool} answered (${name}): ${answer.slice(0, 500)}`);
}

function measure(name: string, door: Door, test: Case): Promise<number> {
  const json = JSON.stringify(test.args);
  return median(test.runs ?? 20, () => ask(name, door, test, json));
}

export function rival(name: string, door: Door): Rival {
  return async (ours) => {
    const test = { ...ours, ...ours.theirs };
    // A peer on Node.js is slow until its code has been compiled.
    const until = performance.now() + WARM_UP.milliseconds;
    for (let calls = 0; calls < WARM_UP.calls && performance.now() < until; calls++) await ask(name, door, test, JSON.stringify(test.args));
    return [name, await measure(name, door, test)];
  };
}

/** The ratio is of our time over MCP. The CLI's time includes starting it. */
export async function throughEveryDoor(gateway: Gateway, key: string, peer: Rival, cases: Case[]): Promise<Row[]> {
  const rows: Row[] = [];
  for (const test of cases) {
    const [peerName, theirs] = await peer(test);
    const ours: Record<string, number> = {};
    for (const [name, door] of Object.entries(doors(gateway, key))) ours[name] = await measure(name, door, test);
    rows.push({
      what: `\`${test.tool}\`, ${test.what}, one at a time, p50`,
      ours: Object.entries(ours).map(([name, milliseconds]) => `${name} ${milliseconds.toFixed(1)} ms`).join("; "),
      peer: `${peerName}: ${theirs.toFixed(1)} ms`,
      ratio: theirs / ours.MCP,
    });
  }
  return rows;
}
