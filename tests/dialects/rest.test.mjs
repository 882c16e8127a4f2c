// The REST dialect, field for field: each status, each documented error, and choosing an agent.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { describe, test } from "node:test";
import {
  agentOsMessage,
  Client,
  LONG_SLEEP,
  restError,
  restParts,
  restSend,
  restTask,
  serve,
  textOf,
  WAIT,
} from "../harness/index.mjs";

const QUESTION = "How many homeowners aged 25-34 are there in California?";
const skills = [{ id: "summarise", name: "Summarise", description: "Shortens a text", tags: [] }];
const AGENTS = {
  echo: { kind: "echo" },
  writer: { kind: "echo", skills },
  hasty: { kind: "echo", deadline_seconds: 1 },
  impatient: { kind: "echo", input_timeout_seconds: 1 },
};
const server = await serve({ vars: { AGENTS, DEFAULT_AGENT: "echo" } });
const api = await server.client();
const poll = async (id) => restTask(await api.get(`/a2a/tasks/${id}`));
const run = async (body) => restTask(await api.post("/a2a/tasks", body, WAIT));

describe("a REST task", { concurrency: true }, () => {
  test("is accepted with 202 and a Location, and is valid at every poll", async () => {
    const reply = await api.post("/a2a/tasks", restSend(QUESTION));
    assert.equal(reply.status, 202);
    const { id, context_id, created_at } = reply.json;
    assert.deepEqual(reply.json, { id, status: "submitted", context_id, created_at });
    assert.equal(new URL(reply.headers.get("location"), server.url).pathname, `/a2a/tasks/${id}`);
    let task;
    do task = await poll(id);
    while (["submitted", "working"].includes(task.status));
    assert.equal(task.status, "completed");
    assert.deepEqual([task.context_id, task.created_at], [context_id, created_at]);
    assert.ok(Date.parse(task.updated_at) >= Date.parse(created_at));
  });

  test("shows the question and no result while it is working", async () => {
    const id = await api.submit(LONG_SLEEP);
    await api.reaches(id, (task) => task.status === "working");
    const task = await poll(id);
    assert.deepEqual(task.messages, [{ role: "user", parts: restParts(LONG_SLEEP) }]);
    assert.equal(task.waiting_for, undefined);
  });

  test("ends with the answer as result_message and as the last message", async () => {
    const parts = [...restParts(QUESTION), { type: "data", data: { state: "CA" } }];
    const task = await run({ messages: [{ role: "user", parts }], metadata: { ticket: "T-1" } });
    assert.deepEqual(task.result_message, { role: "agent", parts });
    assert.deepEqual(task.messages, [{ role: "user", parts }, task.result_message]);
    assert.deepEqual(task.metadata, { ticket: "T-1" });
  });

  test("joins the chunks of a streamed answer", async () => {
    assert.deepEqual((await run(restSend("/count 5"))).result_message.parts, restParts("1 2 3 4 5 "));
  });

  test("ignores `_text`, as any unknown field", async () => {
    const parts = [{ _text: "Before", type: "text", text: "Hello", text_: "After" }];
    assert.equal(textOf((await run({ messages: [{ role: "user", parts }] })).result_message), "Hello");
    restError(
      await api.post("/a2a/tasks", { messages: [{ role: "user", parts: [{ type: "text", _text: "Hello" }] }] }),
      400,
    );
  });

  test("keeps agent messages that follow the last user message in their place", async () => {
    const messages = [
      ["user", "Hello"],
      ["agent", "One"],
      ["agent", "Two"],
    ].map(([role, text]) => ({ role, parts: restParts(text) }));
    const task = await run({ messages });
    assert.deepEqual(task.messages, [...messages, { role: "agent", parts: restParts("Hello") }]);
  });

  test("acts on the last user message and keeps the earlier ones", async () => {
    const messages = [
      { role: "user", parts: restParts("/fail") },
      { role: "agent", parts: restParts("That went wrong.") },
      { role: "user", parts: restParts("Again") },
    ];
    assert.deepEqual((await run({ messages })).messages, [...messages, { role: "agent", parts: restParts("Again") }]);
  });

  test("shows a file as a data part", async () => {
    const file = { name: "a.txt", mimeType: "text/plain", bytes: "aGVsbG8=" };
    const message = agentOsMessage("", { parts: [{ kind: "file", file }] });
    const { id } = (await api.agentOs("message:send", { message })).json.result;
    const [part] = (await poll(id)).result_message.parts;
    assert.equal(part.type, "data");
    for (const value of Object.values(file)) assert.ok(JSON.stringify(part.data).includes(value), value);
  });

  for (const [code, text, skill] of [
    ["AGENT_ERROR", "/fail", "echo"],
    ["DEADLINE_EXCEEDED", LONG_SLEEP, "hasty"],
    ["INPUT_TIMEOUT", "/ask", "impatient"],
  ]) {
    test(`fails with ${code} and a message`, async () => {
      const { id } = await api.finished(await api.submit(text, { skill }));
      const task = await poll(id);
      assert.equal(task.error.code, code);
      assert.notEqual(task.error.message, "");
    });
  }

  test("waits for input as working, and takes an answer", async () => {
    const { id, status, waiting_for } = await run(restSend("/ask"));
    assert.deepEqual([status, waiting_for], ["working", "input"]);
    assert.equal((await api.post(`/a2a/tasks/${id}/messages`, { parts: restParts("Blue") })).status, 202);
    await api.finished(id);
    const task = await poll(id);
    assert.deepEqual(
      task.messages.map((message) => message.role),
      ["user", "agent", "user", "agent"],
    );
    assert.equal(textOf(task.result_message), "Blue");
  });

  test("refuses an answer while it runs and after it has ended", async () => {
    const running = await api.reaches(await api.submit(LONG_SLEEP), (task) => task.status === "working");
    for (const task of [running, await run(restSend("Done"))]) {
      restError(await api.post(`/a2a/tasks/${task.id}/messages`, { parts: restParts("More") }), 409);
      assert.deepEqual((await poll(task.id)).messages, task.messages);
    }
  });

  test("is found by its id in capitals", async () => {
    const task = await run(restSend("Hello"));
    assert.deepEqual(await poll(task.id.toUpperCase()), task);
  });
});

