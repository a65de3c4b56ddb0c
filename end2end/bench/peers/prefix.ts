// prefix.ts FILE: a bare server that joins the texts of the JSON object in FILE into one prompt. It checks no key.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

const texts = Object.values(JSON.parse(readFileSync(process.argv[2], "utf8")) as Record<string, string>);
const server = createServer((_, response) => response.end(JSON.stringify({ prompt: texts.join("\n\n") })));
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`));
