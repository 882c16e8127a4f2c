// `kill -9` in the middle of a call, for every kind. All the tasks share one crash, and each is
// seen to resume at its agent before anyone polls it.

import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { answerOf, assertCompleted, assertFailed, startServer, textOf, until } from "../harness/index.mjs";
import { accept } from "./mocks/handler.mjs";
import { answerWith, KINDS, startMocks } from "./mocks/index.mjs";
import { begin } from "./mocks/model.mjs";
import { hold, reply } from "./mocks/scripted.mjs";
import { open, startUpstream } from "./mocks/upstream.mjs";

const mocks = await startMocks();
const polled = await startUpstream({ version: "0.3", streaming: false });
// With one attempt, a task can only complete if the crash uses none.
const AGENTS = {
  ...mocks.agents("", { attempts: 1 }),
  polled: { ...polled.settings, attempts: 1 },
  thrice: { ...mocks.http.settings, attempts: 3 },
};
const server = await startServer({ vars: { AGENTS } });
const callers = await server.callers();
after(() => Promise.all([server.stop(), mocks.close(), polled.close()]));

async function start(name, mock, ...steps) {
  const job = mock.script(...steps);
  const id = await callers[name].submit(job.prompt);
  return { agent: callers[name], job, id, call: await job.call(0) };
}

const chunk = (text) => ({ artifacts: [{ artifactId: "a", parts: [{ text }], append: true }] });

/** Each case runs up to the crash, and gives the check to make after it. */
const cases = {
  async "a model's partial answer is replaced"() {
    const steps = [begin("The wrong "), answerWith("The right answer")];
    const { agent, job, id } = await start("openai", mocks.openai, ...steps);
    await agent.showing(id, "The wrong ");
    return async () => {
      await job.call(1);
      assertCompleted(await agent.settled(id), "The right answer");
    };
  },

  async "a callback that got its 200 is stored, and its token and key still hold"() {
    const { agent, job, id, call } = await start("http", mocks.http, reply(200, { state: "working", text: "Begun" }));
    await agent.when(id, (task) => textOf(task.status.message) === "Begun");
    assert.equal(await call.callback(chunk("1 "), { key: "one" }), 200);
    return async () => {
      assert.equal(answerOf(await agent.get(id)), "1 ");
      assert.equal(await call.callback(chunk("1 "), { key: "one" }), 200);
      assert.equal(await call.callback({ state: "completed", ...chunk("2") }), 200);
      assertCompleted(await agent.get(id), "1 2");
      assert.equal(job.calls.length, 1);
    };
  },

  async "attempts that were used stay used"() {
    const { agent, job, id } = await start("thrice", mocks.http, reply(500), hold, reply(500));
    await job.call(1);
    return async () => {
      await job.call(3);
      assertFailed(await agent.settled(id), "AGENT_UNAVAILABLE");
      assert.equal(job.calls.length, 4);
    };
  },

  async "a cancel that has not reached its agent is sent again"() {
    const { agent, id } = await start("http", mocks.http, accept);
    mocks.http.scriptCancel(id, hold);
    await agent.cancel(id);
    await mocks.http.cancel(id);
    return async () => assert.deepEqual((await mocks.http.cancel(id, 1)).body, { taskId: id });
  },

  async "an upstream's question takes its answer"() {
    const ask = (call) => call.open().become("INPUT_REQUIRED", "Which scale?");
    const { agent, job, id, call } = await start("a2a", mocks.a2a, ask, answerWith("A map"));
    await agent.settled(id);
    return async () => {
      assertCompleted(await agent.send("1:100", { taskId: id }), "A map");
      assert.equal(job.calls[1].message.taskId, call.task.id);
    };
  },
};

const identity = {
  openai: (call) => call.body.messages,
  a2a: (call) => call.message,
  http: (call) => [call.key, call.body.message],
};
for (const kind of KINDS) {
  cases[`${kind}: an unanswered call is made again as the same turn`] = async () => {
    const { agent, job, id, call } = await start(kind, mocks[kind], hold, answerWith("The answer"));
    return async () => {
      assert.deepEqual(identity[kind](await job.call(1)), identity[kind](call));
      assert.equal(await agent.answer(id), "The answer");
      assert.equal(job.calls.length, 2);
    };
  };
}

for (const [name, mock] of Object.entries({ a2a: mocks.a2a, polled })) {
  cases[`${name}: an upstream task with a stored id is re-attached`] = async () => {
    const { agent, job, id, call } = await start(name, mock, open);
    await call.task.write("Half ");
    await agent.showing(id, "Half ");
    return async () => {
      await call.task.finish("a map");
      const polls = call.task.calls.get.length;
      await until(() => call.task.calls.get.length > polls, { timeout: 45_000 });
      assertCompleted(await agent.settled(id), "Half a map");
      assert.equal(job.calls.length, 1);
    };
  };
}

describe("after kill -9", { concurrency: true }, () => {
  const checks = {};
  before(async () => {
    const arrange = async ([name, run]) => (checks[name] = await run());
    await Promise.all(Object.entries(cases).map(arrange));
    await server.kill();
    await server.start();
  });
  for (const name of Object.keys(cases)) test(name, () => checks[name]());
});
