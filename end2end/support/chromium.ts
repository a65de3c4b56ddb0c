import { execFileSync } from "node:child_process";

/** The system's Chromium, so that Playwright downloads no browser of its own. */
export function chromiumPath(): string {
  return execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
}
