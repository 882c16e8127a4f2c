// Contexts: which earlier turns a model is sent, and which ids an upstream agent gets to see.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { assertCompleted, restParts, serve, startServer, until, userMessage } from "../harness/index.mjs";
import { growth, settled } from "../costs/workloads.mjs";
import { answerWith, startMocks } from "./mocks/index.mjs";
import { begin } from "./mocks/model.mjs";
import { reply } from "./mocks/scripted.mjs";

const mocks = await startMocks();
const AGENTS = {
  ...mocks.agents(),
  ...mocks.agents("-twin"),
  brief: { ...mocks.openai.settings, system: "Be brief.", history_bytes: 2500 },
  unordered: { ...mocks.openai.settings, ordered: false },
};
const server = await startServer({ vars: { AGENTS } });
const callers = await server.callers({ org: "acme" });
const colleague = await server.callers({ org: "acme", sub: "colleague" });
const stranger = await server.callers({ org: "other" });
after(() => Promise.all([server.stop(), mocks.close()]));

const user = (content) => ({ role: "user", content });
const assistant = (content) => ({ role: "assistant", content });

/** One whole task. Gives the messages that the model got, and those that this turn adds. */
async function chat(caller, contextId, answer = "ok") {
  const job = mocks.openai.script(answerWith(answer));
  const task = await caller.send(job.prompt, { contextId });
  assertCompleted(task, answer);
  const earlier = job.calls[0].body.messages.slice(0, -1);
  return { task, earlier, turn: [user(job.prompt), assistant(answer)] };
}

describe("a model's history", { concurrency: true }, () => {
  const { openai, brief } = callers;

  test("holds every earlier turn, though each task is sent the moment the last ends", async () => {
    const contextId = `any string: ${randomUUID()} ' " % 🌊`;
    const turns = [];
    for (let index = 0; index < 15; index++) {
      const { earlier, turn } = await chat(openai, contextId, `answer ${index}`);
      assert.deepEqual(earlier, turns);
      turns.push(...turn);
    }
  });

  test("follows a context id that the server made", async () => {
    const first = await chat(openai, undefined);
    assert.deepEqual((await chat(openai, first.task.contextId)).earlier, first.turn);
    assert.deepEqual((await chat(openai, undefined)).earlier, []);
  });

  test("is shared by the dialects, and includes a REST send's earlier messages", async () => {
    const contextId = randomUUID();
    const first = await chat(openai, contextId);
    const job = mocks.openai.script(answerWith("ok"));
    const messages = [
      ["user", "My name is in the title."],
      ["agent", "Noted."],
      ["user", job.prompt],
    ].map(([role, text]) => ({ role, parts: restParts(text) }));
    await openai.api.post("/a2a/tasks", { skill: "openai", context_id: contextId, messages });
    assert.deepEqual((await job.call(0)).body.messages, [
      ...first.turn,
      user("My name is in the title."),
      assistant("Noted."),
      user(job.prompt),
    ]);
  });

  test("holds an exchange once, though a REST send repeats it", async () => {
    const contextId = randomUUID();
    const { turn } = await chat(openai, contextId);
    const job = mocks.openai.script(answerWith("ok"));
    const messages = [
      ["user", turn[0].content],
      ["agent", turn[1].content],
      ["user", job.prompt],
    ].map(([role, text]) => ({ role, parts: restParts(text) }));
    await openai.api.post("/a2a/tasks", { skill: "openai", context_id: contextId, messages });
    assert.deepEqual((await job.call(0)).body.messages, [...turn, user(job.prompt)]);
  });

  test("is not shared with another owner, caller or agent", async () => {
    const contextId = randomUUID();
    const first = await chat(openai, contextId);
    for (const other of [stranger.openai, colleague.openai, callers["openai-twin"]]) {
      assert.deepEqual((await chat(other, contextId)).earlier, []);
    }
    assert.deepEqual((await chat(openai, contextId)).earlier, first.turn);
  });

  test("keeps the system prompt and the newest whole turns that fit `history_bytes`", async () => {
    const contextId = randomUUID();
    const turns = [];
    for (const letter of "abcd") turns.push((await chat(brief, contextId, letter.repeat(1000))).turn);
    const { earlier } = await chat(brief, contextId);
    assert.deepEqual(earlier, [{ role: "system", content: "Be brief." }, ...turns.slice(2).flat()]);
  });

  test("leaves out failed, cancelled and running tasks", async () => {
    const openai = callers.unordered;
    const contextId = randomUUID();
    const first = await chat(openai, contextId);
    await openai.send(mocks.openai.script(reply(400)).prompt, { contextId });
    const partial = async () => {
      const id = await openai.submit(mocks.openai.script(begin("Half")).prompt, { contextId });
      await openai.showing(id, "Half");
      return id;
    };
    await openai.cancel(await partial());
    await partial();
    assert.deepEqual((await chat(openai, contextId)).earlier, first.turn);
  });

  test("leaves out a deleted task at once", async () => {
    const contextId = randomUUID();
    const first = await chat(openai, contextId);
    const second = await chat(openai, contextId);
    assert.equal((await openai.api.delete(`/a2a/tasks/${first.task.id}`)).status, 202);
    assert.deepEqual((await chat(openai, contextId)).earlier, second.turn);
  });
});

