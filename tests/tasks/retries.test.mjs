// A retry is safe: the same message is the same task, and starts no second run.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { describe, test } from "node:test";
import {
  agentOsError,
  agentOsMessage,
  agentOsPath,
  agentOsTask,
  atOnce,
  BINDINGS,
  recordingAgent,
  restError,
  restParts,
  restSend,
  serve,
  textOf,
  userMessage,
} from "../harness/index.mjs";

const agent = await recordingAgent();
const AGENTS = {
  echo: { kind: "echo" },
  writer: { kind: "echo", skills: ["draft", "edit"] },
  counted: agent.settings,
  fresh: { kind: "echo", dedupe: false },
};
const vars = { AGENTS, DEFAULT_AGENT: "counted" };
const server = await serve({ vars });
const api = await server.client({ org: "acme" });
const replayed = (reply) => reply.headers.get("idempotent-replayed") === "true";
const newKey = () => ({ headers: { "idempotency-key": randomUUID() } });
const send = (client, message, options) =>
  client.agentOs("message:send", { message }, { agent: "counted", ...options });
const idOf = async (reply) => agentOsTask(await reply).id;
const userTexts = (task) => task.messages.filter(({ role }) => role === "user").map(textOf);

describe("the same message", { concurrency: true }, () => {
  test("ten times at once, and after a restart, is one task with one run", async (t) => {
    const own = await serve({ vars }, t);
    const client = await own.client();
    const message = agentOsMessage("Hello");
    const replies = await atOnce(10, () => send(client, message));
    await own.restart();
    replies.push(await send(client, message));
    const task = agentOsTask(replies[0]);
    for (const reply of replies) assert.deepEqual(agentOsTask(reply), task);
    assert.equal(replies.filter(replayed).length, 10);
    assert.equal(agent.callsFor(task.id).length, 1);
    assert.deepEqual(userTexts(await client.finished(task.id)), ["Hello"]);
  });

  test("is the same whatever its key order, white space and envelope id", async () => {
    const messageId = randomUUID();
    const message = { messageId, role: "user", parts: [{ kind: "data", data: { a: 1, b: { c: [2], d: 3 } } }] };
    const first = await send(api, message, { agent: "echo" });
    const again = await api.post(
      agentOsPath("message:send"),
      `{ "params": { "message": { "parts": [ { "data": { "b": { "d": 3, "c": [ 2 ] },\r\n "a": 1 }, "kind": "data" } ],
         "role": "user", "messageId": "${messageId}" } }, "id": 2 }`,
    );
    assert.deepEqual([await idOf(again), replayed(again)], [await idOf(first), true]);
  });

  test("is a new task from another owner, from a colleague, and to another agent", async () => {
    const message = agentOsMessage("Hello");
    const ids = [
      await idOf(send(api, message)),
      await idOf(send(await server.client({ org: "other" }), message)),
      await idOf(send(await server.client({ org: "acme", sub: "colleague" }), message)),
      await idOf(send(api, message, { agent: "echo" })),
    ];
    assert.equal(new Set(ids).size, ids.length);
  });

  test("is a new task each time where the agent has dedupe off", async () => {
    const message = agentOsMessage("Hello");
    const [first, second] = await atOnce(2, () => idOf(send(api, message, { agent: "fresh" })));
    assert.notEqual(first, second);
  });

  test("as a follow-up is replayed, even though it finished the task", async () => {
    const taskId = await idOf(send(api, agentOsMessage("ask")));
    const answer = agentOsMessage("Blue", { taskId });
    const replies = [...(await atOnce(5, () => send(api, answer))), await send(api, answer)];
    for (const reply of replies) assert.equal(agentOsTask(reply).status.state, "completed");
    assert.equal(replies.filter(replayed).length, 5);
    assert.equal(agent.callsFor(taskId).length, 2);
    assert.deepEqual(userTexts(await api.finished(taskId)), ["ask", "Blue"]);
  });
});

