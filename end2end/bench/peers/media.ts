// media.ts SPEECH_URL IMAGE_URL: a server on the SDK that only forwards. It stores no file, and holds
// the picture to edit in memory.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";

import { serve } from "./serve.ts";

const [speechUrl, imageUrl] = process.argv.slice(2);
const originals = new Map<number, Blob>();
const mcp = new McpServer({ name: "media", version: "1" });

async function picture(path: string, body: string | FormData): Promise<CallToolResult> {
  const { data } = (await (await fetch(`${imageUrl}/images/${path}`, { method: "POST", body })).json()) as { data: { b64_json: string }[] };
  return { content: [{ type: "image", mimeType: "image/png", data: data[0].b64_json }] };
}

mcp.registerTool("tts", { inputSchema: { text: z.string() } }, async ({ text }) => {
  const body = JSON.stringify({ model: "espeak", voice: "en", response_format: "wav", input: text });
  const audio = await (await fetch(`${speechUrl}/audio/speech`, { method: "POST", body })).arrayBuffer();
  return { content: [{ type: "audio", mimeType: "audio/wav", data: Buffer.from(audio).toString("base64") }] };
});

mcp.registerTool("image_generate", { inputSchema: { prompt: z.string() } }, ({ prompt }) =>
  picture("generations", JSON.stringify({ model: "painter", prompt })),
);

mcp.registerTool("edit_image", { inputSchema: { prompt: z.string(), bytes: z.number() } }, ({ prompt, bytes }) => {
  const original = originals.get(bytes) ?? new Blob([Buffer.alloc(bytes)], { type: "image/png" });
  originals.set(bytes, original);
  const form = new FormData();
  form.set("model", "painter");
  form.set("prompt", prompt);
  form.set("image", original, "image.png");
  return picture("edits", form);
});

await serve(mcp);
