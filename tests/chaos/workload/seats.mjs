// Reads the queues' and indexes' tables from disk, which wakes no object. It leaves out the tasks' files, which are many.

import { cpSync, existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { readStorage } from "../../harness/storage.mjs";

/** Gives what `read` does, with workerd standing still meanwhile. */
export function whilePaused({ pid }, read) {
  process.kill(pid, "SIGSTOP");
  try {
    return read();
  } finally {
    process.kill(pid, "SIGCONT");
  }
}

/** The seats in the capped agent's queue, oldest first. */
export function readSeats(server) {
  const rows = readTable(server, "QueueObject", "seats").filter(({ lane }) => !lane.includes("runners"));
  return rows.map(({ ticket, owner, task, standing }) => ({ ticket, owner, id: task, standing }));
}

/** Every seat and every tally, of the agent's queue and of the conversations' lines. */
export function readLeftovers(server) {
  return readObjects(server, ["QueueObject", "IndexObject"]).flatMap(({ className, tables }) =>
    ["seats", "tallies"].flatMap((table) => (tables[table] ?? []).map((row) => ({ className, table, ...row }))),
  );
}

/** The rows of this table, in every object of a class. */
export function readTable(server, className, table) {
  return readObjects(server, [className]).flatMap(({ tables }) => tables[table] ?? []);
}

function readObjects({ dir }, classNames) {
  const copy = mkdtempSync(join(tmpdir(), "a2a-edge-seats-"));
  try {
    for (const name of classNames) {
      const folder = join(dir, "storage", name);
      if (existsSync(folder)) cpSync(folder, join(copy, name), { recursive: true });
    }
    return readStorage(copy);
  } finally {
    rmSync(copy, { recursive: true });
  }
}
