// What each scope allows.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { LONG_SLEEP, restError, restParts, restSend, restTask, serve } from "../harness/index.mjs";

const AGENTS = { echo: { kind: "echo" }, other: { kind: "echo" }, costly: { kind: "echo", scope: "billing" } };
const server = await serve({ vars: { AGENTS, DEFAULT_AGENT: "echo" } });
const api = await server.client();
// The task is finished and has been polled, so each check below stands in front of the edge cache.
const { id } = await api.finished(await api.submit("Hello"));
const path = `/a2a/tasks/${id}`;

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