describe("the skill of a REST send", { concurrency: true }, () => {
  for (const [name, fields, agent] of [
    ["an agent's id", { skill: "writer" }, "writer"],
    ["the id of one of its skills", { skill: "summarise" }, "writer"],
    ["in the metadata", { metadata: { skill: "summarise" } }, "writer"],
    ["in both places, where the field wins", { skill: "echo", metadata: { skill: "writer" } }, "echo"],
    ["absent, for the default agent", {}, "echo"],
  ]) {
    test(`may be ${name}`, async () => {
      const id = await api.submit("Hello", fields);
      assert.equal((await api.agentOs("tasks:get", { id }, { agent })).status, 200);
    });
  }

  test("is refused when unknown, with the known ones listed", async () => {
    const { message } = restError(await api.post("/a2a/tasks", restSend("Hello", { skill: "juggle" })), 400);
    for (const known of ["echo", "writer", "summarise"]) assert.ok(message.includes(known), message);
  });
});

describe("a REST error", { concurrency: true }, () => {
  const path = `/a2a/tasks/${randomUUID()}`;

  test("is 401 without a token", async () => {
    const reply = await new Client(server.url).get(path);
    assert.equal(restError(reply, 401).error, "Unauthorized: Missing or invalid Authorization header");
    assert.match(reply.headers.get("www-authenticate"), /^Bearer/);
  });

  test("is 401 TOKEN_EXPIRED for an old token", async () => {
    const { error, code, message } = restError(await (await server.client({ exp: 1_700_000_000 })).get(path), 401);
    assert.deepEqual(
      { error, code, message },
      { error: "Unauthorized", code: "TOKEN_EXPIRED", message: "Your session has expired. Please sign in again." },
    );
  });

  test("is 401 TOKEN_INVALID for a malformed token", async () => {
    const { error, code } = restError(await new Client(server.url, "not-a-token").get(path), 401);
    assert.deepEqual({ error, code }, { error: "Unauthorized", code: "TOKEN_INVALID" });
  });

  test("is 403 SCOPE_REQUIRED, naming the scope", async () => {
    const stranger = await server.client({ scope: "account" });
    for (const [scope, reply] of [
      ["agents:read", await stranger.get(path)],
      ["agents:run", await stranger.post("/a2a/tasks", restSend("Hello"))],
    ]) {
      const { error, message } = restError(reply, 403);
      assert.deepEqual([error, message], ["SCOPE_REQUIRED", `This endpoint requires the ${scope} scope.`]);
    }
  });

  test("is 404 for an unknown task, with a request id", async () => {
    for (const unknown of [path, "/a2a/tasks/example"]) {
      const { error, request_id } = restError(await api.get(unknown), 404);
      assert.equal(error, "Task not found");
      assert.ok(request_id);
    }
  });
});

test("/healthz answers without a token", async () => {
  const reply = await new Client(server.url).get("/healthz");
  assert.deepEqual([reply.status, reply.json.status], [200, "ok"]);
});
