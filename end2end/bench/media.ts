// `tts` against the espeak-ng sidecar, and the picture tools against a stand-in that answers at once.
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { buffer } from "node:stream/consumers";

import { Gateway, ROOT } from "../support/gateway.ts";
import { type Case, doors, mcpDoor, median, rival, throughEveryDoor } from "./doors.ts";
import { startPeer } from "./load.ts";
import type { Row } from "./report.ts";

const [SMALL, LARGE] = [20_000, 2_000_000];
const SENTENCE = "Your order has shipped. ";

function drawn(bytes: number): string {
  const picture = Buffer.concat([Buffer.from("89504e470d0a1a0a", "hex"), randomBytes(bytes)]);
  return JSON.stringify({ created: 1, data: [{ b64_json: picture.toString("base64") }] });
}

export async function media(): Promise<Row[]> {
  const [small, large] = [SMALL, LARGE].map(drawn);
  const studio = createServer((request, response) => {
    void buffer(request).then((body) => response.end(body.includes("thumbnail") ? small : large));
  });
  await once(studio.listen(0, "127.0.0.1"), "listening");
  const imageUrl = `http://127.0.0.1:${(studio.address() as AddressInfo).port}`;
  const sidecar = spawn("python3", [join(ROOT, "end2end/support/speech_sidecar.py")], { stdio: ["ignore", "pipe", "inherit"] });
  const [speechUrl] = (await once(createInterface(sidecar.stdout), "line")) as [string];
  const env = { AIHUMMER_IMAGE_URL: imageUrl, AIHUMMER_IMAGE_MODEL: "painter", AIHUMMER_TTS_MODEL: "espeak", AIHUMMER_TTS_VOICE: "en" };
  const gateway = await Gateway.start({ env });
  const peer = await startPeer("media.ts", [speechUrl, imageUrl]);
  try {
    await gateway.set("AIHUMMER_TTS_URL", speechUrl);
    const key = await gateway.createAgent("bench");
    const original = async (prompt: string): Promise<string> => {
      const made = await doors(gateway, key).REST("image_generate", JSON.stringify({ prompt }));
      return (JSON.parse(made) as { result: { file: { id: string } } }).result.file.id;
    };

    // Each case comes with the request that the service gets.
    const speak = (what: string, text: string, runs: number): [Case, string, string] => [
      { what, tool: "tts", args: { text }, expect: "audio/wav", runs },
      `${speechUrl}/audio/speech`,
      JSON.stringify({ model: "espeak", voice: "en", response_format: "wav", input: text }),
    ];
    const draw = (what: string, tool: string, args: object, runs: number, body = JSON.stringify(args)): [Case, string, string] => [
      { what, tool, args, expect: "image/png", runs },
      imageUrl,
      body,
    ];
    const edit = async (what: string, prompt: string, bytes: number, runs: number): Promise<[Case, string, string]> => {
      const [test, ...request] = draw(what, "edit_image", { prompt, image: await original(prompt) }, runs, prompt.padEnd(bytes));
      return [{ ...test, theirs: { args: { prompt, bytes } } }, ...request];
    };
    const rows: Row[] = [];
    for (const [test, url, body] of [
      speak("one sentence", SENTENCE, 10),
      speak("2,400 characters", SENTENCE.repeat(100), 3),
      draw("20 KB, stored", "image_generate", { prompt: "thumbnail" }, 20),
      draw("2 MB, stored", "image_generate", { prompt: "large" }, 5),
      await edit("20 KB in and out, stored", "thumbnail", SMALL, 20),
      await edit("2 MB in and out, stored", "large", LARGE, 5),
    ]) {
      const direct = await median(test.runs ?? 1, async () => (await fetch(url, { method: "POST", body })).arrayBuffer());
      const name = `the service itself: ${direct.toFixed(1)} ms; TypeScript SDK, storing nothing`;
      rows.push(...(await throughEveryDoor(gateway, key, rival(name, mcpDoor(peer)), [test])));
    }
    return rows;
  } finally {
    peer.stop();
    sidecar.kill();
    await gateway.stop();
    studio.close();
  }
}
