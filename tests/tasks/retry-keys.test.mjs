// Under an Idempotency-Key, a retry may have a new messageId, since clients draw one for each call.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { describe, test } from "node:test";
import {
  agentOsMessage,
  agentOsTask,
  atOnce,
  BINDINGS,
  fold,
  recordingAgent,
  serve,
  stateOf,
  textOf,
  userMessage,
} from "../harness/index.mjs";

const agent = await recordingAgent();
const server = await serve({ vars: { AGENTS: { counted: agent.settings } } });
const api = await server.client();
const newKey = () => ({ "idempotency-key": randomUUID() });

describe("a retry with the same key and a new messageId", { concurrency: true }, () => {
  for (const binding of BINDINGS) {
    const caller = api.a2a("counted", binding);

    test(`${binding}: is the same task, at once, later and on a stream`, async () => {
      const key = newKey();
      const send = () => caller.send("Hello", {}, {}, key);
      const [task, ...others] = [...(await atOnce(5, send)), await send()];
      for (const other of others) assert.deepEqual(other, task);
      const stream = await caller.stream("SendStreamingMessage", { message: userMessage("Hello") }, key);
      const events = await Array.fromAsync(stream.events);
      assert.deepEqual([events[0].task.id, stateOf(fold(events))], [task.id, "completed"]);
      assert.equal(agent.callsFor(task.id).length, 1);
    });

    test(`${binding}: answers a question once`, async () => {
      const { id: taskId } = await caller.send("ask");
      const key = newKey();
      const task = await caller.send("Blue", { taskId }, {}, key);
      assert.deepEqual(await caller.send("Blue", { taskId }, {}, key), task);
      assert.deepEqual(task.history.filter(({ role }) => role === "ROLE_USER").map(textOf), ["ask", "Blue"]);
      assert.equal(agent.callsFor(taskId).length, 2);
    });

    test(`${binding}: is a conflict if anything else differs`, async () => {
      const key = newKey();
      await caller.send("Hello", {}, {}, key);
      for (const message of [
        userMessage("Goodbye"),
        userMessage("Hello", { contextId: "another" }),
        userMessage("Hello", { metadata: { urgent: true } }),
      ]) {
        assert.equal((await caller.request("SendMessage", { message }, key)).status, 409);
      }
    });
  }

  test("is the same task in AgentOS, after a restart, and is marked as replayed", async (t) => {
    const own = await serve({}, t);
    const client = await own.client();
    const headers = newKey();
    const send = () => client.agentOs("message:send", { message: agentOsMessage("Hello") }, { headers });
    const first = await send();
    await own.restart();
    const again = await send();
    assert.deepEqual(agentOsTask(again), agentOsTask(first));
    assert.equal(again.headers.get("idempotent-replayed"), "true");
  });

  test("is a new task without the key", async () => {
    const [first, second] = await atOnce(2, () => api.a2a("counted").send("Hello"));
    assert.notEqual(first.id, second.id);
  });
});
