// An agent whose id is gone from the settings is away. Its tasks wait, and go on when it is back.

import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { answerWith, KINDS, startMocks } from "../agents/mocks/index.mjs";
import { hold } from "../agents/mocks/scripted.mjs";
import {
  assertFailed,
  recordingAgent,
  restParts,
  restSend,
  restTask,
  serve,
  startPuppet,
  startServer,
  textOf,
  until,
  userMessage,
} from "../harness/index.mjs";

const mocks = await startMocks();
const puppet = await startPuppet();
after(() => Promise.all([mocks.close(), puppet.close()]));

const renamed = (agents) => Object.fromEntries(Object.entries(agents).map(([id, agent]) => [`new-${id}`, agent]));

describe("agents that are renamed, and later renamed back", () => {
  const AGENTS = { ...mocks.agents(), ...puppet.agents };
  for (const kind of KINDS) AGENTS[kind].attempts = 2;
  const finished = {};
  const calling = {};
  let server, callers, api, early, late, answered, unanswered;

  const completes = async (id, answer) => {
    const task = await api.finished(id, { timeout: 60_000 });
    assert.deepEqual([task.status, textOf(task.result_message)], ["completed", answer], JSON.stringify(task.error));
  };
  const answer = async (id) => {
    const reply = await api.post(`/a2a/tasks/${id}/messages`, { parts: restParts("Blue") });
    assert.equal(reply.status, 202, reply.text);
  };

  before(async () => {
    server = await startServer({ vars: { AGENTS } });
    callers = await server.callers();
    api = callers.http.api;
    for (const kind of KINDS) {
      const task = await callers[kind].send(mocks[kind].script(answerWith("Kept")).prompt);
      finished[kind] = { task, rest: (await api.get(`/a2a/tasks/${task.id}`)).json };
      const job = mocks[kind].script(hold, answerWith("Back again"));
      calling[kind] = await callers[kind].submit(job.prompt);
      await job.call(0);
    }
    early = await puppet.turn(await callers.puppet.submit("early"));
    late = await puppet.turn(await callers.puppet.submit("late"));
    answered = (await callers.echo.send("/ask")).id;
    unanswered = (await callers.echo.send("/ask")).id;
    await server.restart({ vars: { AGENTS: renamed(AGENTS) } });
  });
  after(() => server.stop());

  for (const kind of KINDS) {
    test(`a task in an ${kind} call waits, uses no attempts, and says why`, async () => {
      const triedOften = (task) => task.attempts?.count > AGENTS[kind].attempts;
      const task = await api.reaches(calling[kind], triedOften);
      assert.equal(task.status, "working");
      assert.match(task.status_message, new RegExp(`Waiting.*${kind}.*settings`));
    });
  }

  test("a list shows the open tasks, and fails none", async () => {
    const open = [...Object.values(calling), early.taskId, late.taskId, answered, unanswered];
    await until(async () => {
      const { tasks } = (await api.get("/a2a/tasks?status=working")).json;
      assert.deepEqual(tasks.map(({ id }) => id).sort(), open.sort());
      return true;
    });
  });

  test("finished tasks read as before, in the REST dialect and at the old address", async () => {
    for (const [kind, { task, rest }] of Object.entries(finished)) {
      assert.equal(textOf(rest.result_message), "Kept");
      assert.deepEqual(restTask(await api.get(`/a2a/tasks/${rest.id}`)), rest);
      assert.deepEqual(await callers[kind].get(task.id), task);
    }
  });

  test("a new task for the old id is refused", async () => {
    assert.equal((await api.post("/a2a/tasks", restSend("hello", { skill: "puppet" }))).status, 400);
    assert.equal((await callers.puppet.request("SendMessage", { message: userMessage("hello") })).status, 404);
  });

  test("a callback and an answer are taken meanwhile", async () => {
    await early.complete("Early");
    await completes(early.taskId, "Early");
    await answer(answered);
  });

  test("every open task goes on once the ids are back", async () => {
    await server.restart({ vars: { AGENTS } });
    await late.complete("Late");
    await answer(unanswered);
    for (const id of Object.values(calling)) await completes(id, "Back again");
    for (const id of [answered, unanswered]) await completes(id, "Blue");
    await completes(late.taskId, "Late");
  });
});

describe("a task whose agent does not come back", { concurrency: true }, () => {
  async function orphan(t, settings) {
    const agent = await recordingAgent(t);
    const server = await serve({ vars: { AGENTS: { gone: { ...agent.settings, ...settings } } } }, t);
    const { gone } = await server.callers();
    const id = await gone.submit("hold");
    await until(() => agent.callsFor(id).length === 1);
    await server.restart({ vars: { AGENTS: { echo: { kind: "echo" } } } });
    return { gone, id };
  }

  test("ends on its deadline, and names the cause", async (t) => {
    const { gone, id } = await orphan(t, { deadline_seconds: 20 });
    assert.match(assertFailed(await gone.settled(id), "DEADLINE_EXCEEDED"), /gone.*settings/);
  });

  test("can be cancelled", async (t) => {
    const { gone, id } = await orphan(t);
    assert.equal((await gone.api.post(`/a2a/tasks/${id}/cancel`)).status, 200);
    assert.equal((await gone.api.finished(id)).status, "cancelled");
  });
});

test("a renamed agent keeps its secret out of a failure that quotes it", async (t) => {
  const AGENT_KEY = "sk-only-the-agent-knows";
  const AGENTS = { puppet: { ...puppet.agents.puppet, token_secret: "AGENT_KEY" } };
  const server = await serve({ vars: { AGENTS, AGENT_KEY } }, t);
  const api = await server.client();
  const turn = await puppet.turn(await api.submit("work"));
  await turn.append("Begun");
  await server.restart({ vars: { AGENTS: renamed(AGENTS) } });
  await turn.update({ state: "failed", text: `The token ${AGENT_KEY} has lapsed.` });
  const { error } = await api.finished(turn.taskId);
  assert.match(error.message, /has lapsed/);
  await until(() => server.logEntries().some(({ state }) => state === "failed"));
  assert.ok(!error.message.includes(AGENT_KEY), error.message);
  assert.ok(!server.logs().includes(AGENT_KEY));
});
