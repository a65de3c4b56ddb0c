// A fresh gateway with one agent and one file, for each test.
import { test as base, expect } from "@playwright/test";

import { Gateway } from "../../support/gateway.ts";

export const test = base.extend<{ gateway: Gateway; key: string }>({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads the fixture's needs from this pattern.
  gateway: async ({}, use) => {
    const gateway = await Gateway.start();
    gateway.writeFile("notes.txt", "hello");
    await use(gateway);
    await gateway.stop();
  },
  key: async ({ gateway }, use) => use(await gateway.createAgent("assistant")),
});

export async function thePendingCall(gateway: Gateway): Promise<string> {
  const pending = async () => JSON.parse(await gateway.cli(["approvals", "list", "--json"])) as { id: string }[];
  await expect.poll(pending).toHaveLength(1);
  return (await pending())[0].id;
}
