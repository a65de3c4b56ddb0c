// The browser tools through each door, beside the same steps in Playwright with no gateway in between.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

import { chromium, type Page } from "@playwright/test";

import { chromiumPath } from "../support/chromium.ts";
import { Gateway } from "../support/gateway.ts";
import { doors } from "./doors.ts";
import { percentile, type Row, time } from "./report.ts";

const FORM = `<!doctype html><title>Order</title><h1>Order</h1>
<label>Name <input></label> <output>Saved 0</output>
<button onclick="document.querySelector('output').value = 'Saved ' + (window.saves = (window.saves ?? 0) + 1)">Save</button>`;
const ROWS = Array.from({ length: 1000 }, (_, n) => `<tr><td>${n}<td><a href="/items/${n}">Item ${n}</a><td>In stock`);
const PAGES: Record<string, { html: string; runs: number }> = {
  "small page": { html: FORM, runs: 30 },
  "page of 5,000 elements": { html: `${FORM}<table>${ROWS.join("")}</table>`, runs: 7 },
};

const STEPS = ["open and read", "read again", "type", "click and read", "screenshot"] as const;
/** Those that read give what they read. */
type Driver = Record<(typeof STEPS)[number], (run: number) => Promise<unknown>>;
type Call = (tool: string, args: object) => Promise<{ text?: string; file?: { url: string } }>;

function callsOf(gateway: Gateway, key: string): [string, Call][] {
  type Result = Awaited<ReturnType<Call>>;
  return Object.entries(doors(gateway, key)).map(([name, door]) => [
    name,
    async (tool, args) => {
      const answer = await door(tool, JSON.stringify(args));
      const { result } = JSON.parse(answer) as { result?: Result & { structuredContent?: Result } };
      const fields = name === "MCP" ? result?.structuredContent : result;
      if (!fields) throw new Error(`The call failed: ${answer}`);
      // MCP carries the picture itself, so the others fetch it too.
      if (name !== "MCP" && fields.file) await (await fetch(fields.file.url)).arrayBuffer();
      return fields;
    },
  ]);
}

function throughGateway(call: Call, url: string): Driver {
  let snapshot = "";
  const read = async (args: object): Promise<string> => (snapshot = (await call("browser", args)).text ?? "");
  const ref = (name: string): string | undefined => new RegExp(`"${name}" \\[(\\w+)`).exec(snapshot)?.[1];
  return {
    "open and read": (run) => read({ action: "navigate", url: `${url}?${run}` }),
    "read again": () => read({ action: "snapshot" }),
    type: (run) => call("browser", { action: "type", ref: ref("Name"), text: `Ann ${run}` }),
    "click and read": () => read({ action: "click", ref: ref("Save") }),
    screenshot: () => call("computer", { action: "screenshot" }),
  };
}

function direct(page: Page, url: string): Driver {
  const read = (): Promise<string> => page.locator("body").ariaSnapshot();
  return {
    "open and read": (run) => page.goto(`${url}?${run}`).then(read),
    "read again": read,
    type: (run) => page.locator("input").fill(`Ann ${run}`),
    "click and read": () => page.locator("button").click().then(read),
    screenshot: () => page.screenshot({ type: "jpeg", quality: 80 }),
  };
}

/** The median of each step, once the page shows that every one of them was done. */
async function measure(driver: Driver, runs: number): Promise<number[]> {
  await driver["open and read"](-1);
  const medians: number[] = [];
  for (const step of STEPS) medians.push(percentile(await time(runs, driver[step]), 50));
  const end = String(await driver["read again"](0));
  if (!end.includes(`Ann ${runs - 1}`) || !end.includes(`Saved ${runs}`)) throw new Error(`Steps were lost:\n${end}`);
  return medians;
}

function row(what: string, ours: number, theirs: number): Row {
  return { what, ours: `${ours.toFixed(1)} ms`, peer: `Playwright: ${theirs.toFixed(1)} ms`, ratio: theirs / ours };
}

