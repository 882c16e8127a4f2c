// What a server has used: the metered Worker's counts, and the size of its objects' databases.

import { cpSync, globSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { isDeepStrictEqual } from "node:util";
import { until } from "../harness/index.mjs";
import { scratchFolder } from "./program.mjs";

/** The counts, once none has moved for `ms`. */
export function stillStats(server, ms) {
  let last, since;
  async function check() {
    const now = await server.stats();
    if (!isDeepStrictEqual(now, last)) [last, since] = [now, performance.now()];
    return performance.now() - since >= ms && now;
  }
  return until(check, { interval: 250, timeout: 120_000 });
}

export const objectRequests = (counts) =>
  counts.taskCalls + counts.indexCalls + counts.queueCalls + counts.directoryCalls;

export const awakeMs = (counts) => counts.taskAwakeMs + counts.indexAwakeMs + counts.queueAwakeMs;

/** The bytes of all the databases of one class of objects, with their logs applied. The server must be at rest. */
export function storedBytes(server, className) {
  // workerd locks its files.
  const copy = scratchFolder();
  cpSync(join(server.dir, "storage", className), copy, { recursive: true });
  const files = globSync("*.sqlite", { cwd: copy, exclude: ["metadata.sqlite"] });
  return files.reduce((sum, file) => sum + databaseBytes(join(copy, file)), 0);
}

function databaseBytes(file) {
  const database = new DatabaseSync(file);
  const { bytes } = database
    .prepare("SELECT page_count * page_size AS bytes FROM pragma_page_count, pragma_page_size")
    .get();
  database.close();
  return bytes;
}
