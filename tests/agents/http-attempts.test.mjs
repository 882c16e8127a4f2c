// The `http` kind when a turn is called more than once: no part of its answer stands twice.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { answerOf, assertCompleted, collect, fold, serve, stateOf } from "../harness/index.mjs";
import { accept, startHandler } from "./mocks/handler.mjs";
import { hold, reply } from "./mocks/scripted.mjs";

const handler = await startHandler();
after(handler.close);
const AGENTS = { agent: handler.settings, beating: { ...handler.settings, heartbeat_seconds: 3 } };
const server = await serve({ vars: { AGENTS } });
const { agent, beating } = await server.callers();

const chunk = (text, artifactId = "a") => ({ artifacts: [{ artifactId, parts: [{ text }], append: true }] });
const COMPLETED = { state: "completed" };

/** Starts a task whose first call does `work` and breaks off, and gives both calls. */
async function calledTwice(work, second = accept) {
  const job = handler.script(hold, second);
  const id = await agent.submit(job.prompt);
  const first = await job.call(0);
  await work(first);
  first.drop();
  return { id, first, second: await job.call(1) };
}

describe("a second call", { concurrency: true }, () => {
  test("has the same key, and a token of its own", async () => {
    const { first, second } = await calledTwice(() => {});
    assert.equal(second.key, first.key);
    assert.notEqual(second.body.callback.token, first.body.callback.token);
  });

  for (const artifactId of ["a", "b"]) {
    test(`that starts over, with the first's keys and the artifact ${artifactId}, has the only answer`, async () => {
      const begin = async (call) => assert.equal(await call.callback(chunk("Take the TRAIN."), { key: "step-1" }), 200);
      const { id, second } = await calledTwice(begin);
      const stream = collect(await agent.subscribe(id));
      assert.equal(await second.callback(chunk("Take the FERRY.", artifactId), { key: "step-1" }), 200);
      assert.equal(await second.callback(chunk(" It sails at nine.", artifactId), { key: "step-2" }), 200);
      assert.equal(await second.callback(COMPLETED), 200);
      const answer = "Take the FERRY. It sails at nine.";
      assert.deepEqual((await agent.get(id)).artifacts, [{ artifactId, parts: [{ text: answer }] }]);
      assert.equal(answerOf(fold(await stream.ended)), answer);
    });
  }

  for (const [what, key, update, answer] of [
    ["goes on from the first's callbacks keeps them", "step-3", chunk("3"), "1 2 3"],
    ["does the first's last step again has that step once", "step-2", chunk("two"), "1 two"],
    [
      "starts over with no `append` replaces them",
      undefined,
      { artifacts: [{ artifactId: "a", parts: [{ text: "one" }] }] },
      "one",
    ],
  ]) {
    test(`that ${what}`, async () => {
      const { id, second } = await calledTwice(async (first) => {
        for (const step of [1, 2]) await first.callback(chunk(`${step} `), { key: `step-${step}` });
      });
      assert.equal(await second.callback({ ...update, ...COMPLETED }, { key }), 200);
      assertCompleted(await agent.get(id), answer);
    });
  }

  test("that answers in its reply takes back what the first had posted", async () => {
    const { id } = await calledTwice((call) => call.callback(chunk("Stale")), reply(200, { text: "Fresh" }));
    assertCompleted(await agent.settled(id), "Fresh");
  });

  test("that redid one step is taken back too, when a third starts over", async () => {
    const post = (call, step, text) => call.callback(chunk(text), { key: `step-${step}` });
    const job = handler.script(hold);
    const id = await agent.submit(job.prompt);
    for (const [index, steps] of [[1, 2], [2], [1, 2]].entries()) {
      job.calls[index - 1]?.drop();
      for (const step of steps) await post(await job.call(index), step, `${"ABC"[index]}${step} `);
    }
    await job.calls[2].callback(COMPLETED);
    assertCompleted(await agent.get(id), "C1 C2 ");
  });

  test("that says only 202 lets the first job go on", async () => {
    const { id, first } = await calledTwice((call) => call.callback(chunk("1 "), { key: "one" }));
    assert.equal(await first.callback(chunk("1 "), { key: "one" }), 200);
    assert.equal(await first.callback({ ...COMPLETED, ...chunk("2") }), 200);
    assertCompleted(await agent.get(id), "1 2");
  });

  for (const [what, step] of [
    ["a callback", (call) => call.callback({ text: "Begun" }).then(() => call.reply(202))],
    ["a note in its 202", reply(202, { text: "Begun" })],
  ]) {
    test(`that has written by ${what} shuts the first job out`, async () => {
      const { id, first, second } = await calledTwice(() => {}, step);
      await agent.api.reaches(id, (task) => task.status_message === "Begun");
      for (const update of [{}, chunk("Stale"), { state: "failed" }]) assert.equal(await first.callback(update), 409);
      assert.equal(await second.callback({ ...COMPLETED, text: "Fresh" }), 200);
      assertCompleted(await agent.get(id), "Fresh");
    });
  }

  test("that has sent a heartbeat is not failed by the frozen job that it replaced", async () => {
    const job = handler.script(accept);
    const id = await beating.submit(job.prompt);
    const [frozen, healthy] = [await job.call(0), await job.call(1)];
    assert.equal(await healthy.callback({}), 200);
    assert.equal(await frozen.callback({ state: "failed", text: "Lost my lease." }), 409);
    assert.equal(stateOf(await beating.get(id)), "working");
    assert.equal(await healthy.callback({ ...COMPLETED, text: "Done." }), 200);
    assertCompleted(await beating.get(id), "Done.");
  });

  test("and the first, both writing at once, never share the answer", async () => {
    const { id, first, second } = await calledTwice(() => {});
    async function write(call, letter) {
      for (let step = 1; step <= 30; step++) await call.callback(chunk(letter), { key: `step-${step}` });
    }
    await Promise.all([write(first, "x"), write(second, "o")]);
    assert.equal(await second.callback(COMPLETED), 200);
    assertCompleted(await agent.get(id), "o".repeat(30));
  });
});
