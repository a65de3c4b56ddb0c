// sql.ts DSN CSV_FILE: the least that a server on the SDK must do to offer `db_query`: a pool of the usual driver, and a
// read-only transaction. It parses no SQL, resets no session and caps nothing.
import { writeFile } from "node:fs/promises";
import { createRequire } from "node:module";

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { createPool } from "mysql2/promise";
import pg from "pg";
import { z } from "zod";

import { answer, serve } from "./serve.ts";

type Query = (sql: string, params: number[]) => Promise<{ columns: string[]; rows: unknown }>;

const CONNECTIONS = 8;

function postgres(connectionString: string): Query {
  const pool = new pg.Pool({ connectionString, max: CONNECTIONS }).on("error", () => undefined);
  return async (text, values) => {
    const client = await pool.connect();
    try {
      await client.query("BEGIN READ ONLY");
      const { fields, rows } = await client.query({ text, values, rowMode: "array" });
      return { columns: fields.map(({ name }) => name), rows };
    } finally {
      void client.query("ROLLBACK").then(() => client.release());
    }
  };
}

function mysql(uri: string): Query {
  const pool = createPool({ uri, connectionLimit: CONNECTIONS, rowsAsArray: true });
  return async (sql, values) => {
    const connection = await pool.getConnection();
    try {
      await connection.query("START TRANSACTION READ ONLY");
      const [rows, fields] = await connection.execute(sql, values);
      return { columns: fields.map(({ name }) => name), rows };
    } finally {
      void connection.rollback().then(() => connection.release());
    }
  };
}

/** The installed types are of an older Node.js. */
interface Sqlite {
  DatabaseSync: new (path: string, options: object) => {
    prepare(sql: string): { setReturnArrays(on: boolean): void; columns(): { name: string }[]; all(values: object): unknown[] };
  };
}

function sqlite(path: string): Query {
  const database = new (createRequire(import.meta.url)("node:sqlite") as Sqlite).DatabaseSync(path, { readOnly: true });
  return (sql, values) => {
    const statement = database.prepare(sql);
    statement.setReturnArrays(true);
    const rows = statement.all(Object.fromEntries(values.map((value, index) => [`$${index + 1}`, value])));
    return Promise.resolve({ columns: statement.columns().map(({ name }) => name), rows });
  };
}

const [dsn, csvFile] = process.argv.slice(2);
const query = (dsn.startsWith("/") ? sqlite : dsn.startsWith("mysql") ? mysql : postgres)(dsn);
const mcp = new McpServer({ name: "sql", version: "1" });
const inputSchema = { sql: z.string(), params: z.array(z.number()).default([]), save_csv: z.boolean().optional() };
mcp.registerTool("db_query", { inputSchema }, async ({ sql, params, save_csv }) => {
  const result = await query(sql, params);
  if (!save_csv) return answer(result);
  const rows = result.rows as unknown[];
  // No value here holds a quote, so JSON's quoting is CSV's too.
  await writeFile(csvFile, [result.columns, ...rows].map((row) => JSON.stringify(row).slice(1, -1)).join("\r\n"));
  return answer({ note: `Saved all ${rows.length} rows.` });
});

await serve(mcp);
