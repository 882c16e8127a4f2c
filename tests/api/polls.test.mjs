// Polls: where the answer comes from, ETags, and holding a poll with Prefer: wait.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  agentOsTask,
  LONG_SLEEP,
  recordingAgent,
  restParts,
  restSend,
  restTask,
  serve,
  textOf,
  until,
  WAIT,
} from "../harness/index.mjs";

const server = await serve({ instrument: true, cache: true, edges: 2 });
const api = await server.client();
const farApi = await server.client({}, { edge: 1 });
const source = (reply) => reply.headers.get("x-task-source");
const taskCalls = async () => (await server.stats()).taskCalls;
const working = (id) => api.reaches(id, (task) => task.status === "working");

// These count calls to objects, so they run one at a time.
describe("the source of a poll", () => {
  test("is memory for a finished task's second poll, with no call to its object", async () => {
    const { id } = await api.finished(await api.submit("Hello"));
    const before = await taskCalls();
    const [rest, other] = [await api.get(`/a2a/tasks/${id}`), await api.agentOs("tasks:get", { id })];
    assert.deepEqual([restTask(rest).status, source(rest)], ["completed", "memory"]);
    assert.deepEqual([agentOsTask(other).status.state, source(other)], ["completed", "memory"]);
    assert.equal(await taskCalls(), before);
  });

  test("is memory after a held poll has seen the task end", async () => {
    const path = `/a2a/tasks/${await api.submit("/sleep 0.5")}`;
    assert.equal((await api.get(path, { headers: { prefer: "wait=30" } })).json.status, "completed");
    assert.equal(source(await api.get(path)), "memory");
  });

  test("is the Cache API in another isolate, and then its memory", async () => {
    const { id } = await api.finished(await api.submit("Hello, wörld"));
    const first = await api.get(`/a2a/tasks/${id}`);
    const entry = await until(async () => (await server.cacheEntries()).find(({ text }) => text.includes(id)));
    assert.ok(entry.seconds > 0 && entry.seconds <= 300, `kept for ${entry.seconds} s`);
    const before = await taskCalls();
    for (const expected of ["cache", "memory"]) {
      const reply = await farApi.get(`/a2a/tasks/${id}`);
      assert.deepEqual([source(reply), reply.text], [expected, first.text]);
      assert.equal(reply.headers.get("etag"), first.headers.get("etag"));
      assert.equal(reply.headers.get("cache-control"), "private, no-cache");
    }
    assert.equal(await taskCalls(), before);
  });

  test("is the object for an open task, which never enters the Cache API", async () => {
    const { id } = await api.waiting(await api.submit("/ask"));
    assert.equal(source(await farApi.get(`/a2a/tasks/${id}`)), "object");
    assert.ok(!(await server.cacheEntries()).some(({ text }) => text.includes(id)));
    await api.post(`/a2a/tasks/${id}/cancel`);
    assert.equal(restTask(await farApi.get(`/a2a/tasks/${id}`)).status, "cancelled");
  });

  test("is the object and then memory where there is no Cache API", async (t) => {
    const own = await serve({}, t);
    const client = await own.client();
    const task = await client.finished(await client.submit("Hello"));
    await own.restart();
    for (const expected of ["object", "memory"]) {
      const reply = await client.get(`/a2a/tasks/${task.id}`);
      assert.deepEqual([source(reply), reply.json], [expected, task]);
    }
  });
});

describe("an ETag", { concurrency: true }, () => {
  test("gives 304 until the task changes", async () => {
    const path = `/a2a/tasks/${(await api.waiting(await api.submit("/ask"))).id}`;
    const first = await api.get(path);
    assert.equal(first.headers.get("cache-control"), "private, no-cache");
    const headers = { "if-none-match": first.headers.get("etag") };
    const same = await api.get(path, { headers });
    assert.deepEqual([same.status, same.text, same.headers.get("etag")], [304, "", headers["if-none-match"]]);
    await api.post(`${path}/cancel`);
    const changed = await api.get(path, { headers });
    assert.equal(restTask(changed).status, "cancelled");
    assert.notEqual(changed.headers.get("etag"), headers["if-none-match"]);
  });

  test("is matched weakly, in a list, and by a star", async () => {
    const path = `/a2a/tasks/${(await api.finished(await api.submit("Hello"))).id}`;
    // A proxy that compresses the reply marks its ETag as weak.
    const strong = (await api.get(path)).headers.get("etag").replace(/^W\//, "");
    for (const [value, status] of [
      [strong, 304],
      [`W/${strong}`, 304],
      [`"other", ${strong}`, 304],
      ["*", 304],
      ['"other"', 200],
      ["junk", 200],
    ]) {
      assert.equal((await api.get(path, { headers: { "if-none-match": value } })).status, status, value);
    }
  });

  test("gives no 304 to a POST", async () => {
    const { id } = await api.finished(await api.submit("Hello"));
    const headers = { "if-none-match": (await api.agentOs("tasks:get", { id })).headers.get("etag") };
    assert.equal(agentOsTask(await api.agentOs("tasks:get", { id }, { headers })).id, id);
  });
});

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

  test("leaves the task running when the caller hangs up", async (t) => {
    const agent = await recordingAgent(t);
    const client = await (await serve({ vars: { AGENTS: { agent: agent.settings } } }, t)).client();
    const hangUp = new AbortController();
    const held = client.post("/a2a/tasks", restSend("hold"), { ...WAIT, signal: hangUp.signal });
    const { id } = await until(async () => (await client.get("/a2a/tasks")).json.tasks[0]);
    hangUp.abort();
    await assert.rejects(held, { name: "AbortError" });
    agent.release();
    assert.equal(textOf((await client.finished(id)).result_message), "hold");
  });
});
