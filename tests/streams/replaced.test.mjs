// A replaced object may run on, and learns of it only from its storage. Whoever waits on it must move over.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  agnoMessage,
  answerOf,
  assertCompleted,
  BINDINGS,
  collect,
  fold,
  recordingAgent,
  serve,
  serveCounted,
  stateOf,
  textOf,
  until,
} from "../harness/index.mjs";

const untilCalls = (server, count) => until(async () => (await server.stats()).taskCalls >= count);

async function finishAfterReplacing(server, turn) {
  await turn.append("before, ");
  assert.equal(await server.replaceObjects(), 1);
  await turn.append("after");
  await turn.complete();
}

// The tasks' deadlines, and the longest hold, are far beyond this timeout.
describe("when an object is replaced and the old one runs on", { concurrency: 4, timeout: 50_000 }, () => {
  for (const binding of BINDINGS) {
    test(`${binding}: open streams get the rest, once`, async (t) => {
      const { server, api, puppet } = await serveCounted(t);
      const driven = api.a2a("puppet", binding);
      const sent = await driven.watch("work");
      const subscribed = collect(await driven.subscribe(sent.id));
      await finishAfterReplacing(server, await puppet.turn(sent.id));
      for (const { ended } of [sent, subscribed]) assertCompleted(fold(await ended), "before, after");
    });
  }

  test("an AgentOS stream gets the rest, once", async (t) => {
    const { server, api, puppet } = await serveCounted(t);
    const { events } = await api.agentOsStream(agnoMessage("work"), { agent: "puppet" });
    await finishAfterReplacing(server, await puppet.turnFor("work"));
    const results = (await Array.fromAsync(events)).map(({ json }) => json.result);
    assert.equal(answerOf({ artifacts: results.flatMap(({ artifact }) => artifact ?? []) }), "before, after");
    assert.equal(results.at(-1).status.state, "completed");
  });

  for (const [calls, which] of [
    [1, "first"],
    [2, "second"],
  ]) {
    test(`a blocking send that waits in its ${which} call gets the answer`, async (t) => {
      const { server, api, puppet } = await serveCounted(t);
      const sending = api.a2a("puppet").send("work");
      const turn = await puppet.turnFor("work");
      await untilCalls(server, calls);
      await finishAfterReplacing(server, turn);
      assertCompleted(await sending, "before, after");
      assert.equal(puppet.calls(turn.taskId).length, 1);
    });
  }

  test("a held poll gets the answer", async (t) => {
    const { server, api, puppet } = await serveCounted(t);
    const turn = await puppet.turn(await api.submit("work", { skill: "puppet" }));
    const holding = api.get(`/a2a/tasks/${turn.taskId}`, { headers: { prefer: "wait=60" } });
    // The send, the poll's first look at the task, and the call that it waits in.
    await untilCalls(server, 3);
    await finishAfterReplacing(server, turn);
    assert.equal(textOf((await holding).json.result_message), "before, after");
  });

  test("a subscription sees a cancel", async (t) => {
    const { server, api } = await serveCounted(t);
    const echo = api.a2a();
    const { id } = await echo.send("/ask");
    const { ended } = collect(await echo.subscribe(id));
    assert.equal(await server.replaceObjects(), 1);
    await echo.cancel(id);
    assert.equal(stateOf(fold(await ended)), "canceled");
  });

  test("an answer that only the old one heard is asked for again, under the same key", async (t) => {
    const agent = await recordingAgent(t);
    const server = await serve({ vars: { AGENTS: { held: agent.settings } }, instrument: true }, t);
    const { id, ended } = await (await server.callers()).held.watch("hold");
    await until(() => agent.callsFor(id).length === 1);
    assert.equal(await server.replaceObjects(), 1);
    agent.release();
    const { status } = fold(await ended);
    assert.deepEqual([stateOf({ status }), await (await server.callers()).held.answer(id)], ["completed", "hold"]);
    const [first, second] = agent.callsFor(id).map(({ headers }) => headers["idempotency-key"]);
    assert.equal(second, first);
  });
});
