// What each scope allows.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  agentOsMessage,
  BINDINGS,
  LONG_SLEEP,
  restError,
  restParts,
  restSend,
  restTask,
  serve,
  userMessage,
} from "../harness/index.mjs";

const AGENTS = { echo: { kind: "echo" }, other: { kind: "echo" }, costly: { kind: "echo", scope: "billing" } };
const server = await serve({ vars: { AGENTS, DEFAULT_AGENT: "echo" } });
const api = await server.client();
// The task is finished and has been polled, so each check below stands in front of the edge cache.
const { id } = await api.finished(await api.submit("Hello"));
const path = `/a2a/tasks/${id}`;

function assertAsksFor({ status, headers, text }, scope) {
  assert.equal(status, 403, text);
  assert.ok(text.includes(`the ${scope} scope`), text);
  assert.doesNotMatch(`${text} ${headers.get("www-authenticate")}`, /purchase|discovery/);
}

describe("a scope", { concurrency: true }, () => {
  const sendStatus = async (scope, skill) =>
    (await (await server.client({ scope })).post("/a2a/tasks", restSend("Hello", { skill }))).status;

  for (const scope of ["discovery", "agents:read", "agents:*:read", "agents:echo:read"]) {
    test(`${scope} reads and changes nothing`, async () => {
      const reader = await server.client({ scope });
      restTask(await reader.get(path));
      assert.equal(await sendStatus(scope, "echo"), 403);
      const waiting = await api.waiting(await api.submit("/ask"));
      restError(await reader.post(`/a2a/tasks/${waiting.id}/cancel`), 403);
      restError(await reader.post(`/a2a/tasks/${waiting.id}/messages`, { parts: restParts("Blue") }), 403);
      assert.deepEqual(restTask(await api.get(`/a2a/tasks/${waiting.id}`)), waiting);
    });
  }

  for (const scope of ["purchase", "agents:run", "agents:*:run", "agents:echo:run"]) {
    test(`${scope} sends and cancels, and does not read`, async () => {
      const sender = await server.client({ scope });
      const own = await sender.submit(LONG_SLEEP);
      restError(await sender.get(`/a2a/tasks/${own}`), 403);
      assert.equal((await sender.post(`/a2a/tasks/${own}/cancel`)).status, 200);
    });
  }

  test("for one agent does not reach another", async () => {
    const narrow = await server.client({ scope: "agents:other:read agents:other:run" });
    assert.equal(await sendStatus("agents:other:run", "echo"), 403);
    assert.equal((await narrow.agentOs("tasks:get", { id })).status, 403);
    assert.ok([403, 404].includes((await narrow.get(path)).status));
    const running = await api.submit(LONG_SLEEP);
    assert.ok([403, 404].includes((await narrow.post(`/a2a/tasks/${running}/cancel`)).status));
    assert.equal((await api.post(`/a2a/tasks/${running}/cancel`)).status, 200);
  });

  for (const [scope, skill, needed] of [
    ["agents:other:run", "echo", "agents:echo:run"],
    ["agents:other:read", "other", "agents:other:run"],
    ["agents:other:run", "costly", "agents:costly:run"],
    ["billing", "echo", "agents:echo:run"],
    ["purchase", "costly", "billing"],
  ]) {
    test(`${scope}, sent to ${skill}, is told of ${needed}, which does`, async () => {
      const sender = await server.client({ scope });
      const replies = [
        await sender.post("/a2a/tasks", restSend("Hello", { skill })),
        await sender.agentOs("message:send", { message: agentOsMessage("Hello") }, { agent: skill }),
        ...(await Promise.all(
          BINDINGS.map((binding) =>
            sender.a2a(skill, binding).request("SendMessage", { message: userMessage("Hello") }),
          ),
        )),
      ];
      for (const reply of replies) assertAsksFor(reply, needed);
      assert.equal(await sendStatus(`${scope} ${needed}`, skill), 202);
    });
  }

  test("for one agent is told of no general one when it reads or cancels another's task", async () => {
    const narrow = await server.client({ scope: "agents:other:read agents:other:run" });
    assertAsksFor(await narrow.a2a().request("GetTask", { id }), "agents:echo:read");
    assertAsksFor(await narrow.a2a().request("CancelTask", { id }), "agents:echo:run");
  });

  test("is matched whole", async () => {
    for (const scope of ["purchases", "Purchase", "agents:ech:run", "agents:echo", "*", ""]) {
      assert.equal(await sendStatus(scope, "echo"), 403, scope);
    }
  });

  test("that an agent names shuts out the general ones", async () => {
    for (const scope of ["purchase", "agents:run", "agents:*:run"]) {
      assert.equal(await sendStatus(scope, "costly"), 403, scope);
    }
    for (const scope of ["billing", "agents:costly:run"]) assert.equal(await sendStatus(scope, "costly"), 202, scope);
  });
});
