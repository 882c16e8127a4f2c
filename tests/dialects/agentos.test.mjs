// The AgentOS dialect, field for field: each state, each error, and what its client relies on.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { describe, test } from "node:test";
import {
  agentOsError,
  agentOsMessage,
  agentOsPath,
  agentOsTask,
  Client,
  listen,
  LONG_SLEEP,
  restTask,
  serve,
  textOf,
} from "../harness/index.mjs";

const server = await serve({ vars: { AGENTS: { echo: { kind: "echo" }, other: { kind: "echo" } } } });
const api = await server.client();
const send = async (text, fields) =>
  agentOsTask(await api.agentOs("message:send", { message: agentOsMessage(text, fields) }));
const get = async (params) => agentOsTask(await api.agentOs("tasks:get", params));
const agentText = (task) =>
  task.history
    .filter(({ role }) => role === "agent")
    .map(textOf)
    .join("");

describe("an AgentOS task", { concurrency: true }, () => {
  test("is read by the documented request", async () => {
    const sent = await send("Hello", { contextId: "context-1" });
    const reply = await api.post(
      "/a2a/agents/echo/v1/tasks:get",
      `\n{\n"id": "request-1",\n"params": {\n"id": "${sent.id}",\n"contextId": "context-1"\n}\n}\n`,
    );
    assert.deepEqual(agentOsTask(reply), sent);
    assert.equal(reply.json.id, "request-1");
    assert.deepEqual([sent.status.state, sent.contextId], ["completed", "context-1"]);
  });

  test("takes `params.contextId` on a send, unless the message has its own", async () => {
    const contextOf = async (fields) => {
      const params = { contextId: "outer", message: agentOsMessage("Hello", fields) };
      return agentOsTask(await api.agentOs("message:send", params)).contextId;
    };
    assert.deepEqual([await contextOf(), await contextOf({ contextId: "inner" })], ["outer", "inner"]);
  });

  test("has its answer in the history exactly once", async () => {
    assert.equal(agentText(await send("Hello")), "Hello");
    assert.equal(agentText(await send("/count 3")), "1 2 3 ");
  });

  test("is 202 when not blocking, then working, then canceled", async () => {
    const params = { message: agentOsMessage(LONG_SLEEP), configuration: { blocking: false } };
    const { id, status } = agentOsTask(await api.agentOs("message:send", params), 202);
    assert.equal(status.state, "submitted");
    await api.reaches(id, (task) => task.status === "working");
    const working = await get({ id });
    assert.deepEqual([working.status.state, agentText(working)], ["working", ""]);
    assert.equal(agentOsTask(await api.agentOs("tasks:cancel", { id })).status.state, "canceled");
    assert.equal((await get({ id })).status.state, "canceled");
    agentOsError(await api.agentOs("tasks:cancel", { id }), 409);
  });

  test("fails with a code", async () => {
    const { status } = await get({ id: (await send("/fail")).id });
    assert.deepEqual([status.state, status.message.metadata.code], ["failed", "AGENT_ERROR"]);
  });

  test("asks for input, takes the answer, and then refuses another", async () => {
    const { id, status } = await send("/ask");
    assert.equal(status.state, "input-required");
    assert.notEqual(textOf(status.message), "");
    const answered = await send("Blue", { taskId: id });
    assert.deepEqual([answered.id, answered.status.state], [id, "completed"]);
    assert.equal(textOf(answered.history.at(-1)), "Blue");
    agentOsError(await api.agentOs("message:send", { message: agentOsMessage("Red", { taskId: id }) }), 409);
  });

  test("can be rejected or need authorisation, which REST shows with its five statuses", async (t) => {
    const agent = await listen((request, response) => {
      response.setHeader("content-type", "application/json");
      response.end(JSON.stringify({ state: textOf(request.json.message), text: "Because." }));
    });
    t.after(agent.close);
    const own = await (await serve({ vars: { AGENTS: { strict: { kind: "http", url: agent.url } } } }, t)).client();
    for (const [state, expected] of [
      ["rejected", ["failed", "REJECTED"]],
      ["auth-required", ["working", "auth"]],
    ]) {
      const reply = await own.agentOs("message:send", { message: agentOsMessage(state) }, { agent: "strict" });
      assert.equal(agentOsTask(reply).status.state, state);
      const task = restTask(await own.get(`/a2a/tasks/${reply.json.result.id}`));
      assert.deepEqual([task.status, task.error?.code ?? task.waiting_for], expected);
    }
  });

  test("may have been made through REST, and be cancelled here", async () => {
    const id = await api.submit(LONG_SLEEP, { skill: "echo" });
    assert.equal(textOf((await get({ id })).history[0]), LONG_SLEEP);
    agentOsTask(await api.agentOs("tasks:cancel", { id }));
    assert.equal(restTask(await api.get(`/a2a/tasks/${id}`)).status, "cancelled");
  });

  test("is not found under another context or another agent, cached or not", async () => {
    for (const text of ["Hello", "/ask"]) {
      const task = await send(text, { contextId: "mine" });
      const { id } = await get({ id: task.id });
      for (const action of ["tasks:get", "tasks:cancel"]) {
        agentOsError(await api.agentOs(action, { id, contextId: "theirs" }), 404);
        agentOsError(await api.agentOs(action, { id }, { agent: "other" }), 404);
      }
      assert.deepEqual(await get({ id }), task);
    }
  });
});

