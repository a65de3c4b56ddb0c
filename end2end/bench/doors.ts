// One call at a time through each door that an agent can use.
import { BINARY, type Gateway, run } from "../support/gateway.ts";
import { MCP_HEADERS, mcpCall } from "./load.ts";
import { percentile, type Row, time } from "./report.ts";

/** Gives the whole answer. */
export type Door = (tool: string, args: string) => Promise<string>;

export function doors(gateway: Gateway, key: string): Record<"MCP" | "REST" | "CLI", Door> {
  const post = async (path: string, body: string, extra: Record<string, string> = {}): Promise<string> => {
    const headers = { Authorization: `Bearer ${key}`, "Content-Type": "application/json", ...extra };
    return (await fetch(gateway.url + path, { method: "POST", headers, body })).text();
  };
  return {
    MCP: (tool, args) => post("/v1/mcp", mcpCall(tool, {}).replace("@ID@", "1").replace("{}", () => args), MCP_HEADERS),
    REST: (tool, args) => post(`/v1/tools/${tool}`, args),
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
}

let lastId = 1e12;

/** The CLI's time includes starting it. */
export async function throughEveryDoor(gateway: Gateway, key: string, cases: Case[]): Promise<Row[]> {
  const rows: Row[] = [];
  for (const { what, tool, args, expect, runs = 20 } of cases) {
    const [json, medians] = [JSON.stringify(args), [] as string[]];
    for (const [name, door] of Object.entries(doors(gateway, key))) {
      const samples = await time(runs, async () => {
        const answer = await door(tool, json.replaceAll("@ID@", String(++lastId)));
        const failed = answer.includes('"isError":true') || (name !== "MCP" && !/"status": ?"done"/.test(answer));
        if (failed || !answer.includes(expect)) throw new Error(`${tool} answered over ${name}: ${answer.slice(0, 500)}`);
      });
      medians.push(`${name} ${percentile(samples, 50).toFixed(1)} ms`);
    }
    rows.push({ what: `\`${tool}\`, ${what}, one at a time, p50`, ours: medians.join("; ") });
  }
  return rows;
}
