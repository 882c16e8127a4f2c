// Rows are most of the bill: how many a send writes, and how many a page of the list reads.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { repeat, serveCounted } from "../harness/index.mjs";
import { echo, growth, listPage, settled } from "./workloads.mjs";

const MAX_ROWS_FOR_A_SEND = 11;
/** A task that outlasts the index's delay, as one does on a busy machine, is indexed a second time. */
const INDEX_DELAY = 250;
const ROWS_FOR_INDEXING_AGAIN = 5;

const durationOf = (task) => Date.parse(task.updated_at) - Date.parse(task.created_at);

describe("rows", { concurrency: true }, () => {
  for (const [manner, count] of [
    ["alone", 1],
    ["in a crowd", 32],
  ]) {
    test(`a blocking echo send ${manner} writes at most ${MAX_ROWS_FOR_A_SEND} rows, with the index and alarms`, async (t) => {
      const { server, api } = await serveCounted(t);
      // An owner's first task also makes the index's tables.
      await echo(api);
      const before = await settled(server, api, 1);
      const ids = await repeat(count, () => echo(api));
      const { rowsWritten } = growth(before, await settled(server, api, 1 + count));
      const tasks = await Promise.all(ids.map((id) => api.finished(id)));
      const slow = tasks.filter((task) => durationOf(task) >= INDEX_DELAY).length;
      const each = (rowsWritten - slow * ROWS_FOR_INDEXING_AGAIN) / count;
      t.diagnostic(`${each} rows, with ${slow} slow tasks`);
      assert.ok(each >= 1 && each <= MAX_ROWS_FOR_A_SEND, `${each} rows`);
    });
  }

  test("output that no stream is open for is committed twice a second at most", async (t) => {
    const { server, api } = await serveCounted(t);
    await echo(api);
    const before = await settled(server, api, 1);
    const task = await api.finished(await api.submit("/count 200 10", { skill: "echo" }));
    const { rowsWritten } = growth(before, await settled(server, api, 2));
    const batches = durationOf(task) / 500;
    t.diagnostic(`${rowsWritten} rows for ${batches} batches`);
    assert.ok(rowsWritten <= 30 + batches, `${rowsWritten} rows for ${batches} batches`);
  });

  test("a repeated list page of finished tasks calls none of their objects", async (t) => {
    const { server, api } = await serveCounted(t);
    await repeat(10, () => echo(api));
    await settled(server, api, 10);
    // Only the list may put the tasks in the edge's memory.
    await server.restart();
    await listPage(api, 10);
    const before = await server.stats();
    await listPage(api, 10);
    assert.ok(before.taskCalls >= 10, `${before.taskCalls} calls`);
    assert.equal(growth(before, await server.stats()).taskCalls, 0);
  });

  test("a list page reads about the same rows among 300 tasks as among 30", async (t) => {
    const { server, api } = await serveCounted(t);
    async function rowsRead(options) {
      // The first reading wakes the page's objects, whose own rows are not the list's cost.
      await listPage(api, 10, options);
      const before = await server.stats();
      await listPage(api, 10, options);
      return growth(before, await server.stats()).rowsRead;
    }
    async function pages(total) {
      await settled(server, api, total);
      let cursor;
      for (let skipped = 0; skipped < total / 2; skipped += 15) cursor = await listPage(api, 15, { cursor });
      return {
        first: await rowsRead(),
        filtered: await rowsRead({ status: "completed" }),
        middle: await rowsRead({ cursor }),
      };
    }

    await repeat(30, () => echo(api));
    const few = await pages(30);
    await repeat(270, () => echo(api));
    const many = await pages(300);

    t.diagnostic(JSON.stringify({ few, many }));
    for (const page of Object.keys(few)) {
      assert.ok(few[page] >= 10 && many[page] <= 1.5 * few[page], `${page}: ${few[page]}, then ${many[page]}`);
    }
  });
});
