// Webhook delivery: in order and at least once, whatever the receiver or the server goes through.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, describe, test } from "node:test";
import {
  answerOf,
  BINDINGS,
  counted,
  fromLegacy,
  HTTP,
  LEGACY,
  listen,
  shaped,
  startPuppet,
  startServer,
  stateOf,
  textOf,
  until,
} from "../harness/index.mjs";

const behaviours = new Map();
const receiver = await listen((request, response) => behaviours.get(request.path)(request, response));
const redirectTarget = await listen();
const puppet = await startPuppet();
const vars = {
  AGENTS: puppet.agents,
  DEFAULT_AGENT: "echo",
  WEBHOOK_ALLOW_HOSTS: [receiver.host, redirectTarget.host],
};
const server = await startServer({ vars });
after(() => Promise.all([server.stop(), receiver.close(), redirectTarget.close(), puppet.close()]));
const api = await server.client();
const echo = api.a2a();

const idOf = (request) => request.headers["webhook-id"];
const payloadOf = ({ json }) =>
  json.kind ? fromLegacy.event(shaped("0.3", "task", json)) : shaped("1.0", "event", json);
const chunksOf = (requests) => requests.flatMap(({ json }) => json.artifactUpdate?.artifact ?? []).map(textOf);

/** A path on the receiver. `statusFor(n)` answers its nth request, or leaves it hanging with null. */
function endpoint(statusFor = () => 200, headers = {}) {
  const path = `/${randomUUID()}`;
  const [requests, accepted] = [[], []];
  behaviours.set(path, (request, response) => {
    const status = statusFor(requests.push(request));
    if (status === 200) accepted.push(request);
    if (status !== null) response.writeHead(status, headers).end();
  });
  const receives = (state) =>
    until(() => accepted.some((request) => stateOf(request.json.kind ? payloadOf(request) : request.json) === state), {
      timeout: 90_000,
    });
  return { url: receiver.url + path, requests, accepted, receives };
}

const notify = (url, fields) => ({ taskPushNotificationConfig: { url, ...fields } });

