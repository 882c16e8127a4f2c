// Who pays for a read lease: a hot task spares its object, and a task at a normal pace takes none.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { growth, settled, startSleeper } from "../costs/workloads.mjs";
import { repeat, serveCounted, until } from "../harness/index.mjs";

async function sourceOfPoll(api, id) {
  const reply = await api.get(`/a2a/tasks/${id}`);
  assert.equal(reply.json.status, "working", reply.text);
  return reply.headers.get("x-task-source");
}

describe("read leases", { concurrency: true }, () => {
  test("a hot running task is answered from memory, with few calls to its object", async (t) => {
    const polls = 2000;
    const { server, api } = await serveCounted(t);
    const id = await startSleeper(api);
    await until(async () => (await sourceOfPoll(api, id)) === "memory", { interval: 0 });

    const before = await server.stats();
    const sources = await repeat(polls, () => sourceOfPoll(api, id));
    const { taskCalls, rowsWritten } = growth(before, await server.stats());

    const fromMemory = sources.filter((source) => source === "memory").length;
    const outcome = JSON.stringify({ polls, fromMemory, taskCalls, rowsWritten });
    t.diagnostic(outcome);
    assert.ok(fromMemory >= polls * 0.9 && taskCalls <= polls * 0.1, outcome);
    assert.ok(rowsWritten <= 5, outcome);
  });

  test("a task polled four times a second takes no lease", async (t) => {
    const polls = 16;
    const { server, api } = await serveCounted(t);
    const id = await api.submit("/sleep 3600", { skill: "echo" });
    await settled(server, api, 1, "TASK_STATE_WORKING");
    const before = await server.stats();

    // In pairs, so that a lease taken by the first poll would answer the second.
    for (let made = 0; made < polls; made += 2) {
      assert.deepEqual([await sourceOfPoll(api, id), await sourceOfPoll(api, id)], ["object", "object"]);
      await sleep(500);
    }

    const { taskCalls, rowsWritten } = growth(before, await server.stats());
    assert.deepEqual({ taskCalls, rowsWritten }, { taskCalls: polls, rowsWritten: 0 });
  });
});
