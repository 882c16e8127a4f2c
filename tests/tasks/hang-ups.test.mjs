// A caller who hangs up is noticed and let go of, and the task goes on as if nothing had happened.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  a2aRequest,
  answerOf,
  assertCompleted,
  BINDINGS,
  counted,
  HTTP,
  JSONRPC,
  readUntil,
  recordingAgent,
  repeat,
  restSend,
  serve,
  serveCounted,
  textOf,
  until,
  userMessage,
} from "../harness/index.mjs";

const MAX_STREAMS = 256;
/** Longer than `until` waits, so that a request cannot pass for dropped by running out of time. */
const LONG_WAIT = { headers: { prefer: "wait=60" } };

/** A send first waits in the call that makes its task, and after some seconds in a second call. */
const untilCalls = (server, count) => until(async () => (await server.stats()).taskCalls >= count);

async function assertLetsGo(server, hangUp) {
  assert.equal((await server.stats()).openRequests, 1);
  hangUp();
  await until(async () => (await server.stats()).openRequests === 0);
}

/** A server whose one agent keeps a call with "hold" open until it is released. */
async function serveHeld(t) {
  const agent = await recordingAgent(t);
  const server = await serve({ vars: { AGENTS: { held: agent.settings } }, instrument: true }, t);
  return { agent, server, api: await server.client() };
}

async function assertGoesOn(agent, api, id) {
  agent.release();
  assert.equal(textOf((await api.finished(id)).result_message), "hold");
  assert.equal(agent.callsFor(id).length, 1);
}

function abandonBlockingSend(api, text) {
  const { method, path, body, headers } = a2aRequest(JSONRPC, "puppet", "SendMessage", { message: userMessage(text) });
  return api.abandon(method, path, body, { headers });
}

describe("a hang-up", { concurrency: 4, timeout: 120_000 }, () => {
  test("ends a blocking send, and not its task", async (t) => {
    const { server, api, puppet } = await serveCounted(t);
    const hangUp = abandonBlockingSend(api, "work");
    const turn = await puppet.turnFor("work");
    await untilCalls(server, 2);
    await assertLetsGo(server, hangUp);
    await turn.append("all of it");
    await turn.complete();
    assertCompleted(await api.a2a("puppet", HTTP).get(turn.taskId), "all of it");
  });

  test("ends a blocking send that is still in its first call", async (t) => {
    const { server, api, puppet } = await serveCounted(t);
    const hangUp = abandonBlockingSend(api, "work");
    await puppet.turnFor("work");
    await assertLetsGo(server, hangUp);
  });

  test("ends a REST send that prefers to wait, and not its task", async (t) => {
    const { agent, server, api } = await serveHeld(t);
    const hangUp = api.abandon("POST", "/a2a/tasks", restSend("hold"), LONG_WAIT);
    await untilCalls(server, 2);
    await assertLetsGo(server, hangUp);
    const { id } = await until(async () => (await api.get("/a2a/tasks")).json.tasks[0]);
    await assertGoesOn(agent, api, id);
  });

  test("ends a held poll, and not its task", async (t) => {
    const { agent, server, api } = await serveHeld(t);
    const id = await api.submit("hold");
    const hangUp = api.abandon("GET", `/a2a/tasks/${id}`, undefined, LONG_WAIT);
    // The send, the poll's first look at the task, and the call that it waits in.
    await untilCalls(server, 3);
    await assertLetsGo(server, hangUp);
    await assertGoesOn(agent, api, id);
  });

  for (const binding of BINDINGS) {
    test(`${binding}: frees the place of a send's stream, and leaves the call to the agent open`, async (t) => {
      const { agent, api } = await serveHeld(t);
      const held = api.a2a("held", binding);
      const { events, close } = await held.sendStream("hold");
      const [{ task }] = await readUntil(events, () => true);
      await repeat(MAX_STREAMS - 1, () => held.subscribe(task.id));
      await assert.rejects(held.subscribe(task.id), new RegExp(`at most ${MAX_STREAMS}`));
      close();
      await until(() => held.subscribe(task.id), { timeout: 60_000, interval: 250 });
      await assertGoesOn(agent, api, task.id);
    });

    test(`${binding}: loses none of the output that follows it`, async (t) => {
      const server = await serve({}, t);
      const echo = (await server.client()).a2a("echo", binding);
      const { events, close } = await echo.sendStream("/count 20 50");
      const [{ task }] = await readUntil(events, () => true);
      close();
      assert.equal(answerOf(await echo.reaches(task.id, "completed")), counted(20));
    });
  }
});
