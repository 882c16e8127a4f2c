// A deploy resets a task's object. Whoever is waiting on it at the edge must not notice.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { describe, test } from "node:test";
import {
  agnoMessage,
  answerOf,
  BINDINGS,
  counted,
  fold,
  readUntil,
  serveCounted,
  stateOf,
  textOf,
  until,
} from "../harness/index.mjs";

/** Writes 1 to 4 and completes the task, with a reset before each chunk but the first. */
async function countThroughResets(server, turn) {
  await turn.append("1 ");
  for (const number of [2, 3, 4]) {
    assert.equal(await server.resetObjects(), 1);
    await turn.append(`${number} `);
  }
  await turn.complete();
}

describe("a reset of the object", { concurrency: 3, timeout: 120_000 }, () => {
  for (const binding of BINDINGS) {
    test(`${binding}: leaves no gap or repeat in open streams, and does not end a blocking send`, async (t) => {
      const { server, api, puppet } = await serveCounted(t);
      const driven = api.a2a("puppet", binding);
      // One message, so that the blocking send and the streaming send wait on one task.
      const messageId = randomUUID();
      const sending = driven.send(messageId, { messageId });
      const turn = await puppet.turnFor(messageId);
      const streams = [await driven.sendStream(messageId, { messageId }), await driven.subscribe(turn.taskId)];
      await countThroughResets(server, turn);
      for (const stream of streams) {
        const task = fold(await Array.fromAsync(stream.events));
        assert.deepEqual([stateOf(task), answerOf(task)], ["completed", counted(4)]);
      }
      const task = await sending;
      assert.deepEqual([stateOf(task), answerOf(task), task.history.length], ["completed", counted(4), 1]);
    });
  }

  test("leaves no gap or repeat in an AgentOS stream", async (t) => {
    const { server, api, puppet } = await serveCounted(t);
    const text = randomUUID();
    const { events } = await api.agentOsStream(agnoMessage(text), { agent: "puppet" });
    await countThroughResets(server, await puppet.turnFor(text));
    const results = (await Array.fromAsync(events)).map(({ json }) => json.result);
    assert.equal(answerOf({ artifacts: results.flatMap(({ artifact }) => artifact ?? []) }), counted(4));
    assert.deepEqual([results.at(-1).kind, results.at(-1).status.state], ["task", "completed"]);
  });

  test("does not end a held poll", async (t) => {
    const { server, api, puppet } = await serveCounted(t);
    const turn = await puppet.turn(await api.submit("work", { skill: "puppet" }));
    const { taskCalls } = await server.stats();
    const holding = api.get(`/a2a/tasks/${turn.taskId}`, { headers: { prefer: "wait=60" } });
    await until(async () => (await server.stats()).taskCalls > taskCalls);
    await countThroughResets(server, turn);
    const { json } = await holding;
    assert.deepEqual([json.status, textOf(json.result_message)], ["completed", counted(4)]);
  });

  test("in the middle of an agent's run still gives the answer once", async (t) => {
    const { server, api } = await serveCounted(t);
    const { events } = await api.a2a().sendStream("/count 40 50");
    const early = await readUntil(events, (event) => event.artifactUpdate);
    assert.equal(await server.resetObjects(), 1);
    const task = fold([...early, ...(await Array.fromAsync(events))]);
    assert.deepEqual([stateOf(task), answerOf(task)], ["completed", counted(40)]);
  });
});

test("a stream that a crash cut off resumes after the restart", { timeout: 60_000 }, async (t) => {
  const { server, api, puppet } = await serveCounted(t);
  const driven = api.a2a("puppet");
  const turn = await puppet.turn((await driven.start("work")).id);
  const first = await driven.subscribe(turn.taskId);
  for (const text of ["1 ", "2 "]) await turn.append(text);
  const early = await readUntil(first.events, (event) => event.artifactUpdate);
  await server.restart();
  first.close();
  await turn.append("3 ");
  await turn.complete();
  const [, ...later] = await Array.fromAsync((await driven.subscribe(turn.taskId, early.at(-1).id)).events);
  assert.equal(answerOf(fold([...early, ...later])), counted(3));
});