describe("a new task comes of", { concurrency: true }, () => {
  test("other content under a reused messageId", async () => {
    const message = agentOsMessage("Hello");
    const changes = [{}, { parts: [{ text: "Hello " }] }, { contextId: "c" }, { metadata: { n: 1 } }];
    const ids = await Promise.all(changes.map((change) => idOf(send(api, { ...message, ...change }))));
    assert.equal(new Set(ids).size, changes.length);
  });

  test("a number that differs only past a double's precision", async () => {
    const body = JSON.stringify({ id: 1, params: { message: agentOsMessage("Hello", { metadata: { n: "N" } }) } });
    const post = (number) => idOf(api.post(agentOsPath("message:send"), body.replace('"N"', number)));
    assert.notEqual(await post("123456789012345678901"), await post("123456789012345678902"));
  });

  test("each REST send with no key", async () => {
    assert.notEqual(await api.submit("Hello"), await api.submit("Hello"));
  });
});

describe("an Idempotency-Key", { concurrency: true }, () => {
  test("makes ten REST sends one task, and a replay gives its current status", async () => {
    const key = newKey();
    const replies = await atOnce(10, () => api.post("/a2a/tasks", restSend("Hello"), key));
    const { id, context_id, created_at } = await api.finished(replies[0].json.id);
    for (const reply of replies) assert.deepEqual([reply.status, reply.json.id], [202, id]);
    assert.equal(replies.filter(replayed).length, 9);
    const late = await api.post("/a2a/tasks", restSend("Hello"), key);
    assert.deepEqual(late.json, { id, status: "completed", context_id, created_at });
    assert.equal(agent.callsFor(id).length, 1);
  });

  test("is a conflict with other content, in both dialects", async () => {
    const [restKey, otherKey] = [newKey(), newKey()];
    await api.post("/a2a/tasks", restSend("Hello"), restKey);
    for (const body of [restSend("Goodbye"), restSend("Hello", { metadata: { n: 1 } })]) {
      assert.equal(restError(await api.post("/a2a/tasks", body, restKey), 409).error, "IDEMPOTENCY_KEY_CONFLICT");
    }
    await send(api, agentOsMessage("Hello"), otherKey);
    agentOsError(await send(api, agentOsMessage("Goodbye"), otherKey), 409);
  });

  test("belongs to its caller", async () => {
    const key = newKey();
    await api.post("/a2a/tasks", restSend("Hello"), key);
    const reply = await (await server.client({ org: "other" })).post("/a2a/tasks", restSend("Goodbye"), key);
    assert.deepEqual([reply.status, replayed(reply)], [202, false]);
  });

  test("replays a REST answer", async () => {
    const { id } = await api.waiting(await api.submit("ask"));
    const key = newKey();
    const answer = (text) => api.post(`/a2a/tasks/${id}/messages`, { parts: restParts(text) }, key);
    await answer("Blue");
    await api.finished(id);
    const again = await answer("Blue");
    assert.deepEqual([again.status, replayed(again)], [202, true]);
    assert.equal(restError(await answer("Red"), 409).error, "IDEMPOTENCY_KEY_CONFLICT");
    assert.equal(agent.callsFor(id).length, 2);
  });
});

test("of two racing answers, one is taken and run, and the other refused", async () => {
  await atOnce(10, async () => {
    const { id } = await api.waiting(await api.submit("ask"));
    const answers = ["Blue", "Red"];
    const replies = await atOnce(2, (n) => api.post(`/a2a/tasks/${id}/messages`, { parts: restParts(answers[n]) }));
    const statuses = replies.map((reply) => reply.status);
    assert.deepEqual(statuses.toSorted(), [202, 409]);
    assert.deepEqual(userTexts(await api.finished(id)), ["ask", answers[statuses.indexOf(202)]]);
    assert.equal(agent.callsFor(id).length, 2);
  });
});

test("an Idempotency-Key that is reused for another skill of the same agent is a conflict", async () => {
  const key = newKey();
  const post = (skill) => api.post("/a2a/tasks", restSend("Hello", { skill }), key);
  assert.equal((await post("draft")).status, 202);
  assert.ok(replayed(await post("draft")));
  assert.equal(restError(await post("edit"), 409).code, "IDEMPOTENCY_KEY_CONFLICT");
});

for (const binding of BINDINGS) {
  const echo = api.a2a("echo", binding);

  test(`${binding}: the same message again is the same task`, async () => {
    const params = { message: userMessage("once") };
    const { task } = await echo.call("SendMessage", params);
    assert.equal((await echo.request("SendMessage", params)).headers.get("idempotent-replayed"), "true");
    assert.deepEqual(await echo.call("SendMessage", params), { task });
  });
}
