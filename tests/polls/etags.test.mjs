// Conditional polls.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { agentOsTask, atOnce, HTTP, restTask, serve, stateOf } from "../harness/index.mjs";

const server = await serve({ cache: true });
const api = await server.client();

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

  test("and a body are their own task's, among many polls at once", async () => {
    const tasks = await atOnce(20, async (index) => api.finished(await api.submit(`Task ${index}`)));
    const alone = [];
    for (const { id } of tasks) alone.push(await api.get(`/a2a/tasks/${id}`));
    assert.equal(new Set(alone.map((reply) => reply.headers.get("etag"))).size, tasks.length);
    await atOnce(400, async (index) => {
      const place = Math.floor(index / 2) % tasks.length;
      const reply = await api.get(`/a2a/tasks/${tasks[place].id}`);
      assert.equal(restTask(reply).id, tasks[place].id);
      assert.equal(reply.headers.get("etag"), alone[place].headers.get("etag"));
    });
  });

  test("gives no 304 to a POST", async () => {
    const { id } = await api.finished(await api.submit("Hello"));
    const headers = { "if-none-match": (await api.agentOs("tasks:get", { id })).headers.get("etag") };
    assert.ok(headers["if-none-match"]);
    assert.equal(agentOsTask(await api.agentOs("tasks:get", { id }, { headers })).id, id);
  });
});

test("an HTTP+JSON poll gives 304 for its ETag", async () => {
  const echo = api.a2a("echo", HTTP);
  const { id } = await echo.send("/ask");
  const known = { "if-none-match": (await echo.request("GetTask", { id })).headers.get("etag") };
  assert.equal((await echo.request("GetTask", { id }, known)).status, 304);
  await echo.cancel(id);
  assert.equal(stateOf(await echo.call("GetTask", { id }, known)), "canceled");
});
