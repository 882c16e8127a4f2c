// The official JavaScript SDK on Node, with Express and SQLite. It checks no token.
// Arguments: the schema's SQL, SQLite's journal mode and the port.

import { existsSync } from "node:fs";
import { jsonRpcHandler, restHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import Database from "better-sqlite3";
import express from "express";
import { SqliteDialect } from "kysely";
import { echoHandler } from "./sdk-echo.mjs";

const BASE = "/a2a/agents/echo";
const FILE = "tasks.sqlite";
const [schema, journal, port] = process.argv.slice(2);

const isNew = !existsSync(FILE);
const database = new Database(FILE);
database.pragma(`journal_mode = ${journal}`);
// SQLite's default, which this driver lowers in WAL mode: a commit is on disk before its reply.
database.pragma("synchronous = FULL");
if (isNew) database.exec(schema);

const options = {
  requestHandler: echoHandler(new SqliteDialect({ database })),
  userBuilder: UserBuilder.noAuthentication,
};
const [rest, jsonRpc] = [restHandler(options), jsonRpcHandler(options)];
// Each request meets only its own binding's middleware.
express()
  .use(BASE, (request, response, next) => (request.path === "/" ? jsonRpc : rest)(request, response, next))
  .listen(Number(port), "127.0.0.1");
