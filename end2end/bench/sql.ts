// `db_query`, against real PostgreSQL and MariaDB servers on loopback, and a SQLite file.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";

import { Gateway, ROOT, run } from "../support/gateway.ts";
import { type Case, mcpDoor, rival, throughEveryDoor } from "./doors.ts";
import { describe, load, MCP_HEADERS, mcpCall, type Peer, startPeer } from "./load.ts";
import type { Row, Section } from "./report.ts";

const [TOOL, MARK] = ["db_query", "the-customer"];
const [CONNECTIONS, SECONDS] = [8, 1];

const ORDERS = `
  CREATE TABLE orders (id INTEGER PRIMARY KEY, customer VARCHAR(40), total DECIMAL(12, 2), placed DATE);
  INSERT INTO orders WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 199)
  SELECT a.i * 200 + b.i, '${MARK}', a.i * 1.25, '2026-03-01' FROM n a, n b WHERE a.i < 100`;

const SELECT = "SELECT id, customer, total, placed FROM orders";
const QUERIES = {
  "1 row": { sql: `${SELECT} WHERE id = $1`, params: [777] },
  "300 rows": { sql: `${SELECT} WHERE id < $1`, params: [300] },
};

const DRIVERS: Record<string, string> = { PostgreSQL: "pg", MariaDB: "mysql2", SQLite: "node:sqlite" };
/** Older ones have no `node:sqlite`. */
const NODE_22 = join(ROOT, "target/programs/bin/node");

interface Server {
  url: string;
  stop: () => Promise<unknown>;
}

async function startServer(script: string, variable: string): Promise<Server> {
  const child = spawn(join(ROOT, ".ci", script), ["sh", "-c", `echo $${variable}; cat`], { stdio: ["pipe", "pipe", "inherit"] });
  const ended = once(child, "exit");
  const [url] = (await Promise.race([once(createInterface(child.stdout), "line"), ended])) as [unknown];
  if (typeof url !== "string") throw new Error(`${script} did not start its server.`);
  return { url, stop: () => (child.stdin.end(), ended) };
}

function queries(engine: string): [size: string, args: object][] {
  return Object.entries(QUERIES).map(([size, query]) => [size, engine === "MariaDB" ? { ...query, sql: query.sql.replace("$1", "?") } : query]);
}

async function underLoad(engine: string, peer: Peer, gateway: Gateway, key: string): Promise<Row[]> {
  const auth = { Authorization: `Bearer ${key}` };
  const measure = (url: string, headers: Record<string, string>, body: string) =>
    load({ url, headers, bodies: [body], expect: MARK }, CONNECTIONS, SECONDS);
  const rows: Row[] = [];
  // Each measurement takes two seconds, so only PostgreSQL gets both sizes.
  for (const [size, args] of queries(engine).slice(0, engine === "PostgreSQL" ? 2 : 1)) {
    const theirs = await measure(peer.url, peer.headers, mcpCall(TOOL, args));
    const mcp = await measure(`${gateway.url}/v1/mcp`, { ...auth, ...MCP_HEADERS }, mcpCall(TOOL, args));
    // The door does not depend on the engine or the size, so once is enough.
    const rest = engine === "PostgreSQL" && size === "1 row" && (await measure(`${gateway.url}/v1/tools/${TOOL}`, auth, JSON.stringify(args)));
    for (const [door, ours] of Object.entries({ MCP: mcp, ...(rest && { REST: rest }) })) {
      rows.push({
        what: `\`${TOOL}\`, ${engine}, ${size}, ${door}, ${CONNECTIONS} connections`,
        ours: describe(ours),
        peer: `TypeScript SDK with ${DRIVERS[engine]}: ${describe(theirs)}`,
        ratio: ours.perSecond / theirs.perSecond,
      });
    }
  }
  return rows;
}

function alone(engine: string): Case[] {
  return [
    ...queries(engine).map(([size, args]) => ({ what: `${engine}, ${size}`, tool: TOOL, args, expect: MARK, runs: 5 })),
    { what: `${engine}, 20,000 rows to CSV`, tool: TOOL, args: { sql: SELECT, save_csv: true }, expect: "all 20000 rows", runs: 3 },
  ];
}

export const sql: Section = async () => {
  const [postgres, mariadb, gateway] = await Promise.all([
    startServer("with-postgres", "TEST_POSTGRES_URL"),
    startServer("with-mariadb", "TEST_MARIADB_URL"),
    Gateway.start(),
  ]);
  try {
    const dsns = { PostgreSQL: `${postgres.url}/postgres`, MariaDB: `${mariadb.url}/shop`, SQLite: join(gateway.scratch, "shop.db") };
    const asRoot = ["--no-defaults", "-uroot", "-h127.0.0.1", `-P${new URL(mariadb.url).port}`];
    await run("psql", [dsns.PostgreSQL, "-c", `${ORDERS}; ANALYZE orders`]);
    await run("mariadb", [...asRoot, "-e", `CREATE DATABASE shop; USE shop; ${ORDERS}`]);
    await run("python3", ["-c", "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])", dsns.SQLite, ORDERS]);

    const key = await gateway.createAgent("bench");
    const rows: Row[] = [];
    for (const [engine, dsn] of Object.entries(dsns)) {
      await gateway.set("AIHUMMER_DB_QUERY_DSN", dsn);
      const peer = await startPeer("sql.ts", [dsn, join(gateway.scratch, "peer.csv")], engine === "SQLite" ? NODE_22 : undefined);
      try {
        rows.push(...(await underLoad(engine, peer, gateway, key)));
        rows.push(...(await throughEveryDoor(gateway, key, rival(`TypeScript SDK with ${DRIVERS[engine]}`, mcpDoor(peer)), alone(engine))));
      } finally {
        peer.stop();
      }
    }
    return rows;
  } finally {
    await gateway.stop();
    await Promise.all([postgres.stop(), mariadb.stop()]);
  }
};