const BY_HAND = { runs: 5, text: "Ann Smith." };
const HAND_STEPS = ["`computer` click and screenshot", "`computer` typing of 10 characters and screenshot"];

interface Point {
  x: number;
  y: number;
}

/** Each gives a screenshot, as `computer` always does. */
interface Hand {
  click: (at: Point) => Promise<unknown>;
  type: (text: string) => Promise<unknown>;
}

async function centre(page: Page, selector: string): Promise<Point> {
  const box = await page.locator(selector).boundingBox();
  if (!box) throw new Error(`The page shows no ${selector}.`);
  return { x: box.x + box.width / 2, y: box.y + box.height / 2 };
}

async function measureHand(driver: Driver, hand: Hand, [button, field]: Point[]): Promise<number[]> {
  const { runs, text } = BY_HAND;
  await driver["open and read"](-1);
  const clicks = await time(runs, () => hand.click(button));
  await hand.click(field);
  const typings = await time(runs, () => hand.type(text));
  const end = String(await driver["read again"](0));
  if (!end.includes(text.repeat(runs)) || !end.includes(`Saved ${runs}`)) throw new Error(`Steps were lost:\n${end}`);
  return [clicks, typings].map((samples) => percentile(samples, 50));
}

async function byCoordinates(name: string, page: Page, calls: [string, Call][], url: string): Promise<Row[]> {
  const driver = direct(page, url);
  await page.goto(url);
  const points = [await centre(page, "button"), await centre(page, "input")];
  const look = (): Promise<unknown> => driver.screenshot(0);
  const playwright: Hand = { click: ({ x, y }) => page.mouse.click(x, y).then(look), type: (text) => page.keyboard.type(text).then(look) };
  const theirs = await measureHand(driver, playwright, points);
  const rows: Row[] = [];
  for (const [door, call] of calls) {
    const act = async (args: object): Promise<void> => {
      if (!(await call("computer", args)).file) throw new Error("`computer` gave no screenshot.");
    };
    const hand: Hand = { click: (at) => act({ action: "click", ...at }), type: (text) => act({ action: "type", text }) };
    const ours = await measureHand(throughGateway(call, url), hand, points);
    rows.push(...HAND_STEPS.map((step, at) => row(`${name}, ${step}, ${door}, p50`, ours[at], theirs[at])));
  }
  return rows;
}

export async function browser(): Promise<Row[]> {
  const pages = Object.entries(PAGES);
  const site = createServer((request, response) => {
    response.setHeader("Content-Type", "text/html").end(pages[Number(request.url?.[1])]?.[1].html);
  }).listen(0, "127.0.0.1");
  await once(site, "listening");
  const host = `127.0.0.1:${(site.address() as AddressInfo).port}`;
  const gateway = await Gateway.start({ env: { AIHUMMER_APPROVAL_TOOLS: "none", AIHUMMER_AIRGAPPED: "1" } });
  const peer = await chromium.launch({ executablePath: chromiumPath() });
  try {
    await gateway.set("AIHUMMER_EGRESS_ALLOW", host);
    const calls = callsOf(gateway, await gateway.createAgent("bench"));
    const page = await peer.newPage({ viewport: { width: 1280, height: 800 } });
    const [cold] = await time(1, throughGateway(calls[0][1], `http://${host}/0`)["open and read"]);
    const rows: Row[] = [{ what: "First call, which starts Chromium", ours: `${cold.toFixed(0)} ms` }];
    for (const [index, [name, { runs }]] of pages.entries()) {
      const url = `http://${host}/${index}`;
      const theirs = await measure(direct(page, url), runs);
      for (const [door, call] of calls) {
        const ours = await measure(throughGateway(call, url), runs);
        rows.push(...STEPS.map((step, at) => row(`${name}, ${step}, ${door}, p50`, ours[at], theirs[at])));
      }
    }
    for (const [index, [name]] of pages.entries()) rows.push(...(await byCoordinates(name, page, calls, `http://${host}/${index}`)));
    return rows;
  } finally {
    await peer.close();
    await gateway.stop();
    site.close();
  }
}