describe("the reading of a model's history", { concurrency: true }, () => {
  const vars = { AGENTS: { echo: { kind: "echo" }, model: mocks.openai.settings, brief: AGENTS.brief } };

  /** How many more calls to task objects a turn takes in this context than in a new one. */
  async function readsFor(server, model, contextId) {
    const callsOfTurn = async (contextId) => {
      const before = await settled(server, model.api, 0);
      await chat(model, contextId);
      return growth(before, await settled(server, model.api, 0)).taskCalls;
    };
    return (await callsOfTurn(contextId)) - (await callsOfTurn(randomUUID()));
  }

  test("calls no failed task, and 50 of them do not displace an answer", async (t) => {
    const server = await serve({ vars, instrument: true }, t);
    const { model } = await server.callers();
    const contextId = randomUUID();
    const first = await chat(model, contextId);
    for (let index = 0; index < 50; index++) await model.send(mocks.openai.script(reply(400)).prompt, { contextId });
    assert.deepEqual((await chat(model, contextId)).earlier, first.turn);
    assert.equal(await readsFor(server, model, contextId), 1);
  });

  test("fetches large tasks only while there is room", async (t) => {
    const server = await serve({ vars, instrument: true }, t);
    const { brief: model } = await server.callers();
    const contextId = randomUUID();
    const tasks = 12;
    for (let index = 0; index < tasks; index++) await chat(model, contextId, `${index} ${"x".repeat(70_000)}`);
    // Each is shortened to fit the room that is left, which lasts for three.
    const reads = await readsFor(server, model, contextId);
    assert.ok(reads >= 3 && reads <= 10, `${reads} reads`);
    const { earlier } = await chat(model, contextId);
    assert.match(earlier.at(-3).content, /^11 x/);
  });

  test("takes at most 10 calls in all, and finds the same turns after a restart", async (t) => {
    const server = await serve({ vars, instrument: true }, t);
    const { model } = await server.callers();
    const contextId = randomUUID();
    const turns = [];
    async function callsOfTurn() {
      const before = await settled(server, model.api, 0);
      const { earlier, turn } = await chat(model, contextId);
      assert.deepEqual(earlier, turns.slice(-100));
      turns.push(...turn);
      const { taskCalls, indexCalls } = growth(before, await settled(server, model.api, 0));
      // `settled` reads the list once.
      return taskCalls + indexCalls - 1;
    }
    for (let index = 0; index < 55; index++) turns.push(...(await chat(model, contextId)).turn);
    const calls = [await callsOfTurn()];
    await server.restart();
    assert.ok((await callsOfTurn()) > 50);
    calls.push(await callsOfTurn());
    t.diagnostic(`${calls}`);
    assert.ok(Math.max(...calls) <= 10, `${calls} calls`);
  });

  test("finds a task that has completed and not yet told the index", async (t) => {
    const server = await serve({ vars }, t);
    await server.patch(
      `
      import { IndexObject as DeafIndex } from "./index.js";
      const hearingFetch = DeafIndex.prototype.fetch;
      DeafIndex.prototype.fetch = async function (request) {
        if ("put" in (await request.clone().json())) throw new Error("out of order");
        return hearingFetch.call(this, request);
      };`,
    );
    const { model } = await server.callers();
    const contextId = randomUUID();
    const first = await chat(model, contextId);
    await model.send(mocks.openai.script(reply(400)).prompt, { contextId });
    assert.deepEqual((await chat(model, contextId)).earlier, first.turn);
  });
});

