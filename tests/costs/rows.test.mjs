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

  test("a page of a long context reads about its own rows, and all pages together are the context", async (t) => {
    const { server, api } = await serveCounted(t);
    const caller = api.a2a("echo");
    const send = async (index) => (await caller.send(index % 10 === 0 ? "/fail" : "hello", { contextId: "long" })).id;
    const ids = await repeat(200, send);
    await echo(api);
    await settled(server, api, 181);
    for (const id of [ids.shift(), ids.pop()]) assert.equal((await api.delete(`/a2a/tasks/${id}`)).status, 202);
    await settled(server, api, 180);

    const filters = [
      [{}, 198],
      [{ status: "TASK_STATE_FAILED" }, 19],
      [{ statusTimestampAfter: "2020-01-01T00:00:00Z" }, 198],
    ];
    for (const [filter, total] of filters) {
      const page = (pageToken) => caller.call("ListTasks", { contextId: "long", pageSize: 10, pageToken, ...filter });
      const listed = [];
      let token;
      do {
        await page(token);
        const before = await server.stats();
        const { tasks, totalSize, nextPageToken } = await page(token);
        const { rowsRead } = growth(before, await server.stats());
        assert.ok(rowsRead <= 60, `${rowsRead} rows`);
        assert.equal(totalSize, total);
        listed.push(...tasks);
        token = nextPageToken;
      } while (token);
      const times = listed.map(({ status }) => status.timestamp);
      assert.deepEqual(times, times.toSorted().toReversed());
      assert.equal(new Set(listed.map(({ id }) => id).filter((id) => ids.includes(id))).size, total);
    }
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
