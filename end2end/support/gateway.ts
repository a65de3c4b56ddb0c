// Starts the real binary on a fresh installation: on SQLite, or on a new database of the PostgreSQL
// server that TEST_POSTGRES_URL names.
import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { promisify } from "node:util";

export const ROOT: string = resolve(import.meta.dirname, "../..");
export const BINARY: string = process.env.GATEWAY_BINARY ?? join(ROOT, "target/debug/aihummer");
/** The folder of the Python programs that `make test` installs. */
export const PYTHON_BIN: string = join(ROOT, "target/python/bin");

export const run = promisify(execFile);

export interface Options {
  env?: Record<string, string>;
  flags?: string[];
}

export class Gateway {
  /** For the caller's own files. The data folder is inside it. */
  readonly scratch: string = mkdtempSync(join(tmpdir(), "aihummer"));
  readonly dataDir: string = join(this.scratch, "data");
  readonly env: Record<string, string>;
  url = "";
  /** The first admin's link, if the last start printed one. */
  link = "";
  log = "";
  process?: ChildProcess;

  private constructor(private readonly options: Options) {
    this.env = {
      PATH: process.env.PATH ?? "",
      AIHUMMER_ENV_FILE: "/dev/null",
      AIHUMMER_DATA_DIR: this.dataDir,
      AIHUMMER_GATEWAY_ADDR: "127.0.0.1:0",
      ...options.env,
    };
  }

  static async start(options: Options = {}): Promise<Gateway> {
    const gateway = new Gateway(options);
    const postgres = process.env.TEST_POSTGRES_URL;
    if (postgres && !gateway.env.AIHUMMER_DATABASE_URL) {
      const name = basename(gateway.scratch).toLowerCase();
      await run("psql", [`${postgres}/postgres`, "-c", `CREATE DATABASE ${name}`]);
      gateway.env.AIHUMMER_DATABASE_URL = `${postgres}/${name}`;
    }
    await gateway.restart();
    return gateway;
  }

  /** Kills it if it runs, and starts it at the same address. */
  async restart(): Promise<void> {
    await this.kill();
    // Through a shell, to have stdout and stderr in one pipe and so in order.
    const command = ["-c", 'exec "$@" 2>&1', "sh", BINARY, "serve", ...(this.options.flags ?? [])];
    const server = spawn("sh", command, { env: this.env, stdio: ["ignore", "pipe", "inherit"] });
    this.process = server;
    this.log = "";
    this.url = await new Promise<string>((listening, failed) => {
      let url: string | undefined;
      server.once("exit", () => failed(new Error(`The server ended:\n${this.log}`)));
      server.stdout.setEncoding("utf8").on("data", (text: string) => {
        this.log += text;
        // Searched only until it is found: under load, the log grows by a line for each write.
        url ??= /listens on (\S+)\n/.exec(this.log)?.[1];
        if (url) listening(url);
      });
    });
    this.link = /\S+\/admin\/join\?token=\w+/.exec(this.log)?.[0] ?? "";
    this.env.AIHUMMER_GATEWAY_ADDR = new URL(this.url).host;
  }

  async kill(signal: NodeJS.Signals = "SIGKILL"): Promise<void> {
    const server = this.process;
    if (server?.exitCode === null && server.signalCode === null) {
      server.kill(signal);
      await once(server, "exit");
    }
  }

  /** Stops it and deletes its files. */
  async stop(): Promise<void> {
    await this.kill("SIGTERM");
    rmSync(this.scratch, { recursive: true, force: true });
  }

  /** Runs a command that must succeed, and gives its stdout. */
  async cli(args: string[], stdin = ""): Promise<string> {
    const running = run(BINARY, args, { env: this.env, maxBuffer: 1 << 28 });
    running.child.stdin?.on("error", () => undefined).end(stdin);
    return (await running).stdout.trim();
  }

  async set(key: string, value: string): Promise<void> {
    await this.cli(["settings", "set", key, value]);
  }

  /** Gives its key. */
  createAgent(name: string, tools = "*"): Promise<string> {
    return this.cli(["agents", "create", name, "--tools", tools]);
  }

  async createUser(name: string, role: "admin" | "approver", password: string): Promise<void> {
    await this.cli(["users", "create", name, "--role", role, "--password-stdin"], password);
  }

  /** Runs a statement on its SQLite database, and gives the first row. */
  async sqlite(statement: string): Promise<string> {
    const program = "import sqlite3, sys; print(*sqlite3.connect(sys.argv[1], 60, isolation_level=None).execute(sys.argv[2]).fetchone() or [])";
    return (await run("python3", ["-c", program, join(this.dataDir, "aihummer.db"), statement])).stdout.trim();
  }

  /** Puts a file into the default root of `filesystem_read`. */
  writeFile(name: string, content: string | Uint8Array): void {
    const path = join(this.dataDir, "agent-files", name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
  }
}