describe("the context id that an agent sees", { concurrency: true }, () => {
  const idsAt = {
    a2a: (call) => [call.message.contextId],
    http: (call) => [call.body.task.contextId, call.body.message.contextId].filter(Boolean),
  };
  for (const kind of ["a2a", "http"]) {
    test(`${kind}: is stable, and differs by owner, caller and agent`, async () => {
      const contextId = randomUUID();
      const seenFrom = async (caller) => {
        const job = mocks[kind].script(answerWith("ok"));
        assert.equal((await caller.send(job.prompt, { contextId })).contextId, contextId);
        const ids = new Set(idsAt[kind](job.calls[0]));
        assert.equal(ids.size, 1);
        return [...ids][0];
      };
      const senders = [callers[kind], colleague[kind], stranger[kind], callers[`${kind}-twin`]];
      const seen = await Promise.all(senders.map(seenFrom));
      assert.equal(new Set(seen).size, 4, seen.join());
      assert.equal(await seenFrom(callers[kind]), seen[0]);
    });
  }
});

describe("naming another owner's task in referenceTaskIds", { concurrency: true }, () => {
  for (const kind of ["openai", "a2a", "http"]) {
    test(`${kind}: brings nothing of it to the agent or the caller`, async () => {
      const contextId = randomUUID();
      const secret = mocks[kind].script(answerWith("the private answer"));
      const task = await callers[kind].send(secret.prompt, { contextId });
      // The upstream's own id for the task is the one that it could look up.
      const referenceTaskIds = [task.id, secret.calls[0].task?.id].filter(Boolean);

      const job = mocks[kind].script(answerWith("ok"));
      const message = userMessage(job.prompt, { contextId, referenceTaskIds });
      const reply = (await stranger[kind].request("SendMessage", { message })).json;
      const { text } = await until(() => job.calls[0]);
      for (const content of [secret.prompt, "the private answer"]) {
        assert.ok(!text.includes(content) && !JSON.stringify(reply).includes(content));
      }
      if (kind === "a2a") assert.ok(!text.includes(referenceTaskIds[1]), text);
    });
  }
});

test("a model's history survives a crash", async () => {
  const contextId = randomUUID();
  const first = await chat(callers.openai, contextId);
  await server.kill();
  await server.start();
  assert.deepEqual((await chat(callers.openai, contextId)).earlier, first.turn);
});

test("a model is not sent an earlier task that completed with no answer", async (t) => {
  // Only another kind can store such a task, so the agent changes its kind between the turns.
  const changing = await serve({ vars: { AGENTS: { agent: mocks.http.settings } } }, t);
  const { agent } = await changing.callers();
  const contextId = randomUUID();
  assertCompleted(await agent.send(mocks.http.script(reply(204)).prompt, { contextId }), "");
  const answered = mocks.http.script(answerWith("Noted."));
  await agent.send(answered.prompt, { contextId });
  await changing.restart({ vars: { AGENTS: { agent: mocks.openai.settings } } });
  assert.deepEqual((await chat(agent, contextId)).earlier, [user(answered.prompt), assistant("Noted.")]);
});

test("a model is not called while its history cannot be read", async () => {
  const contextId = randomUUID();
  const first = await chat(callers.openai, contextId);
  // The server runs its own copy of the Worker, in which every index can be made to fail but for its queue.
  const module = join(server.dir, "index.js");
  const healthy = readFileSync(module, "utf8");
  const outage = `
    import { IndexObject as BrokenIndex } from "./index.js";
    const healthyFetch = BrokenIndex.prototype.fetch;
    BrokenIndex.prototype.fetch = async function (request) {
      if ("seat" in (await request.clone().json())) return healthyFetch.call(this, request);
      console.log("the index is down");
      throw new Error("out of order");
    };`;
  writeFileSync(module, healthy + outage);
  await server.restart();

  const job = mocks.openai.script(answerWith("ok"));
  const id = await callers.openai.submit(job.prompt, { contextId });
  await until(() => server.logEntries().some((entry) => entry.event === "attempt_failed" && entry.task_id === id));
  assert.match(server.logs(), /the index is down/);
  assert.deepEqual(job.calls, []);

  writeFileSync(module, healthy);
  await server.restart();
  assertCompleted(await callers.openai.settled(id), "ok");
  assert.deepEqual(job.calls[0].body.messages, [...first.turn, user(job.prompt)]);
});
