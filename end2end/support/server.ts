// Other programs' servers, on loopback.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { createInterface } from "node:readline";

export interface Server {
  url: string;
  process: ChildProcess;
}

/** Starts a program that prints its URL on a line of its own. */
export function startServer(program: string, args: string[] = [], env?: NodeJS.ProcessEnv): Promise<Server> {
  const child = spawn(program, args, { env, stdio: ["ignore", "pipe", "inherit"] });
  return new Promise((listening, failed) => {
    child.once("error", failed).once("exit", (code) => failed(new Error(`${program} ended with ${code}.`)));
    createInterface(child.stdout).on("line", (url) => url.startsWith("http://") && listening({ url, process: child }));
  });
}

/** For a program that cannot pick its own. */
export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}
