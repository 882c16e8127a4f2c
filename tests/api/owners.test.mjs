// Another owner's task does not exist, on any route, cached or not.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { describe, test } from "node:test";
import { LONG_SLEEP, restTask, serve, taskRequests, until } from "../harness/index.mjs";

const server = await serve({ cache: true, edges: 2 });
const owner = await server.client({ org: "acme", sub: "first" });
const tasks = {
  running: await owner.reaches(await owner.submit(LONG_SLEEP), (task) => task.status === "working"),
  waiting: await owner.waiting(await owner.submit("/ask")),
  finished: await owner.finished(await owner.submit("Hello")),
};
await until(async () => (await server.cacheEntries()).length > 0);

/** All that a caller can see of a reply, less what differs between any two requests. */
function observable(reply, id) {
  const { request_id: _, ...body } = reply.json;
  const headers = [...reply.headers].filter(([name]) => !["date", "x-request-id"].includes(name));
  return JSON.stringify({ status: reply.status, headers, body }).replaceAll(id, "ID");
}

describe("a stranger gets what an invented id gets", { concurrency: true }, () => {
  for (const [who, claims] of Object.entries({
    "another org with the same subject": { org: "other", sub: "first" },
    "a subject named like the org": { sub: "acme" },
    "the same subject with no org": { sub: "first" },
    "the org in other letter case": { org: "ACME", sub: "first" },
    "an org whose name goes on like a path": { org: "acme/..", sub: "first" },
  })) {
    test(who, async () => {
      for (const task of Object.values(tasks)) {
        const path = `/a2a/tasks/${task.id}`;
        const options = { headers: { "if-none-match": (await owner.get(path)).headers.get("etag") } };
        // The first edge has the finished task in memory, and the second would find it in the Cache API.
        for (const edge of [0, 1]) {
          const stranger = await server.client(claims, { edge });
          const inventedId = randomUUID();
          const invented = taskRequests(stranger, inventedId, options);
          for (const [name, request] of Object.entries(taskRequests(stranger, task.id, options))) {
            const reply = await request();
            assert.equal(reply.status, 404, name);
            assert.equal(observable(reply, task.id), observable(await invented[name](), inventedId), name);
          }
          assert.deepEqual((await stranger.get("/a2a/tasks")).json.tasks, []);
        }
        assert.deepEqual(restTask(await owner.get(path)), task);
      }
    });
  }
});

test("everyone in an org shares its tasks", async () => {
  const colleague = await server.client({ org: "acme", sub: "second" });
  for (const task of Object.values(tasks)) {
    assert.deepEqual(restTask(await colleague.get(`/a2a/tasks/${task.id}`)), task);
  }
});

test("subjects with no org, or an empty one, share nothing", async () => {
  for (const org of [undefined, "", null]) {
    const [first, second] = [await server.client({ org, sub: "one" }), await server.client({ org, sub: "two" })];
    assert.equal((await second.get(`/a2a/tasks/${await first.submit("Hello")}`)).status, 404, `org ${org}`);
  }
});
