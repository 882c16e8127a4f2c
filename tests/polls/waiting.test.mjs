// Holding a poll or a send with Prefer: wait.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  agentOsTask,
  LONG_SLEEP,
  restParts,
  restSend,
  restTask,
  serve,
  textOf,
  until,
  WAIT,
} from "../harness/index.mjs";

const server = await serve();
const api = await server.client();
const working = (id) => api.reaches(id, (task) => task.status === "working");

describe("Prefer: wait", { concurrency: true }, () => {
  test("holds a poll until the task ends, in both dialects", async () => {
    const id = await api.submit("/count 10 100");
    const [rest, other] = await Promise.all([
      api.get(`/a2a/tasks/${id}`, WAIT),
      api.agentOs("tasks:get", { id }, WAIT),
    ]);
    assert.equal(textOf(restTask(rest).result_message), "1 2 3 4 5 6 7 8 9 10 ");
    assert.equal(agentOsTask(other).status.state, "completed");
  });

  test("holds a poll until the task needs input", async () => {
    assert.equal(restTask(await api.get(`/a2a/tasks/${await api.submit("/ask")}`, WAIT)).waiting_for, "input");
  });

  test("holds a poll until the task differs from its ETag", async (t) => {
    const own = await serve({ instrument: true }, t);
    const client = await own.client();
    const path = `/a2a/tasks/${(await client.waiting(await client.submit("/ask"))).id}`;
    const etag = (await client.get(path)).headers.get("etag");
    const before = (await own.stats()).taskCalls;
    const held = client.get(path, { headers: { ...WAIT.headers, "if-none-match": etag } });
    await until(async () => (await own.stats()).taskCalls > before);
    await client.post(`${path}/cancel`);
    assert.equal(restTask(await held).status, "cancelled");
  });

  test("gives the task as it is, or 304, when the time runs out", async () => {
    const path = `/a2a/tasks/${(await working(await api.submit(LONG_SLEEP))).id}`;
    const reply = await api.get(path, { headers: { prefer: "wait=1" } });
    assert.equal(restTask(reply).status, "working");
    const headers = { prefer: "wait=1", "if-none-match": reply.headers.get("etag") };
    assert.equal((await api.get(path, { headers })).status, 304);
  });

  test("gives a send its finished task, or 202 when the time runs out", async () => {
    assert.equal(restTask(await api.post("/a2a/tasks", restSend("/sleep 1"), WAIT)).status, "completed");
    const slow = await api.post("/a2a/tasks", restSend(LONG_SLEEP), { headers: { prefer: "wait=1" } });
    assert.equal(slow.status, 202);
    assert.ok(slow.headers.get("location").endsWith(slow.json.id));
  });

  test("gives an answer its finished task", async () => {
    const { id } = await api.waiting(await api.submit("/ask"));
    const task = restTask(await api.post(`/a2a/tasks/${id}/messages`, { parts: restParts("Blue") }, WAIT));
    assert.equal(textOf(task.result_message), "Blue");
  });

  for (const prefer of ["respond-async, wait=30", "Wait=30", 'wait="30"', "wait=99999"]) {
    test(`is understood as ${prefer}`, async () => {
      const reply = await api.post("/a2a/tasks", restSend("/count 3 100"), { headers: { prefer } });
      assert.equal(restTask(reply).status, "completed");
    });
  }

  test("is ignored when it makes no sense", async () => {
    for (const prefer of ["wait", "wait=soon", "wait=-1", "return=minimal"]) {
      assert.equal((await api.post("/a2a/tasks", restSend(LONG_SLEEP), { headers: { prefer } })).status, 202);
    }
  });
});
