import { defineConfig } from "@playwright/test";

import { chromiumPath } from "./support/chromium.ts";

export default defineConfig({
  testDir: "tests",
  fullyParallel: true,
  forbidOnly: true,
  workers: 2,
  // The limits only end a failing test: speed is measured by the benchmark.
  timeout: 120_000,
  expect: { timeout: 15_000 },
  reporter: "list",
  use: { launchOptions: { executablePath: chromiumPath() }, actionTimeout: 15_000, screenshot: "only-on-failure" },
});
