// The official conformance suite, through the gateway to a server on the official Python SDK.
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer, request, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";

import { expect } from "@playwright/test";

import { PYTHON_BIN, ROOT, run } from "../../support/gateway.ts";
import { startServer } from "../../support/server.ts";
import { test } from "./gateway.ts";

const NODE = join(ROOT, "target/programs/bin/node");
const SUITE = join(ROOT, "end2end/node_modules/@modelcontextprotocol/conformance/dist/index.js");

const NO_RESOURCES = "The gateway offers tools and prompts, and declares no resources.";
const NO_QUESTIONS = "The gateway never asks its client for sampling, elicitation or roots.";
const NO_LOGGING = "The gateway declares no logging.";
const NO_SESSIONS = "The gateway issues no session, so that any replica can answer.";
const SKILLS = "Prompts are skills: one text each, with no arguments, and no underscore in the name.";

/** Scenarios, or `scenario:check`, that do not apply, with the reason. A final `*` stands for any ending. */
const IN_BOTH = {
  "completion-complete": "The gateway declares no completions, as its prompts take no arguments.",
  "resources-*": NO_RESOURCES,
  "prompts-get-*": SKILLS,
};
const NOT_APPLICABLE: Record<string, Record<string, string>> = {
  "2025-11-25": {
    ...IN_BOTH,
    "logging-set-level": NO_LOGGING,
    "tools-call-with-logging": NO_LOGGING,
    "tools-call-sampling": NO_QUESTIONS,
    "tools-call-elicitation": NO_QUESTIONS,
    "elicitation-*": NO_QUESTIONS,
    "server-session-lifecycle": NO_SESSIONS,
    "server-sse-multiple-streams": NO_SESSIONS,
    "server-sse-polling": NO_SESSIONS,
    "json-schema-2020-12:sep-2106-*": "The suite skips these before 2026-07-28.",
  },
  "2026-07-28": {
    ...IN_BOTH,
    "sep-2164-resource-not-found": NO_RESOURCES,
    "caching:sep-2549-resources-*": NO_RESOURCES,
    "input-required-result-*": NO_QUESTIONS,
    "server-stateless:sep-2575-server-rejects-undeclared-capability": NO_QUESTIONS,
    "server-stateless:sep-2575-missing-capability-http-400": NO_QUESTIONS,
    "server-stateless:sep-2575-server-sends-*":
      "They give a tool a moment to change a list, which here takes an admin or an upstream server. typescript.spec.ts covers both notices.",
    "tasks-*": "The gateway does not declare the tasks extension: a long call is collected with call_result.",
    "http-custom-header-server-validation": "No tool of the gateway asks its client for Mcp-Param headers.",
  },
};

interface Check {
  id: string;
  status: string;
  errorMessage?: string;
  details?: { result?: { isError?: boolean } };
}

/** The suite has no option for a key. Everything else passes as it is, Host and Origin too. */
async function keyAdder(url: string, key: string): Promise<Server> {
  const proxy = createServer((incoming, outgoing) => {
    const options = { method: incoming.method, headers: { ...incoming.headers, authorization: `Bearer ${key}` } };
    const forwarded = request(`${url}/v1/mcp`, options, (answer) => {
      outgoing.writeHead(answer.statusCode ?? 502, answer.headers).flushHeaders();
      answer.pipe(outgoing);
    });
    incoming.pipe(forwarded).on("error", () => outgoing.destroy());
    outgoing.on("close", () => forwarded.destroy());
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  return proxy;
}

function readChecks(folder: string): Map<string, Check[]> {
  const entries = readdirSync(folder).map((name): [string, Check[]] => {
    const checks = JSON.parse(readFileSync(join(folder, name, "checks.json"), "utf8")) as Check[];
    return [name.replace(/^server-|-\d{4}-\d\d-\d\dT.*$/g, ""), checks];
  });
  return new Map(entries);
}

const covers = (pattern: string, name: string) => (pattern.endsWith("*") ? name.startsWith(pattern.slice(0, -1)) : name === pattern);

for (const [version, reasons] of Object.entries(NOT_APPLICABLE)) {
  test(`MCP ${version} passes every conformance scenario that applies`, async ({ gateway, key }) => {
    const upstream = await startServer(join(PYTHON_BIN, "python"), [join(import.meta.dirname, "conformance_server.py")]);
    const proxy = await keyAdder(gateway.url, key);
    const output = join(gateway.scratch, "conformance");
    try {
      await gateway.cli(["sources", "add-mcp", "test", upstream.url]);
      await gateway.cli(["sources", "add-mcp", "json", upstream.url, "--only", "*2020*"]);
      await gateway.cli(["skills", "attach", "answer-from-the-docs", "assistant"]);
      const url = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}/v1/mcp`;
      // It exits with 1 for the scenarios that do not apply, so its files are judged instead.
      await run(NODE, [SUITE, "server", "--url", url, "--requirements", version, "-o", output], { maxBuffer: 1 << 26 }).catch(() => undefined);
    } finally {
      proxy.close().closeAllConnections();
      upstream.process.kill("SIGKILL");
    }

    const scenarios = readChecks(output);
    const applying = [...scenarios].filter(([scenario]) => !Object.keys(reasons).some((pattern) => covers(pattern, scenario)));
    const excused = (scenario: string, check: Check) => Object.keys(reasons).some((pattern) => covers(pattern, `${scenario}:${check.id}`));
    for (const [scenario, checks] of applying) {
      const faults = checks.filter((check) => !["SUCCESS", "INFO"].includes(check.status) && !excused(scenario, check));
      expect.soft(faults.map((check) => `${check.id}: ${check.status} ${check.errorMessage ?? ""}`), scenario).toEqual([]);
      expect.soft(checks.map((check) => check.status), scenario).toContain("SUCCESS");
    }
    // The suite would take an error's text for the tool's.
    const simple = scenarios.get("tools-call-simple-text")?.find((check) => check.details?.result);
    expect(simple?.details?.result).toMatchObject({ content: [{ text: "This is a simple text response for testing." }] });

    const names = [...scenarios].flatMap(([scenario, checks]) => [scenario, ...checks.map((check) => `${scenario}:${check.id}`)]);
    expect(Object.keys(reasons).filter((pattern) => !names.some((name) => covers(pattern, name))), "reasons for nothing").toEqual([]);
    console.log(`MCP ${version}: ${applying.length} of ${scenarios.size} scenarios apply: ${applying.map(([name]) => name).join(", ")}`);
  });
}