describe("webhook delivery", { concurrency: true, timeout: 150_000 }, () => {
  for (const binding of BINDINGS) {
    const caller = api.a2a("echo", binding);

    test(`${binding}: a delivery has the credentials, the token, a length and an id of its own`, async () => {
      const hook = endpoint();
      const secrets = { token: "the-token", authentication: { scheme: "Basic", credentials: "dTpw" } };
      await caller.start("grüße", {}, notify(hook.url, secrets));
      await hook.receives("completed");
      for (const { method, headers, text, json } of hook.requests) {
        shaped(caller.version, binding === LEGACY ? "task" : "event", json);
        assert.deepEqual([method, headers.authorization], ["POST", "Basic dTpw"]);
        assert.equal(headers["x-a2a-notification-token"], "the-token");
        assert.equal(headers["a2a-notification-token"], "the-token");
        assert.equal(Number(headers["content-length"]), Buffer.byteLength(text));
        assert.match(headers["content-type"], /^application\/(a2a\+)?json/);
      }
      assert.equal(new Set(hook.requests.map(idOf).filter(Boolean)).size, hook.requests.length);
    });

    test(`${binding}: a webhook on a finished task gets its final state`, async () => {
      const hook = endpoint();
      await caller.addWebhook((await caller.send("/fail")).id, { url: hook.url });
      await hook.receives("failed");
      assert.deepEqual(hook.requests.map(payloadOf).map(stateOf), ["failed"]);
    });
  }

  test("1.0 gets the events of a stream, and 0.3 whole Tasks, on one task", async () => {
    const [modern, legacy] = [endpoint(), endpoint()];
    const { id } = await echo.send("/ask");
    await api.a2a("echo", HTTP).addWebhook(id, { url: modern.url });
    await api.a2a("echo", LEGACY).addWebhook(id, { url: legacy.url });
    const { events } = await api.a2a().subscribe(id);
    const task = await echo.send("blue", { taskId: id });
    await Promise.all([modern.receives("completed"), legacy.receives("completed")]);
    const [, ...streamed] = await Array.fromAsync(events);
    const [question, ...later] = modern.requests;
    assert.equal(question.json.statusUpdate.status.state, "TASK_STATE_INPUT_REQUIRED");
    assert.deepEqual(
      later.map(({ json }, index) => ({ id: streamed[index]?.id, ...json })),
      streamed,
    );
    assert.deepEqual(payloadOf(legacy.requests.at(-1)), { task });
  });

  test("a long answer reaches 1.0 chunk by chunk, and 0.3 as a few Tasks", async () => {
    const [modern, legacy] = [endpoint(), endpoint()];
    await echo.start("/count 200", {}, notify(modern.url));
    await api.a2a("echo", LEGACY).start("/count 200", {}, notify(legacy.url));
    await Promise.all([modern.receives("completed"), legacy.receives("completed")]);
    assert.equal(chunksOf(modern.requests).join(""), counted(200));
    assert.ok(legacy.requests.length <= 5, `${legacy.requests.length} deliveries`);
    assert.equal(answerOf(legacy.requests.at(-1).json), counted(200));
  });

  test("a 0.3 receiver that is over 16 Tasks behind skips to the newest", async () => {
    let status = 503;
    const hook = endpoint(() => status);
    const { id } = await api.a2a("puppet", LEGACY).start("work", {}, notify(hook.url));
    const turn = await puppet.turn(id);
    for (let step = 0; step < 20; step++) await turn.update({ text: `step ${step}` });
    await turn.complete("done");
    status = 200;
    await hook.receives("completed");
    assert.equal(hook.accepted.length, 2);
  });

  test("a fast 0.3 receiver is sent a few times a large task's size, with its question and its ending", async () => {
    const hook = endpoint();
    const caller = api.a2a("puppet", LEGACY);
    const { id } = await caller.start("work", {}, notify(hook.url));
    const turn = await puppet.turn(id);
    const [steps, text] = [250, "x".repeat(8000)];
    for (let step = 0; step < steps; step++) {
      await turn.update({
        text: `step ${step}`,
        artifacts: [{ artifactId: "answer", parts: [{ text }], append: true }],
      });
    }
    await turn.update({ state: "input-required", text: "More?" });
    await hook.receives("input-required");
    await caller.cancel(id);
    await hook.receives("canceled");
    const sizes = hook.requests.map((request) => request.text.length);
    const copies = sizes.reduce((sum, size) => sum + size) / sizes.at(-1);
    assert.ok(sizes.at(-1) > steps * text.length);
    assert.ok(copies < 15, `${copies} times the task, in ${sizes.length} deliveries`);
  });

  test("a large task's newest note reaches 0.3 though nothing follows it", async () => {
    const hook = endpoint();
    const { id } = await api.a2a("puppet", LEGACY).start("work", {}, notify(hook.url));
    const turn = await puppet.turn(id);
    await turn.append("x".repeat(70_000));
    for (let step = 0; step <= 30; step++) await turn.update({ text: `step ${step}` });
    await until(() => hook.requests.at(-1)?.text.includes("step 30"), { timeout: 90_000 });
    assert.ok(hook.requests.length < 20, `${hook.requests.length} deliveries`);
  });

  test("after two 503s with a restart between, every event arrives in order, with a stable id", async (t) => {
    const crashing = await startServer({ vars });
    t.after(() => crashing.stop());
    let refusals = Infinity;
    const hook = endpoint(() => (refusals-- > 0 ? 503 : 200));
    await (await crashing.client()).a2a().send("/count 5", {}, notify(hook.url));
    await until(() => hook.requests.length > 0);
    await crashing.kill();
    refusals = 1;
    await crashing.start();
    await hook.receives("completed");
    const tries = hook.requests.slice(0, hook.requests.indexOf(hook.accepted[0]) + 1);
    assert.ok(tries.length >= 3);
    for (const again of tries) assert.deepEqual([idOf(again), again.text], [idOf(tries[0]), tries[0].text]);
    assert.equal(chunksOf(hook.accepted).join(""), counted(5));
  });

  test("a receiver that hangs delays neither the task nor another webhook, and is tried again", async () => {
    const [hanging, healthy] = [endpoint((nth) => (nth === 1 ? null : 200)), endpoint()];
    const { id } = await echo.start("/ask", {}, notify(hanging.url, { id: "hanging" }));
    const stuck = await until(() => hanging.requests[0]);
    await echo.reaches(id, "input-required");
    await echo.send("blue", { taskId: id }, notify(healthy.url, { id: "healthy" }));
    await healthy.receives("completed");
    assert.deepEqual([stuck.closed, hanging.requests.length], [false, 1]);
    await hanging.receives("completed");
    assert.deepEqual([stuck.closed, idOf(hanging.requests[1])], [true, idOf(stuck)]);
  });

  test("a webhook that is deleted between retries gets nothing more", async () => {
    const [deleted, witness] = [endpoint(() => 503), endpoint((nth) => (nth <= 3 ? 503 : 200))];
    const { id: taskId } = await echo.send("hello");
    await echo.addWebhook(taskId, { id: "deleted", url: deleted.url });
    await until(() => deleted.requests.length === 2);
    await echo.call("DeleteTaskPushNotificationConfig", { taskId, id: "deleted" });
    const sent = deleted.requests.length;
    // The witness backs off three times, which outlasts the wait before the deleted one's next try.
    await echo.addWebhook(taskId, { id: "witness", url: witness.url });
    await witness.receives("completed");
    assert.equal(deleted.requests.length, sent);
  });

  for (const status of [302, 307]) {
    test(`a ${status} is not followed, even to a listed host`, async () => {
      const hook = endpoint((nth) => (nth === 1 ? status : 200), { location: redirectTarget.url });
      await echo.addWebhook((await echo.send("hello")).id, { url: hook.url });
      await hook.receives("completed");
      assert.deepEqual(redirectTarget.requests, []);
    });
  }

  test("a dead receiver's backlog is replaced by the whole Task, and the final state arrives", async () => {
    const hook = endpoint((nth) => (nth <= 5 ? 500 : 200));
    await echo.send("/count 1500", {}, notify(hook.url));
    await hook.receives("completed");
    assert.ok(hook.accepted.length <= 2, `${hook.accepted.length} deliveries`);
    assert.equal(answerOf(hook.accepted.map(payloadOf).find(({ task }) => task).task), counted(1500));
  });

  test("a purge waits for a delivery that is being retried", async (t) => {
    const brief = await startServer({ vars: { ...vars, RETENTION_SECONDS: "1" } });
    t.after(() => brief.stop());
    const hook = endpoint((nth) => (nth <= 2 ? 503 : 200));
    await (await brief.client()).a2a().start("/count 3", {}, notify(hook.url));
    await hook.receives("completed");
    assert.equal(chunksOf(hook.accepted).join(""), counted(3));
  });
});
