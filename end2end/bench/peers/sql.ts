// sql.ts DSN: the least that a server on the SDK must do to offer `db_query`: a pool of the usual driver, and a
// read-only transaction. It parses no SQL, resets no session and caps nothing.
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

const dsn = process.argv[2];
const query = dsn.startsWith("mysql") ? mysql(dsn) : postgres(dsn);
const mcp = new McpServer({ name: "sql", version: "1" });
const inputSchema = { sql: z.string(), params: z.array(z.number()) };
mcp.registerTool("db_query", { inputSchema }, async ({ sql, params }) => answer(await query(sql, params)));

await serve(mcp);
