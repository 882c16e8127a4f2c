// A waiting task says what it waits for, and can be used as any other in every dialect.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  agentOsMessage,
  agentOsTask,
  answerOf,
  BINDINGS,
  collect,
  fold,
  LEGACY,
  listen,
  restSend,
  restTask,
  stateOf,
  textOf,
  until,
  WAIT,
} from "../harness/index.mjs";
import { FOR_A_MESSAGE, FOR_A_SLOT, serveWorkshop } from "./workshop.mjs";

const ANSWER = { state: "completed", artifacts: [{ artifactId: "answer", parts: [{ text: "At nine." }] }] };
const TALK = { context_id: "talk" };
const IN_TALK = { contextId: "talk" };
const AT_SHOP = { agent: "shop" };

function cases(settings, note) {
  /** An agent that is busy until `release()`, and then answers every call at once. */
  async function busy(t, options) {
    const stage = await serveWorkshop(t, settings, options);
    const first = await stage.api.submit("first", TALK);
    await stage.shop.call(first);
    stage.shop.step = (call) => call.reply(200, ANSWER);
    return { ...stage, release: () => stage.shop.finish(first) };
  }

  function assertA2aWaits(task) {
    assert.equal(stateOf(task), "submitted");
    assert.match(textOf(task.status.message), note);
    assert.deepEqual(task.history.map(textOf), ["When?"]);
  }

  test("is polled and listed in every dialect, and keeps no trace of its wait", async (t) => {
    const { api, shop, release } = await busy(t);
    const sent = await api.post("/a2a/tasks", restSend("When?", TALK));
    assert.deepEqual([sent.status, sent.json.status], [202, "submitted"]);
    const { id } = sent.json;

    const polled = restTask(await api.get(`/a2a/tasks/${id}`));
    const listed = await until(async () =>
      (await api.get("/a2a/tasks?status=submitted")).json.tasks.find((task) => task.id === id),
    );
    for (const task of [polled, listed]) {
      assert.deepEqual([task.status, task.attempts, task.waiting_for], ["submitted", undefined, undefined]);
      assert.match(task.status_message, note);
    }
    for (const binding of BINDINGS) {
      const caller = api.a2a("shop", binding);
      assertA2aWaits(await caller.get(id));
      if (binding === LEGACY) continue;
      const { tasks } = await caller.call("ListTasks", { status: "TASK_STATE_SUBMITTED" });
      assert.match(textOf(tasks.find((task) => task.id === id).status.message), note);
    }
    const { status } = agentOsTask(await api.agentOs("tasks:get", { id }, AT_SHOP));
    assert.equal(status.state, "submitted");
    assert.match(textOf(status.message), note);

    await release();
    const task = await api.finished(id);
    assert.deepEqual([task.messages.map(textOf), task.attempts], [["When?", "At nine."], { count: 1 }]);
    const others = [await api.a2a("shop").get(id), (await api.agentOs("tasks:get", { id }, AT_SHOP)).json];
    assert.doesNotMatch(JSON.stringify([task, others, shop.callsFor(id)[0].body]), note);
  });

  test("stops saying so once it has started", async (t) => {
    const { api, shop, release } = await busy(t);
    shop.step = (call) => call.reply(202);
    const id = await api.submit("When?", TALK);
    await release();
    await shop.call(id);
    assert.equal((await api.reaches(id, (task) => task.status === "working")).status_message, undefined);
  });

  test("holds blocking sends and polls until it has its answer", async (t) => {
    const { api, server, release } = await busy(t, { instrument: true });
    const id = await api.submit("When?", TALK);
    const rest = [api.get(`/a2a/tasks/${id}`, WAIT), api.post("/a2a/tasks", restSend("When?", TALK), WAIT)];
    const a2a = BINDINGS.map((binding) => api.a2a("shop", binding).send("When?", IN_TALK));
    const agentOs = api.agentOs("message:send", { message: agentOsMessage("When?", IN_TALK) }, AT_SHOP);
    await until(async () => (await api.get("/a2a/tasks")).json.tasks.length === 7);
    await until(async () => (await server.stats()).openRequests === 6);

    await release();
    for (const reply of await Promise.all(rest)) assert.equal(textOf(restTask(reply).result_message), "At nine.");
    for (const task of await Promise.all(a2a)) assert.equal(answerOf(task), "At nine.");
    assert.deepEqual(agentOsTask(await agentOs).history.map(textOf), ["When?", "At nine."]);
  });

  test("is streamed from its wait to its answer", async (t) => {
    const { api, release } = await busy(t);
    const streams = [];
    for (const binding of BINDINGS) {
      const caller = api.a2a("shop", binding);
      const sent = collect(await caller.sendStream("When?", IN_TALK));
      const { task } = await until(() => sent.events[0]);
      streams.push(sent, collect(await caller.subscribe(task.id)));
    }
    for (const { events } of streams) {
      // A 0.3 stream has the note as data, since some clients take each text there for the answer.
      const noted = ([part] = []) => part?.text ?? part?.data.waiting;
      await until(() => events.length > 0 && note.test(noted(fold(events).status.message?.parts)));
      assert.equal(stateOf(fold(events)), "submitted");
    }
    const agentOs = collect(await api.agentOsStream(agentOsMessage("When?", IN_TALK), AT_SHOP), ({ json }) => json);
    await until(() => agentOs.events[0]);

    await release();
    for (const { ended } of streams) {
      const task = fold(await ended);
      assert.deepEqual([stateOf(task), answerOf(task)], ["completed", "At nine."]);
    }
    const results = (await agentOs.ended).map(({ result }) => result);
    assert.equal(results.map(({ artifact }) => textOf(artifact)).join(""), "At nine.");
    assert.equal(results.at(-1).status.state, "completed");
  });

  test("is cancelled in every dialect, and its agent never hears of it", async (t) => {
    const { api, shop, release } = await busy(t);
    const cancels = [
      (id) => api.post(`/a2a/tasks/${id}/cancel`),
      (id) => api.agentOs("tasks:cancel", { id }, AT_SHOP),
      (id) => api.post(`/a2a/tasks/${id}/cancel`).then(() => api.delete(`/a2a/tasks/${id}`)),
      ...BINDINGS.map((binding) => (id) => api.a2a("shop", binding).cancel(id)),
    ];
    for (const cancel of cancels) {
      const id = await api.submit("never", TALK);
      const stream = collect(await api.a2a("shop").subscribe(id));
      await cancel(id);
      const task = fold(await stream.ended);
      assert.equal(stateOf(task), "canceled");
      assert.doesNotMatch(textOf(task.status.message), note);
    }
    const last = await api.submit("last", TALK);
    await release();
    await api.finished(last);
    assert.deepEqual(shop.texts, ["first", "last"]);
    assert.equal(shop.handler.requests.length, 2);
  });

  test("tells its webhooks of its answer, whether they came with the send or later", async (t) => {
    const receiver = await listen();
    t.after(receiver.close);
    const { api, release } = await busy(t, { vars: { WEBHOOK_ALLOW_HOSTS: [receiver.host] } });
    const paths = [];
    const hook = () => ({ url: receiver.url + paths.at(paths.push(`/${paths.length}`) - 1) });
    for (const binding of BINDINGS) {
      const caller = api.a2a("shop", binding);
      const task = await caller.start("When?", IN_TALK, { taskPushNotificationConfig: { id: "sent", ...hook() } });
      assertA2aWaits(task);
      await caller.addWebhook(task.id, { id: "added", ...hook() });
    }
    await release();
    for (const path of paths) {
      const bodies = () => receiver.requests.filter((request) => request.path === path).map(({ text }) => text);
      await until(() => /completed/i.test(bodies().at(-1)));
      assert.match(bodies().join(), /At nine\./);
    }
  });
}

describe("a task that waits for a slot", { concurrency: true }, () => cases({ max_concurrency: 1 }, FOR_A_SLOT));
describe("a task that waits for an earlier message", { concurrency: true }, () =>
  cases({ ordered: true }, FOR_A_MESSAGE),
);
