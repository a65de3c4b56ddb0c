// The admin UI: how soon an open inbox and a waiting agent learn of each other, pages on a full database,
// and the size of the wasm.
import { get } from "node:http";

import { type BrowserContext, chromium } from "@playwright/test";

import { chromiumPath } from "../support/chromium.ts";
import { Gateway } from "../support/gateway.ts";
import { Agent } from "../tests/ui/support/agent.ts";
import { percentile, type Row, time } from "./report.ts";

const PASSWORD = "a password for the benchmark";
const ROUNDS = 100;
const AGENTS = 20;
const PENDING = 1_000;
const RECORDED = 1_000_000;

/** Spread over 20 days. One call in 50 was gated, one in 97 failed. */
const SEED = `
  WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < ${RECORDED}),
  timed(i, at, gated) AS (SELECT i, strftime('%s') * 1000 - (${RECORDED} - i) * 1728, i % 50 = 1 FROM n)
  INSERT INTO calls (id, at, caller_id, agent, tool, status, size, duration_micros, arguments_preview, result_preview,
                     expires_at, decided_at, decided_by, sentence)
  SELECT printf('%012x%020x', at, i), at, 'seed', 'agent-' || (i / 7 % ${AGENTS}),
         CASE i % 3 WHEN 0 THEN 'docs_search' WHEN 1 THEN 'filesystem_read' ELSE 'web_fetch' END,
         iif(i % 97, 'done', 'failed'), 300, 200 + i % 5000, '{"path":"notes-' || i || '.txt"}',
         '{"text":"' || hex(zeroblob(100)) || '"}',
         iif(gated, at, NULL), iif(gated, at, NULL), iif(gated, 'ada', NULL), iif(gated, 'Read notes.txt', NULL)
  FROM timed`;

function within(what: string, samples: number[], limit: number): Row {
  const [p50, p95] = [percentile(samples, 50), percentile(samples, 95)];
  return { what, ours: `p50 ${p50.toFixed(1)} ms, p95 ${p95.toFixed(1)} ms`, target: `p95 under ${limit} ms`, met: p95 < limit };
}

/** Both clocks are this machine's, in whole milliseconds. */
async function roundTrips(context: BrowserContext, agent: Agent): Promise<Row[]> {
  const page = await context.newPage();
  await Promise.all([page.waitForResponse("**/admin/events"), page.goto("/admin/approvals")]);
  const [toInbox, toAgent]: number[][] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    const watch = await page.evaluateHandle(() => ({
      shown: new Promise<number>((shown) => {
        new MutationObserver((_, observer) => {
          if (!document.querySelector("[data-call]")) return;
          observer.disconnect();
          shown(Date.now());
        }).observe(document.body, { childList: true, subtree: true });
      }),
    }));
    const asked = Date.now();
    const answer = agent.call("filesystem_read", { path: `${round}.txt` }, 30).then(({ status }) => ({ status, at: Date.now() }));
    toInbox.push((await watch.evaluate(({ shown }) => shown)) - asked);

    await page.keyboard.press("j");
    const approved = await page.locator("[data-key=a]").evaluate((button: HTMLElement) => {
      const now = Date.now();
      button.click();
      return now;
    });
    const { status, at } = await answer;
    if (status !== "done") throw new Error(`An approved call ended as ${status}.`);
    toAgent.push(at - approved);
    await page.locator("[data-call]").waitFor({ state: "detached" });
  }
  await page.close();
  return [
    within("From an agent's request to its row in an open inbox", toInbox, 100),
    within("From the click on Approve to the waiting agent's answer", toAgent, 50),
  ];
}

async function fullPages(gateway: Gateway, cookie: string): Promise<Row[]> {
  let pending = "";
  for (let number = 0; number < AGENTS; number++) {
    const agent = await Agent.create(gateway, `agent-${number}`);
    for (let call = 0; call < PENDING / AGENTS; call++) pending = await agent.ask(`${call}.txt`);
  }
  await gateway.cli(["skills", "add", "Report", "--text", "Be brief."]);
  await gateway.kill("SIGTERM");
  await gateway.sqlite(SEED);
  await gateway.restart();

  const paths = [
    ...["start", "tools", "tools/filesystem_read", "agents", "agents/agent-0", "skills", "skills/report", "people"],
    ...["docs", "docs?q=approvals", "knowledge", "memory", "sources", "settings", "account", "approvals", "approvals?view=history"],
    ...["activity", "activity?agent=agent-3&tool=web_fetch&status=failed", "activity?agent=agent-3&status=denied"],
    `approvals/${pending}`,
  ];
  const rows: Row[] = [];
  for (const path of paths) {
    const samples = await time(ROUNDS, async () => {
      const response = await fetch(`${gateway.url}/admin/${path}`, { headers: { cookie }, redirect: "manual" });
      if (response.status !== 200 || !(await response.text()).includes(`<title>(${PENDING})`)) throw new Error(`${path} was not served.`);
    });
    rows.push(within(`\`/admin/${path.replace(pending, "{id}")}\`, 1,000 calls pending and 1,000,000 recorded`, samples, 50));
  }
  const kept = Number(await gateway.sqlite("SELECT COUNT(*) FROM calls WHERE caller_id = 'seed'"));
  if (kept !== RECORDED) throw new Error(`Only ${kept} records were there.`);
  return rows;
}

/** What comes over the wire. A debug build serves it uncompressed. */
function wasmSize(gateway: Gateway, coding: string): Promise<number> {
  return new Promise((measured, failed) => {
    get(`${gateway.url}/admin/assets/aihummer_bg.wasm`, { headers: { "accept-encoding": coding } }, (response) => {
      if (response.statusCode !== 200) failed(new Error("The wasm was not served."));
      measured(Number(response.resume().headers["content-length"]) / 1000);
    }).on("error", failed);
  });
}

export async function pages(): Promise<Row[]> {
  const gateway = await Gateway.start({ env: { AIHUMMER_APPROVAL_TOOLS: "filesystem_read", AIHUMMER_AUDIT_MAX_MB: "100000" } });
  const browser = await chromium.launch({ executablePath: chromiumPath() });
  try {
    await gateway.createUser("ada", "admin", PASSWORD);
    for (let round = 0; round < ROUNDS; round++) gateway.writeFile(`${round}.txt`, "A note");
    const context = await browser.newContext({ baseURL: gateway.url });
    await context.request.post("/admin/api/visitor/log_in", { form: { name: "ada", password: PASSWORD, next: "" } });
    const [{ name, value }] = await context.cookies();
    const [brotli, gzip] = [await wasmSize(gateway, "br"), await wasmSize(gateway, "gzip")];
    return [
      ...(await roundTrips(context, await Agent.create(gateway, "bench"))),
      ...(await fullPages(gateway, `${name}=${value}`)),
      { what: "The wasm, Brotli", ours: `${brotli.toFixed(0)} KB`, target: "under 600 KB", met: brotli < 600 },
      { what: "The wasm, gzip (a browser takes no Brotli by plain HTTP from another machine)", ours: `${gzip.toFixed(0)} KB` },
    ];
  } finally {
    await browser.close();
    await gateway.stop();
  }
}
