// Every test gets a fresh gateway, and fails if any of its pages logs an error or a warning.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

import { AxeBuilder } from "@axe-core/playwright";
import { type BrowserContext, type BrowserContextOptions, type Page, type Response, test as base, expect } from "@playwright/test";

import { Gateway } from "../../../support/gateway.ts";
import { Agent } from "./agent.ts";

export { expect };
export const PASSWORD = "correct horse battery";
export const PHONE = { width: 390, height: 844 };

class ConsoleLog {
  private readonly lines: string[] = [];
  private readonly allowed: RegExp[] = [];

  /** Chromium logs every refused request, so a test that provokes one names it. */
  allow(pattern: RegExp): void {
    this.allowed.push(pattern);
  }

  watch(context: BrowserContext): void {
    context.on("console", (message) => {
      if (["error", "warning"].includes(message.type())) this.lines.push(`${message.text()} (${message.location().url})`);
    });
    context.on("weberror", (error) => this.lines.push(String(error.error())));
    context.on("dialog", (dialog) => {
      this.lines.push(`A script opened a dialog: ${dialog.message()}`);
      void dialog.dismiss();
    });
  }

  unexpected(): string[] {
    return this.lines.filter((line) => !this.allowed.some((pattern) => pattern.test(line)));
  }
}

/** A server of the test's own, which answers every request with an error page. */
interface Receiver {
  host: string;
  bodies: string[];
}

interface Fixtures {
  receiver: Receiver;
  gateway: Gateway;
  consoleLog: ConsoleLog;
  /** A page in a browser of its own, logged in under the name if one is given. */
  open: (name?: string, options?: BrowserContextOptions) => Promise<Page>;
  /** Ada's page. */
  admin: Page;
  /** Bob's page. */
  approver: Page;
  /** It is named helper, and its file reads wait for approval. */
  agent: Agent;
}

export const test = base.extend<Fixtures>({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern
  gateway: async ({}, use) => {
    const gateway = await Gateway.start();
    await use(gateway);
    await gateway.stop();
    expect(gateway.log).not.toMatch(/panicked|ERROR/);
  },
  // eslint-disable-next-line no-empty-pattern -- as above
  consoleLog: async ({}, use) => use(new ConsoleLog()),
  receiver: async ({ gateway }, use) => {
    const bodies: string[] = [];
    const server = createServer((request, response) => {
      request.on("data", (chunk: Buffer) => bodies.push(chunk.toString()));
      request.on("end", () => response.writeHead(500, { "content-type": "text/html" }).end("<title>Shop</title><button>Pay</button>"));
    }).listen(0, "127.0.0.1");
    await once(server, "listening");
    const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
    await gateway.set("AIHUMMER_EGRESS_ALLOW", host);
    await use({ host, bodies });
    server.close();
  },
  open: async ({ browser, gateway, consoleLog }, use) => {
    const contexts: BrowserContext[] = [];
    await use(async (name, options) => {
      const context = await browser.newContext({ baseURL: gateway.url, ...options });
      contexts.push(context);
      consoleLog.watch(context);
      if (name) {
        const form = { name, password: PASSWORD, next: "" };
        await expect(await context.request.post("/admin/api/visitor/log_in", { form })).toBeOK();
      }
      return context.newPage();
    });
    const unexpected = consoleLog.unexpected();
    await Promise.all(contexts.map((context) => context.close()));
    expect(unexpected).toEqual([]);
  },
  page: async ({ open }, use) => use(await open()),
  admin: async ({ open, gateway }, use) => {
    await gateway.createUser("ada", "admin", PASSWORD);
    await use(await open("ada"));
  },
  approver: async ({ open, gateway }, use) => {
    await gateway.createUser("bob", "approver", PASSWORD);
    await use(await open("bob"));
  },
  agent: async ({ gateway }, use) => {
    await gateway.set("AIHUMMER_APPROVAL_TOOLS", "*:write,filesystem_read");
    await use(await Agent.create(gateway, "helper"));
  },
});

export async function hydrated(page: Page): Promise<void> {
  await expect(page.locator("body[data-hydrated]")).toBeAttached();
}

export async function visit(page: Page, url: string): Promise<Response | null> {
  const response = await page.goto(url);
  await hydrated(page);
  return response;
}

export async function logInByForm(page: Page, name: string, password: string = PASSWORD): Promise<void> {
  await hydrated(page);
  await page.getByLabel("Name").fill(name);
  await page.getByLabel("Password").fill(password);
  await Promise.all([page.waitForResponse("**/log_in"), page.getByRole("button", { name: "Log in" }).click()]);
}

export async function expectAccessible(page: Page): Promise<void> {
  for (const colorScheme of ["light", "dark"] as const) {
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    const { violations } = await new AxeBuilder({ page }).analyze();
    const found = violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
    expect.soft(found, `${page.url()}, ${colorScheme}`).toEqual([]);
  }
}
