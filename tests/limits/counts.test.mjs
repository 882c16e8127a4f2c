// The limits on how many messages, parts and artifacts a send or an update may hold.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  agentOsPath,
  agnoMessage,
  assertCompleted,
  assertFailed,
  atOnce,
  listen,
  restSend,
  serve,
  serveCounted,
  userMessage,
} from "../harness/index.mjs";
import { insist } from "../memory/calls.mjs";
import { assertWasmUnder } from "./memory.mjs";

const parts = (count) => Array(count).fill({ text: "" });
const messages = (count, fields) => Array(count).fill({ role: "user", parts: [{ text: "a" }], ...fields });
const artifacts = (count, fields) => Array(count).fill({ parts: [], ...fields });

function assertRefused(reply, status, words) {
  assert.equal(reply.status, status, reply.text.slice(0, 300));
  assert.ok(reply.text.includes(`limit of ${words}`), reply.text.slice(0, 300));
}

describe("a send", () => {
  test("of 60,000 messages is refused, and one of 2,000 is cheap to read", async (t) => {
    const { server, api } = await serveCounted(t);
    const send = (count) =>
      api.post("/a2a/tasks", { messages: messages(count), context_id: "\u0001".repeat(256), skill: "echo" });
    for (const reply of await atOnce(8, () => insist(() => send(60_000)))) assertRefused(reply, 400, "2000 messages");
    assertRefused(await send(2001), 400, "2000 messages");
    const { id } = (await send(2000)).json;
    await api.finished(id);
    for (const task of await atOnce(4, () => api.a2a("echo").get(id))) assert.ok(task.history.length >= 2000);
    await assertWasmUnder(t, server, 48);
  });

  test("of 4 MiB of empty parts is refused in every dialect, before they take memory", async (t) => {
    const { server, api } = await serveCounted(t);
    const many = { parts: parts(340_000) };
    const message = userMessage("", many);
    const sends = [
      [400, () => api.post("/a2a/tasks", { messages: messages(1, many) })],
      [422, () => api.post(agentOsPath("message:send"), { params: { message: agnoMessage("", many) } })],
      [400, () => api.post("/a2a/agents/echo/message:send", { message })],
      [200, () => api.rpc("echo", "SendMessage", { message })],
    ];
    await atOnce(8, async (index) => {
      const [status, send] = sends[index % sends.length];
      assertRefused(await insist(send), status, "10000 parts");
    });
    await assertWasmUnder(t, server, 72);
  });

  test("is counted as a whole, and a user's own data is not counted", async (t) => {
    const api = await (await serve({}, t)).client();
    const send = (body) => api.post("/a2a/tasks", body);
    assert.equal((await send({ messages: messages(100, { parts: parts(100) }) })).status, 202);
    assertRefused(await send({ messages: messages(101, { parts: parts(100) }) }), 400, "10000 parts");
    const referenceTaskIds = Array(100).fill("a");
    assertRefused(await send({ messages: messages(101, { referenceTaskIds }) }), 400, "10000 extensions");
    assertRefused(await send(`{${'"":0,'.repeat(200_000)}"messages":[]}`), 400, "200000 fields");
    const data = { parts: Array(300_000).fill(0) };
    assert.equal((await send({ messages: messages(1, { parts: [{ data }] }) })).status, 202);
    assert.equal((await send(restSend("Hello", { metadata: data }))).status, 202);
  });
});

describe("an agent's update", () => {
  test("past a limit is refused as a callback, and the task goes on", async (t) => {
    const { server, api, puppet } = await serveCounted(t);
    const turn = await puppet.turn(await api.a2a("puppet").submit("Work"));
    const replies = await atOnce(8, () => insist(() => turn.post({ artifacts: artifacts(260_000) })));
    for (const reply of replies) assertRefused(reply, 400, "25000 artifacts");
    assertRefused(await turn.post({ artifacts: artifacts(300, { parts: parts(1000) }) }), 400, "50000 parts");
    await turn.complete("Done.");
    await assertWasmUnder(t, server, 72);
  });

  test("past a limit fails the task as a reply", async (t) => {
    const endpoint = await listen((_request, response) => {
      response.setHeader("content-type", "application/json");
      response.end(JSON.stringify({ artifacts: artifacts(25_001) }));
    });
    t.after(() => endpoint.close());
    const server = await serve({ vars: { AGENTS: { agent: { kind: "http", url: endpoint.url } } } }, t);
    const { agent } = await server.callers();
    const task = await agent.settled(await agent.submit("Work"));
    assert.match(assertFailed(task, "INVALID_AGENT_RESPONSE"), /limit of 25000 artifacts/);
  });

  test("may append 20,000 chunks, and the next one as many again", async (t) => {
    const { api, puppet } = await serveCounted(t);
    const turn = await puppet.turn(await api.a2a("puppet").submit("Work"));
    const update = { artifacts: artifacts(20_000, { artifactId: "a", parts: [{ text: "x" }], append: true }) };
    await turn.update(update);
    await turn.update({ ...update, state: "completed" });
    assertCompleted(await api.a2a("puppet").get(turn.taskId), "x".repeat(40_000));
  });
});
