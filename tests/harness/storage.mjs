// Reads what the Durable Objects have on disk, without waking them.

import { cpSync, globSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { DatabaseSync } from "node:sqlite";

/**
 * Gives `{className, id, tables: {name: rows}}` for each object that holds a table of the Worker's.
 * It reads a copy, since workerd locks its files.
 */
export function readStorage(directory) {
  const copy = mkdtempSync(join(tmpdir(), "a2a-edge-storage-"));
  try {
    cpSync(directory, copy, { recursive: true });
    return globSync("**/*.sqlite", { cwd: copy, exclude: ["**/metadata.sqlite"] })
      .map((file) => ({
        className: dirname(file),
        id: basename(file, ".sqlite"),
        tables: readTables(join(copy, file)),
      }))
      .filter(({ tables }) => Object.keys(tables).length > 0);
  } finally {
    rmSync(copy, { recursive: true });
  }
}

function readTables(file) {
  const database = new DatabaseSync(file);
  try {
    const names = database
      .prepare("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT IN ('_cf_METADATA')")
      .all();
    return Object.fromEntries(names.map(({ name }) => [name, database.prepare(`SELECT * FROM "${name}"`).all()]));
  } finally {
    database.close();
  }
}
