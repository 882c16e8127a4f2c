// New settings take effect for the tasks that already wait, though nobody polls them.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { reply } from "../agents/mocks/scripted.mjs";
import { until } from "../harness/index.mjs";
import { assertWaits, FOR_A_MESSAGE, FOR_A_SLOT, numbered, serveWorkshop, submitInOrder } from "./workshop.mjs";

const BEGUN = reply(200, { state: "working", text: "Begun." });

/** Sends `count` tasks, and waits until the agent's hold on the first `held` is stored. */
async function backlog(t, settings, count, held, fields) {
  const stage = await serveWorkshop(t, settings, { instrument: true });
  stage.shop.step = BEGUN;
  const ids = await submitInOrder(stage.api, numbered(count), fields);
  for (const id of ids.slice(0, held)) await stage.api.reaches(id, (task) => task.status_message === "Begun.");
  return { ...stage, ids };
}

describe("after a restart", { concurrency: true }, () => {
  test("a raised cap starts the oldest waiting tasks", async (t) => {
    const { shop, api, change, ids } = await backlog(t, { max_concurrency: 1 }, 5, 1);
    await change({ max_concurrency: 3 });
    await shop.called(3);
    await assertWaits(api, ids[3]);
    assert.deepEqual(shop.texts.toSorted(), numbered(3));
    await shop.drain(5, 3);
    assert.equal(shop.peak, 3);
  });

  test("a lowered cap starts nothing until the agent is below it", async (t) => {
    const { shop, api, change, ids } = await backlog(t, { max_concurrency: 3 }, 6, 3);
    await change({ max_concurrency: 1 });
    shop.peak = 0;
    for (const id of ids) await shop.finish(id);
    assert.equal((await api.finished(ids[5])).status, "completed");
    assert.deepEqual([shop.peak, shop.calls.length], [1, 6]);
  });

  test("a removed cap starts every waiting task", async (t) => {
    const { shop, change } = await backlog(t, { max_concurrency: 1 }, 70, 1);
    await change({});
    await shop.called(70);
    assert.deepEqual(shop.texts.toSorted(), numbered(70).toSorted());
  });

  test("a new cap holds for the tasks that were waiting out an outage", async (t) => {
    const { shop, api, change } = await serveWorkshop(t, {});
    shop.step = reply(503, "", { "retry-after": "3" });
    const ids = await submitInOrder(api, numbered(4));
    for (const id of ids) await api.reaches(id, (task) => task.attempts?.last_error);
    await change({ max_concurrency: 1 });
    shop.step = BEGUN;
    const read = () => Promise.all(ids.map(async (id) => (await api.get(`/a2a/tasks/${id}`)).json));
    for (let left = 4; left > 0; left--) {
      const running = await until(async () => {
        const tasks = await read();
        const begun = tasks.filter((task) => task.status_message === "Begun.");
        const waiting = tasks.filter((task) => FOR_A_SLOT.test(task.status_message));
        return begun.length > 0 && begun.length + waiting.length === left && begun;
      });
      assert.equal(running.length, 1);
      await shop.finish(running[0].id);
    }
  });

  test("a new cap holds for a task that was waiting for an earlier message", async (t) => {
    const { shop, api, change, ids } = await backlog(t, { ordered: true }, 2, 1, { context_id: "talk" });
    await assertWaits(api, ids[1], FOR_A_MESSAGE);
    await change({ ordered: true, max_concurrency: 1 });
    const other = await api.submit("other");
    await shop.finish(ids[0]);
    await shop.call(other);
    await api.reaches(ids[1], (task) => FOR_A_SLOT.test(task.status_message));
    await shop.finish(other);
    await shop.call(ids[1]);
  });

  test("an agent that was gone from the settings for a while has lost no waiting task", async (t) => {
    const { shop, server, api, change, ids } = await backlog(t, { max_concurrency: 1 }, 4, 1);
    await server.restart({ vars: { AGENTS: { echo: { kind: "echo" } }, DEFAULT_AGENT: "echo" } });
    assert.equal((await api.post(`/a2a/tasks/${ids[0]}/cancel`)).status, 200);
    assert.equal((await shop.post(ids[0], {})).status, 409);
    await until(async () => (await server.stats()).queueCalls > 0);
    await assertWaits(api, ids[1]);
    await change({ max_concurrency: 1 });
    for (const id of ids.slice(1)) await shop.finish(id);
    assert.deepEqual(shop.texts, numbered(4));
  });
});
