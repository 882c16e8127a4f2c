// An accepted task is never lost and always ends, through kill -9 and with nobody polling.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  atOnce,
  counted,
  LONG_SLEEP,
  recordingAgent,
  restParts,
  restTask,
  serve,
  textOf,
  until,
  WAIT,
} from "../harness/index.mjs";

/** Watches the log, since a poll could be what wakes the task. */
function untilLogged(server, ids, state) {
  const logged = (id) =>
    server.logEntries().some((line) => line.event === "task_state" && line.task_id === id && line.state === state);
  return until(() => ids.every(logged), { timeout: 60_000, interval: 100 });
}

async function serveWithAgent(t, settings) {
  const agent = await recordingAgent(t);
  const AGENTS = { echo: { kind: "echo" }, agent: { ...agent.settings, ...settings } };
  const server = await serve({ vars: { AGENTS }, instrument: true }, t);
  return { agent, server, api: await server.client() };
}

describe("after kill -9 and a restart with no traffic", { concurrency: true }, () => {
  test("20 tasks that were calling their agent complete, using no attempt", async (t) => {
    const { agent, server, api } = await serveWithAgent(t, { attempts: 1 });
    const ids = await atOnce(20, () => api.submit("hold"));
    await until(() => ids.every((id) => agent.callsFor(id).length === 1));
    await server.kill();
    agent.release();
    await server.start();
    await untilLogged(server, ids, "completed");
    for (const id of ids) {
      assert.equal(textOf(restTask(await api.get(`/a2a/tasks/${id}`)).result_message), "hold");
      const keys = agent.callsFor(id).map((call) => call.headers["idempotency-key"]);
      assert.deepEqual(keys, [keys[0], keys[0]]);
    }
  });

  test("20 tasks that had only just been accepted complete", async (t) => {
    const server = await serve({}, t);
    const api = await server.client();
    const ids = await atOnce(20, () => api.submit("/sleep 5"));
    await server.restart();
    await untilLogged(server, ids, "completed");
    for (const id of ids) assert.equal(restTask(await api.get(`/a2a/tasks/${id}`)).status, "completed");
  });

  test("a finished task is unchanged, a waiting one takes its answer, and a running one ends", async (t) => {
    const server = await serve({}, t);
    const api = await server.client();
    const poll = (id) => api.get(`/a2a/tasks/${id}`, WAIT);
    const [finished, waiting] = [await poll(await api.submit("Hello")), await poll(await api.submit("/ask"))];
    const running = await api.reaches(await api.submit("/count 30 100"), (task) => task.status !== "submitted");
    await server.restart();
    await untilLogged(server, [running.id], "completed");

    assert.equal(textOf(restTask(await poll(running.id)).result_message), counted(30));
    for (const before of [finished, waiting]) {
      const now = await poll(before.json.id);
      assert.deepEqual([now.text, now.headers.get("etag")], [before.text, before.headers.get("etag")]);
    }
    const answered = await api.post(`/a2a/tasks/${waiting.json.id}/messages`, { parts: restParts("Blue") }, WAIT);
    assert.equal(textOf(restTask(answered).result_message), "Blue");
  });

  test("a deadline still fires", async (t) => {
    const server = await serve({ vars: { AGENTS: { echo: { kind: "echo", deadline_seconds: 3 } } } }, t);
    const api = await server.client();
    const id = await api.submit(LONG_SLEEP);
    await server.restart();
    await untilLogged(server, [id], "failed");
    assert.equal(restTask(await api.get(`/a2a/tasks/${id}`)).error.code, "DEADLINE_EXCEEDED");
  });

  test("or after only the objects are reset, a running task completes", async (t) => {
    const { agent, server, api } = await serveWithAgent(t);
    const id = await api.submit("hold");
    await until(() => agent.callsFor(id).length === 1);
    assert.equal(await server.resetObjects(), 1);
    agent.release();
    await untilLogged(server, [id], "completed");
    assert.equal(textOf(restTask(await api.get(`/a2a/tasks/${id}`)).result_message), "hold");
  });
});
