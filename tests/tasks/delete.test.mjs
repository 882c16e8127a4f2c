// Deleting a finished task erases it from storage, the list, its context and pending webhooks.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { describe, test } from "node:test";
import {
  agentOsMessage,
  agentOsTask,
  listen,
  LONG_SLEEP,
  restError,
  restSend,
  restTask,
  serve,
  storedText,
  taskRequests,
  until,
  WAIT,
} from "../harness/index.mjs";

const server = await serve({ edges: 2 });
const api = await server.client();
// This isolate polls nothing before it is deleted, so it holds no copy that has yet to lapse.
const farApi = await server.client({}, { edge: 1 });

async function remove(client, id) {
  assert.equal((await client.delete(`/a2a/tasks/${id}`)).status, 202);
}

function untilUnlisted(client, id) {
  return until(async () => !(await client.get("/a2a/tasks")).json.tasks.some((task) => task.id === id));
}

describe("a delete", { concurrency: true }, () => {
  test("erases the content at once, and the task is then unknown on every route", async () => {
    const content = randomUUID();
    const { id } = await api.finished(await api.submit(content, { metadata: { content }, context_id: content }));
    await until(async () => (await api.get("/a2a/tasks")).json.tasks.some((task) => task.id === id));
    assert.ok(storedText(server, "TaskObject").includes(content));
    await remove(api, id);
    assert.ok(!storedText(server, "TaskObject").includes(content));
    for (const [name, request] of Object.entries(taskRequests(farApi, id))) {
      assert.equal((await request()).status, 404, name);
    }
    await untilUnlisted(api, id);
    await until(() => !storedText(server).includes(content));
  });

  test("is 409 for a running or a waiting task, and works once that is cancelled", async () => {
    for (const id of [await api.submit(LONG_SLEEP), (await api.waiting(await api.submit("/ask"))).id]) {
      restError(await api.delete(`/a2a/tasks/${id}`), 409);
      assert.equal((await api.post(`/a2a/tasks/${id}/cancel`)).status, 200);
      await remove(api, id);
    }
  });

  test("needs a send scope", async () => {
    const task = await api.finished(await api.submit("Hello"));
    restError(await (await server.client({ scope: "discovery" })).delete(`/a2a/tasks/${task.id}`), 403);
    assert.deepEqual(restTask(await farApi.get(`/a2a/tasks/${task.id}`)), task);
  });

  test("lets the same message make a new task, which is replayed in its turn", async () => {
    const params = { message: agentOsMessage("Hello") };
    const send = async () => agentOsTask(await api.agentOs("message:send", params)).id;
    const ids = [];
    for (let round = 0; round < 3; round++) {
      const id = await send();
      assert.ok(!ids.includes(id));
      assert.equal(await send(), id);
      ids.push(id);
      await remove(api, id);
    }
  });

  test("outlasts a kill straight after it", async (t) => {
    const own = await serve({}, t);
    const client = await own.client();
    const { id } = await client.finished(await client.submit("Forget me"));
    await until(() => storedText(own, "IndexObject").includes(id));
    await remove(client, id);
    await own.restart();
    await until(() => !storedText(own, "IndexObject").includes(id), { interval: 250 });
    assert.ok(!storedText(own).includes("Forget me"));
    restError(await client.get(`/a2a/tasks/${id}`), 404);
  });

  test("takes the turn out of its context", async (t) => {
    const model = await listen((_request, response) => {
      const chunk = { choices: [{ index: 0, delta: { content: "Noted" }, finish_reason: "stop" }] };
      response.setHeader("content-type", "text/event-stream");
      response.end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
    });
    t.after(model.close);
    const AGENTS = { model: { kind: "openai", url: model.url, model: "any" } };
    const client = await (await serve({ vars: { AGENTS } }, t)).client();
    const say = async (text) => restTask(await client.post("/a2a/tasks", restSend(text, { context_id: "chat" }), WAIT));
    const { id } = await say("First");
    await say("Second");
    assert.match(model.requests.at(-1).text, /First/);
    await remove(client, id);
    await say("Third");
    assert.match(model.requests.at(-1).text, /Second/);
    assert.doesNotMatch(model.requests.at(-1).text, /First/);
  });

  test("stops the task's pending webhooks", async (t) => {
    const receiver = await listen((_request, response) => response.writeHead(503).end());
    t.after(receiver.close);
    const client = await (await serve({ vars: { WEBHOOK_ALLOW_HOSTS: [receiver.host] } }, t)).client();
    const tries = (id) => receiver.requests.filter(({ path }) => path === `/${id}`).length;
    const failingWebhook = async () => {
      const { id } = await client.finished(await client.submit("Hello"));
      await client.rpc("echo", "CreateTaskPushNotificationConfig", { taskId: id, url: `${receiver.url}/${id}` });
      await until(() => tries(id) > 0);
      return id;
    };
    const deleted = await failingWebhook();
    await remove(client, deleted);
    // A later task's retries are the clock: by its second, the deleted one's would have been due.
    const kept = await failingWebhook();
    const before = tries(deleted);
    await until(() => tries(kept) >= 3);
    assert.equal(tries(deleted), before);
  });
});
