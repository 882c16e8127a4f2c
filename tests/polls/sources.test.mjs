// Where the answer to a poll comes from: memory, the Cache API or the object.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { agentOsTask, BINDINGS, restTask, serve, until } from "../harness/index.mjs";

const server = await serve({ instrument: true, cache: true, edges: 2 });
const api = await server.client();
const farApi = await server.client({}, { edge: 1 });
const source = (reply) => reply.headers.get("x-task-source");
const taskCalls = async () => (await server.stats()).taskCalls;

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

for (const binding of BINDINGS) {
  const echo = api.a2a("echo", binding);

  test(`${binding}: a repeated poll of a finished task does not reach its object`, async () => {
    const { id } = await echo.send("hello");
    await echo.get(id);
    const before = await server.stats();
    const reply = await echo.request("GetTask", { id });
    assert.equal(reply.headers.get("x-task-source"), "memory");
    assert.equal(reply.headers.get("cache-control"), "private, no-cache");
    assert.equal((await server.stats()).taskCalls, before.taskCalls);
  });
}

test("a cached poll answers with each request's own id", async () => {
  const { id } = await api.a2a().send("hello");
  for (const requestId of ['"text"', "0", "9007199254740993"]) {
    const body = `{"jsonrpc":"2.0","id":${requestId},"method":"GetTask","params":{"id":"${id}"}}`;
    assert.ok((await api.post("/a2a/agents/echo", body)).text.includes(`"id":${requestId}`));
  }
});
