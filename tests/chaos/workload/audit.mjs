// Reads back the lists and the tasks once the run is over, for the checks to compare with.

import { setTimeout as sleep } from "node:timers/promises";
import { restState } from "../../harness/index.mjs";
import { hasEnded, viewOf } from "../view.mjs";
import { WIRE } from "./dialects.mjs";
import { finishes, Line } from "./line.mjs";
import { resuming } from "./streams.mjs";

const STATUSES = ["submitted", "working", "completed", "failed", "cancelled"];
const READERS = 8;

/**
 * Lists are fed from an outbox, so this looks again until they hold every task's ending. It asks by
 * status, since that shows what the index holds, and asks for no unfinished task before its last
 * look: showing one wakes it.
 */
export async function auditLists(ids, { clients, history, signal }, patience) {
  const deadline = Date.now() + patience;
  const list = (statuses) => Array.fromAsync(entries(Object.values(clients), statuses, signal));
  while (Date.now() < deadline) {
    const ended = new Set((await list(STATUSES.slice(2))).map(({ id }) => id));
    if (ids.every((id) => ended.has(id))) break;
    await sleep(1000);
  }
  for (const entry of await list(STATUSES.toReversed())) history.add("listed", entry);
}

async function* entries(owners, statuses, signal) {
  for (const [client] of owners) {
    for (const status of statuses) {
      let cursor;
      do {
        const query = new URLSearchParams({ status, limit: 100, ...(cursor && { cursor }) });
        const reply = await client.get(`/a2a/tasks?${query}`, { signal });
        if (reply.status !== 200) throw new Error(`A list gave ${reply.status}: ${reply.text}`);
        yield* reply.json.tasks.map(({ id }) => ({ id, state: restState({ status }) }));
        cursor = reply.json.next_cursor;
      } while (cursor);
    }
  }
}

/** `accepted` holds `{job, id}`. */
export async function auditTasks(accepted, context) {
  const queue = accepted.values();
  const reader = async () => {
    for (const { job, id } of queue) await finishes(readBack(new Line(job, context), id), context.signal);
  };
  await Promise.all(Array.from({ length: READERS }, reader));
}

async function readBack(line, id) {
  const wire = WIRE["1.0 HTTP+JSON"];
  const { json: task } = await line.ask("audit", wire.get(line.agent, id));
  const events = [];
  // The stream of a task that has not ended would not end either.
  if (hasEnded(viewOf(task).state)) {
    const reply = await line.ask("audit", resuming(wire.subscribe(line.agent, id), 1), { streams: true });
    for await (const event of line.events(reply)) events.push({ seq: Number(event.id), ...event.json });
  }
  line.record("stored", { id, task, events });
}