describe("the AgentOS envelope", { concurrency: true }, () => {
  test("gives its id back with the same type, cached or not", async () => {
    const params = { id: (await send("Hello")).id };
    for (const id of ["7", 7, 0, 'a "quoted" id\n']) {
      const reply = await api.post(agentOsPath("tasks:get"), { jsonrpc: "2.0", method: "tasks/get", id, params });
      assert.equal(reply.json.id, id);
    }
    assert.equal(agentOsTask(await api.post(agentOsPath("tasks:get"), { params })).id, params.id);
  });

  test("takes a message with no kinds, nulls for absent fields, and a null media type", async () => {
    const file = { uri: "https://example.com/a.png", mimeType: null };
    const parts = [{ text: "Look", metadata: null }, { data: { a: 1 } }, { file }];
    const message = { messageId: randomUUID(), role: "user", parts, contextId: null, taskId: null, metadata: null };
    const task = agentOsTask(await api.agentOs("message:send", { message, configuration: null }));
    assert.deepEqual(task.history[0].parts, [
      { kind: "text", text: "Look" },
      { kind: "data", data: { a: 1 } },
      { kind: "file", file: { uri: file.uri } },
    ]);
  });

  test("is found with the colon percent-encoded", async () => {
    const { id } = await send("Hello");
    assert.equal(agentOsTask(await api.agentOs("tasks%3Aget", { id })).id, id);
  });
});

describe("an AgentOS error is an HTTP status with a detail", { concurrency: true }, () => {
  const params = { id: randomUUID() };
  for (const [name, status, request] of [
    ["no token", 401, () => new Client(server.url).agentOs("tasks:get", params)],
    ["an old token", 401, async () => (await server.client({ exp: 1 })).agentOs("tasks:get", params)],
    ["a missing scope", 403, async () => (await server.client({ scope: "account" })).agentOs("tasks:get", params)],
    ["an unknown task", 404, () => api.agentOs("tasks:get", params)],
    ["an id that is no UUID", 404, () => api.agentOs("tasks:get", { id: "task-1", contextId: "context-1" })],
    ["an unknown agent", 404, () => api.agentOs("message:send", { message: agentOsMessage("Hi") }, { agent: "no" })],
    ["a missing field", 422, () => api.agentOs("tasks:get", {})],
  ]) {
    test(`${status} for ${name}`, async () => assert.ok(agentOsError(await request(), status).length > 0));
  }
});
