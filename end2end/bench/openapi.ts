// Importing OpenAPI documents, and tool_search over GitHub's API beside MiniSearch.
// The requests in requests/ are model-labelled. The ranking was tuned on one set, and never on the other.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { Gateway, ROOT, run } from "../support/gateway.ts";
import { mcpDoor, rival, throughEveryDoor } from "./doors.ts";
import { describe, load, MCP_HEADERS, mcpCall, startPeer, type Target } from "./load.ts";
import { percentile, type Row, time } from "./report.ts";
import { readLines } from "./search.ts";

const MODULES = join(ROOT, "end2end/node_modules");
const GITHUB = join(MODULES, "@octokit/openapi/generated/api.github.com.json");
const PETSTORE = join(MODULES, "@readme/oas-examples/3.0/json/petstore.json");
const TARGET_IMPORT = 2000;
const TARGET_TOP_FIVE = 0.9;
const [CONNECTIONS, SECONDS] = [8, 2];

type Server = Pick<Target, "url" | "headers">;

interface Request {
  query: string;
  /** Operation ids. Any of them is right. */
  operations: string[];
}

const requestsOf = (set: string) => readLines<Request>(import.meta.dirname, `requests/github-${set}.jsonl`);

/** No operation is called, so the gateway's own address serves as the base URL. */
const add = (gateway: Gateway, name: string, file: string, ...flags: string[]) =>
  gateway.cli(["sources", "add-openapi", name, file, "--base-url", gateway.url, ...flags]);

async function importing(gateway: Gateway, name: string, file: string, target?: number): Promise<Row> {
  const parse = ["-e", "JSON.parse(fs.readFileSync(process.argv[1], 'utf8'))", file];
  const floor = percentile(await time(3, () => run(process.execPath, parse)), 50);
  const [took] = await time(1, () => add(gateway, name, file));
  return {
    what: `\`sources add-openapi\`, ${name}, until its tools can be called`,
    ours: `${took.toFixed(0)} ms`,
    peer: `Node.js, only to start and parse the file: ${floor.toFixed(0)} ms`,
    ratio: floor / took,
    ...(target && { target: `${target} ms`, met: took < target }),
  };
}

/** Each operation id's tool. */
async function toolNames(gateway: Gateway): Promise<Map<string, string>> {
  const { paths } = JSON.parse(readFileSync(GITHUB, "utf8")) as { paths: Record<string, Record<string, { operationId: string }>> };
  const preview = JSON.parse(await add(gateway, "github", GITHUB, "--preview", "--json")) as { operations: { id: string; name: string }[] };
  return new Map(
    preview.operations.map(({ id, name }) => {
      const [method, path] = id.split(" ");
      return [paths[path][method.toLowerCase()].operationId, name];
    }),
  );
}

let lastId = 0;

async function search({ url, headers }: Server, query: string): Promise<string[]> {
  const body = mcpCall("tool_search", { query }).replace("@ID@", String(++lastId));
  const response = await fetch(url, { method: "POST", headers: { ...headers, "Content-Type": "application/json" }, body });
  const answer = (await response.json()) as { result: { structuredContent: { hits: { name: string }[] } } };
  return answer.result.structuredContent.hits.map((hit) => hit.name);
}

async function topFive(server: Server, requests: Request[], names: Map<string, string>): Promise<number> {
  let found = 0;
  for (const { query, operations } of requests) {
    const hits = await search(server, query);
    found += Number(operations.some((operation) => hits.includes(names.get(operation) ?? "")));
  }
  return found;
}

async function searching(gateway: Gateway, names: Map<string, string>): Promise<Row[]> {
  const key = await gateway.createAgent("bench");
  const auth = { Authorization: `Bearer ${key}` };
  const ours = { url: `${gateway.url}/v1/mcp`, headers: { ...auth, ...MCP_HEADERS } };
  const [first] = await time(1, () => search(ours, "create an issue"));
  const rows: Row[] = [{ what: `The first \`tool_search\`, which indexes ${names.size} tools`, ours: `${first.toFixed(0)} ms` }];

  await gateway.cli(["agents", "update", "bench", "--listing", "full"]);
  const listed = (await (await fetch(`${gateway.url}/v1/tools`, { headers: auth })).json()) as { tools: object[] };
  const file = join(gateway.scratch, "tools.json");
  writeFileSync(file, JSON.stringify(listed.tools));
  const peer = await startPeer("tool_search.ts", [file]);
  try {
    for (const set of ["held-out", "tuning"]) {
      const requests = requestsOf(set);
      const [found, theirs] = [await topFive(ours, requests, names), await topFive(peer, requests, names)];
      rows.push({
        what: `Right operation in the top five, ${set} requests`,
        ours: `${found} of ${requests.length}`,
        peer: `MiniSearch: ${theirs}`,
        ratio: found / theirs,
        target: "nine in ten",
        met: found >= TARGET_TOP_FIVE * requests.length,
      });
    }
    const queries = requestsOf("held-out").map(({ query }) => ({ query }));
    const measure = (server: Server, bodies: string[]) => load({ ...server, bodies, expect: '"hits":[' }, CONNECTIONS, SECONDS);
    const calls = queries.map((args) => mcpCall("tool_search", args));
    const [mcp, theirs] = [await measure(ours, calls), await measure(peer, calls)];
    const rest = await measure({ url: `${gateway.url}/v1/tools/tool_search`, headers: auth }, queries.map((args) => JSON.stringify(args)));
    const speed = { ours: `MCP ${describe(mcp)}; REST ${describe(rest)}`, peer: `MiniSearch: ${describe(theirs)}` };
    const [usual, expect] = ["create an issue comment", names.get("issues/create-comment") ?? "no such operation"];
    const long = `${usual} in a repository of my organization, with a body in Markdown that thanks the author of the issue, says that the
      fault has been fixed in the latest release, and asks them to comment again if they still see it after the upgrade`;
    const alone = await throughEveryDoor(gateway, key, rival("MiniSearch", mcpDoor(peer)), [
      { what: "4 words, 5 hits", tool: "tool_search", args: { query: usual }, expect },
      { what: "47 words, 20 hits", tool: "tool_search", args: { query: long, limit: 20 }, expect, theirs: { expect: "github_issues_" } },
    ]);
    return [...rows, { what: "`tool_search`", ...speed, ratio: mcp.perSecond / theirs.perSecond }, ...alone];
  } finally {
    peer.stop();
  }
}

export async function openapi(): Promise<Row[]> {
  const gateway = await Gateway.start();
  try {
    const small = await importing(gateway, "petstore", PETSTORE);
    await gateway.cli(["sources", "remove", "petstore"]);
    const names = await toolNames(gateway);
    return [small, await importing(gateway, "github", GITHUB, TARGET_IMPORT), ...(await searching(gateway, names))];
  } finally {
    await gateway.stop();
  }
}
