// A fixture file: one object's storage as SQL, below comments that hold requests and their replies.

import { isUtf8 } from "node:buffer";
import { globSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";

/** A2A_EDGE_FIXTURES names another folder, in which to try a recording out. */
export const FIXTURES = process.env.A2A_EDGE_FIXTURES ?? join(import.meta.dirname, "fixtures");
/** Stands for the webhook receiver, whose port differs in each run. It is only ever in a head row. */
export const RECEIVER = "receiver.invalid";

/** Each comment is `-- field: value`. A `request` begins an exchange, and takes the fields after it. */
export function formatFixture({ exchanges, sql, ...fields }) {
  const lines = [fields, ...exchanges].flatMap(Object.entries).filter(([, value]) => value !== undefined);
  return `${lines.map(([field, value]) => `-- ${field}: ${value}`.trimEnd()).join("\n")}\n\n${sql}`;
}

/** The fixtures of one format, by name. */
export function readFixtures(format) {
  const files = globSync(join(FIXTURES, format, "*.sql")).sort();
  return Object.fromEntries(files.map((file) => [basename(file, ".sql"), parse(readFileSync(file, "utf8"))]));
}

function parse(text) {
  const end = text.indexOf("\n\n");
  const fixture = { exchanges: [], sql: text.slice(end + 2) };
  for (const line of text.slice(0, end).split("\n")) {
    const [, field, value] = /^-- (\w+): ?(.*)$/s.exec(line);
    if (field === "request") fixture.exchanges.push({});
    (fixture.exchanges.at(-1) ?? fixture)[field] = value;
  }
  return { ...fixture, id: fixture.object.split("/")[1] };
}

/** Sends an exchange's request. */
export function ask(api, { request, key, body }) {
  const [method, path] = request.split(" ");
  return api.request(method, path, body, { headers: { "idempotency-key": key } });
}

/** An object's storage as SQL. Triggers come after the rows, so that loading fires none. */
export async function dump(stage, object) {
  const schema = await stage.sql(
    object,
    "SELECT type, name, sql FROM sqlite_schema WHERE sql NOT NULL AND name NOT GLOB '_cf_*' ORDER BY type <> 'table'",
  );
  const statements = [];
  for (const [type, name, sql] of schema) {
    statements.push(sql);
    if (type !== "table") continue;
    const columns = await stage.sql(object, `SELECT name FROM pragma_table_info('${name}')`);
    const rows = await stage.sql(object, `SELECT ${columns.map(([column]) => `quote("${column}")`)} FROM "${name}"`);
    statements.push(...rows.map((row) => `INSERT INTO ${name} VALUES (${row.map(readable).join(", ")})`));
  }
  return statements.map((statement) => `${statement};\n`).join("");
}

/** The log's blobs are text, and are written as such. A task's spent keys are not. */
function readable(literal) {
  if (!literal.startsWith("X'")) return literal;
  const bytes = Buffer.from(literal.slice(2, -1), "hex");
  if (!isUtf8(bytes) || bytes.includes(0)) return literal;
  return `CAST('${bytes.toString().replaceAll("'", "''")}' AS BLOB)`;
}

// The format's number in a task's SQL, an index's and a queue's, with what leads up to it.
export const TASK_FORMAT = /(VALUES \(-1, '\{"format":)(\d+)/;
export const INDEX_FORMAT = /(INSERT INTO format VALUES \()(\d+)/;
/** An index has one too, once it has held a conversation's line. */
export const QUEUE_FORMAT = /(INSERT INTO queue VALUES \()(\d+)/;

/** The folder for the formats that this SQL is in. */
export function formatName(taskSql, indexSql, queueSql) {
  return `task-${TASK_FORMAT.exec(taskSql)[2]}-index-${INDEX_FORMAT.exec(indexSql)[2]}-queue-${QUEUE_FORMAT.exec(queueSql)[2]}`;
}
