// The least that a server on the SDK must do to issue a pairing code: a keyed hash, synced to disk before it answers.
import { createHmac, randomBytes } from "node:crypto";
import { open } from "node:fs/promises";

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { z } from "zod";

import { answer, serve } from "./serve.ts";

const [journal, key] = [await open(process.argv[2], "a"), randomBytes(32)];
const mcp = new McpServer({ name: "pairing", version: "1" });

mcp.registerTool("generate_pairing_code", { inputSchema: { label: z.string() } }, async ({ label }) => {
  const code = randomBytes(4).toString("hex");
  await journal.write(`${createHmac("sha256", key).update(code).digest("hex")} ${label}\n`);
  await journal.sync();
  return answer({ code });
});

await serve(mcp);
