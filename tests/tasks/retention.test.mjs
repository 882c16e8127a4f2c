// A finished task is purged after RETENTION_SECONDS, from everywhere. An open one stays.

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
  until,
  WAIT,
} from "../harness/index.mjs";

// Long enough for a busy machine to look at the task before it goes.
const vars = { RETENTION_SECONDS: 8 };
const untilGone = (api, id) => until(async () => (await api.get(`/a2a/tasks/${id}`)).status === 404);
const taskObjects = (server) => server.storage().filter(({ className }) => className === "TaskObject");

describe("with a short retention", { concurrency: true }, () => {
  test("a finished task leaves polls, caches, the list and storage, and open ones stay", async (t) => {
    const server = await serve({ vars, cache: true, edges: 2 }, t);
    const [api, farApi] = [await server.client(), await server.client({}, { edge: 1 })];
    const open = [await api.submit(LONG_SLEEP), await api.submit("/ask")];
    const content = randomUUID();
    const { id } = restTask(await api.post("/a2a/tasks", restSend(content), WAIT));
    for (const client of [api, farApi]) restTask(await client.get(`/a2a/tasks/${id}`));
    assert.ok(storedText(server).includes(content));

    await untilGone(api, id);
    restError(await farApi.get(`/a2a/tasks/${id}`), 404);
    await until(async () => (await server.cacheEntries()).length === 0);
    await until(() => taskObjects(server).length === open.length && !storedText(server).includes(id));
    assert.ok(!storedText(server).includes(content));
    const listed = (await api.get("/a2a/tasks")).json.tasks.map((task) => task.id);
    assert.deepEqual(listed.toSorted(), open.toSorted());
    for (const openId of open) assert.equal(restTask(await api.get(`/a2a/tasks/${openId}`)).status, "working");
  });

  /** A task past its retention, which is still stored because its webhook's receiver is down. */
  async function owedToWebhook(t) {
    const receiver = await listen((_request, response) => response.writeHead(503).end());
    t.after(receiver.close);
    const server = await serve({ vars: { RETENTION_SECONDS: 1, WEBHOOK_ALLOW_HOSTS: [receiver.host] } }, t);
    const api = await server.client();
    const [content, token] = [randomUUID(), randomUUID()];
    const { id } = await api.a2a().start(content, {}, { taskPushNotificationConfig: { url: receiver.url, token } });
    await untilGone(api, id);
    const holds = () => [content, token].filter((secret) => storedText(server).includes(secret)).length;
    assert.equal(holds(), 2);
    return { server, api, holds, path: `/a2a/tasks/${id}` };
  }

  test("its owner can erase a task that a dead webhook keeps", async (t) => {
    const { api, holds, path } = await owedToWebhook(t);
    assert.equal((await api.delete(path)).status, 202);
    await until(() => holds() === 0);
    restError(await api.delete(path), 404);
  });

  test("no one else can erase such a task, or learn that it is there", async (t) => {
    const { server, holds, path } = await owedToWebhook(t);
    restError(await (await server.client({ org: "another" })).delete(path), 404);
    for (const scope of ["discovery", "agents:other:run"]) {
      assert.ok([403, 404].includes((await (await server.client({ scope })).delete(path)).status), scope);
    }
    assert.equal(holds(), 2);
  });

  test("such a task can be erased after a restart, and once its agent is gone", async (t) => {
    const { server, api, holds, path } = await owedToWebhook(t);
    await server.restart({ vars: { AGENTS: { renamed: { kind: "echo" } } } });
    assert.equal((await api.delete(path)).status, 202);
    await until(() => holds() === 0);
  });

  test("the purge happens through a restart, with no traffic", async (t) => {
    const server = await serve({ vars }, t);
    restTask(await (await server.client()).post("/a2a/tasks", restSend("Hello"), WAIT));
    assert.equal(taskObjects(server).length, 1);
    await server.restart();
    await until(() => taskObjects(server).length === 0, { interval: 250 });
  });

  test("the same message after the purge is a new task, which the old ETag does not match", async (t) => {
    const api = await (await serve({ vars }, t)).client();
    const params = { message: agentOsMessage("Hello") };
    const { id } = agentOsTask(await api.agentOs("message:send", params));
    const old = await api.get(`/a2a/tasks/${id}`);
    await untilGone(api, id);
    const again = await api.agentOs("message:send", params);
    assert.equal(again.headers.get("idempotent-replayed"), null);
    const headers = { "if-none-match": old.headers.get("etag") };
    const task = restTask(await api.get(`/a2a/tasks/${agentOsTask(again).id}`, { headers }));
    assert.notEqual(task.created_at, restTask(old).created_at);
  });
});
