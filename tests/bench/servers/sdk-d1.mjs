// Runs in workerd: the official JavaScript SDK with its D1 store, over JSON-RPC. It checks no token.
//
// Bare workerd has D1's client and no database behind it. As under `wrangler dev`, one SQLite
// Durable Object stands in, here with nothing in it but the query.

import { JsonRpcTransportHandler, ServerCallContext } from "@a2a-js/sdk/server";
import { D1Dialect } from "kysely-d1";
import { echoHandler } from "./sdk-echo.mjs";

let transport;

export default {
  async fetch(request, env) {
    if (request.method !== "POST") return new Response();
    transport ??= new JsonRpcTransportHandler(echoHandler(new D1Dialect({ database: env.DB })));
    const context = new ServerCallContext({ requestedVersion: request.headers.get("a2a-version") });
    return Response.json(await transport.handle(await request.text(), context));
  },
};

export const queries = {
  fetch: (request, env) => env.DATABASES.getByName("tasks").fetch(request),
};

export class Database {
  constructor(ctx, env) {
    this.sql = ctx.storage.sql;
    if (this.sql.exec("SELECT 1 FROM sqlite_schema WHERE name = 'tasks'").next().done) this.sql.exec(env.SCHEMA);
  }

  async fetch(request) {
    const { sql, params } = await request.json();
    const cursor = this.sql.exec(sql, ...params);
    const results = { columns: cursor.columnNames, rows: [...cursor.raw()] };
    return Response.json({ success: true, results, meta: { changes: cursor.rowsWritten } });
  }
}
