// `heartbeat_seconds`: a job that goes silent after its 202 is started again.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { reply } from "../agents/mocks/scripted.mjs";
import { collect, textOf, until } from "../harness/index.mjs";
import { serveWorkshop, submitInOrder } from "./workshop.mjs";

describe("silence after a 202", { concurrency: true }, () => {
  test("calls the agent again with the same key, uses the attempts, is logged, and frees the slot", async (t) => {
    const { shop, server, api } = await serveWorkshop(t, { heartbeat_seconds: 1, attempts: 2, max_concurrency: 1 });
    const [first, second] = await submitInOrder(api, ["first", "second"]);
    await shop.call(second);
    assert.deepEqual([shop.peak, shop.texts], [1, ["first", "first", "second"]]);
    const [one, two] = shop.callsFor(first);
    assert.ok(one.key);
    assert.deepEqual([two.key, one.body.attempt, two.body.attempt], [one.key, 1, 2]);

    const task = await api.finished(first);
    assert.deepEqual([task.error.code, task.attempts.count], ["AGENT_UNAVAILABLE", 2]);
    assert.match(task.error.message, /heartbeat/);
    const logged = () => server.logEntries().filter((line) => line.task_id === first && /heartbeat/.test(line.cause));
    await until(() => logged().filter(({ event }) => event === "attempt_failed").length === 2);
    assert.equal((await shop.post(first, {})).status, 409);
  });

  test("is noticed across kill -9, and the job that is started again can finish", async (t) => {
    const { shop, server, api } = await serveWorkshop(t, { heartbeat_seconds: 2 });
    shop.step = reply(200, { state: "working", text: "Begun." });
    const id = await api.submit("work");
    await api.reaches(id, (task) => task.status_message === "Begun.");
    await server.restart();
    assert.equal((await shop.call(id, 1)).body.attempt, 2);
    await shop.finish(id);
    assert.equal((await api.finished(id)).status, "completed");
  });

  test("does not stop the first job from finishing late", async (t) => {
    const { shop, api } = await serveWorkshop(t, { heartbeat_seconds: 0.5, attempts: 100 });
    const id = await api.submit("work");
    const first = await shop.call(id);
    await api.reaches(id, (task) => task.attempts?.last_error);
    assert.equal(await first.callback({}), 200);
    assert.equal(await first.callback({ state: "completed", text: "Late." }), 200);
    assert.equal(textOf((await api.finished(id)).result_message), "Late.");
  });

  test("is no fault while the task waits for input", async (t) => {
    const { shop, api } = await serveWorkshop(t, { heartbeat_seconds: 2, attempts: 1 });
    const asking = await api.submit("asking");
    await shop.finish(asking, { state: "input-required", text: "Which?" });
    await api.finished(await api.submit("silent"));
    assert.equal((await api.get(`/a2a/tasks/${asking}`)).json.waiting_for, "input");
  });
});

describe("a heartbeat", { concurrency: true }, () => {
  for (const [what, update] of [
    ["of {}", {}],
    ["that is a progress note", { text: "Still here." }],
  ]) {
    test(`${what} keeps its job alive while a later, silent one dies`, async (t) => {
      const { shop, api } = await serveWorkshop(t, { heartbeat_seconds: 2, attempts: 2 });
      const [alive, silent] = await submitInOrder(api, ["alive", "silent"]);
      const beat = async () => {
        const { status, text } = await shop.post(alive, update);
        if (status !== 200) throw new Error(`${status} ${text}`);
        return (await api.get(`/a2a/tasks/${silent}`)).json.status === "failed";
      };
      await until(beat, { interval: 200 });
      await shop.finish(alive);
      assert.deepEqual([(await api.finished(alive)).status, shop.callsFor(alive).length], ["completed", 1]);
    });
  }

  for (const settings of [{ heartbeat_seconds: 600 }, {}]) {
    test(`changes no ETag, note or stream, with ${JSON.stringify(settings)}`, async (t) => {
      const { shop, api } = await serveWorkshop(t, settings);
      shop.step = reply(200, { state: "working", text: "Begun." });
      const id = await api.submit("work");
      await api.reaches(id, (task) => task.status_message === "Begun.");
      const before = await api.get(`/a2a/tasks/${id}`);
      const stream = collect(await api.a2a("shop").subscribe(id));
      for (let beat = 0; beat < 3; beat++) assert.equal((await shop.post(id, {})).status, 200);

      const after = await api.get(`/a2a/tasks/${id}`);
      assert.ok(before.headers.get("etag"));
      assert.deepEqual([after.headers.get("etag"), after.json], [before.headers.get("etag"), before.json]);
      await shop.finish(id);
      assert.equal((await stream.ended).length, 3, "the Task, its answer and its ending");
    });
  }

  test("that could not get through, since the server was down, uses no attempt", async (t) => {
    const { shop, server, api } = await serveWorkshop(t, { heartbeat_seconds: 3, attempts: 1 });
    shop.step = reply(202, { text: "Begun." });
    const id = await api.submit("work");
    await api.reaches(id, (task) => task.status_message === "Begun.");
    for (let outage = 0; outage < 2; outage++) {
      assert.equal((await shop.post(id, {})).status, 200);
      await server.kill();
      // The length of the outage is the input.
      await sleep(3200);
      await server.restart();
    }
    await shop.finish(id);
    assert.deepEqual([(await api.finished(id)).status, shop.calls.length], ["completed", 1]);
  });

  test("tells the agent that its task is cancelled, complete or waiting for input", async (t) => {
    const { shop, api } = await serveWorkshop(t, { heartbeat_seconds: 600 });
    const ids = await submitInOrder(api, ["cancelled", "completed", "asking"]);
    await shop.call(ids[0]);
    await api.post(`/a2a/tasks/${ids[0]}/cancel`);
    await shop.finish(ids[1]);
    await shop.finish(ids[2], { state: "input-required", text: "Which?" });
    for (const id of ids) assert.equal((await shop.post(id, {})).status, 409);
  });

  test("does not resume a task that waits for credentials", async (t) => {
    const { shop, api } = await serveWorkshop(t, { heartbeat_seconds: 600 });
    const id = await api.submit("work");
    await shop.finish(id, { state: "auth-required", text: "Sign in." });
    await shop.post(id, {});
    assert.equal((await api.get(`/a2a/tasks/${id}`)).json.waiting_for, "auth");
  });
});
