// Agents whose settings change under their tasks: removed, or made invalid by a deploy.

import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { answerWith, KINDS, startMocks } from "../agents/mocks/index.mjs";
import { hold, reply } from "../agents/mocks/scripted.mjs";
import { assertCompleted, recordingAgent, restSend, serve, startServer, textOf, until } from "../harness/index.mjs";

const mocks = await startMocks();
after(() => mocks.close());

describe("agent settings", { concurrency: true }, () => {
  describe("after an agent is removed", () => {
    let server, callers, api;
    const finished = {};
    const open = {};

    before(async () => {
      const AGENTS = mocks.agents();
      server = await startServer({ vars: { AGENTS } });
      callers = await server.callers();
      api = callers.http.api;
      for (const kind of KINDS) {
        const task = await callers[kind].send(mocks[kind].script(answerWith("Kept")).prompt);
        finished[kind] = { task, rest: (await api.get(`/a2a/tasks/${task.id}`)).json };
        const job = mocks[kind].script(hold);
        open[`${kind} call`] = await callers[kind].submit(job.prompt);
        await job.call(0);
      }
      for (const state of ["working", "input-required"]) {
        const job = mocks.http.script(reply(200, { state, text: "Hm." }));
        open[state] = await callers.http.submit(job.prompt);
        await callers.http.when(open[state], (task) => textOf(task.status.message) === "Hm.");
      }
      await server.restart({ vars: { AGENTS: { echo: { kind: "echo" } } } });
    });
    after(() => server.stop());

    for (const [name, what] of [
      ...KINDS.map((kind) => [`${kind} call`, `in an ${kind} call`]),
      ["working", "that waits for callbacks"],
      ["input-required", "that waits for input"],
    ]) {
      test(`a task ${what} fails, and says why`, async () => {
        const poll = async () => (await api.get(`/a2a/tasks/${open[name]}`)).json.error;
        const error = await until(poll, { timeout: 30_000 });
        assert.equal(error.code, "AGENT_UNAVAILABLE");
        assert.match(error.message, /removed|no longer/);
      });
    }

    test("its finished tasks read as before in the REST dialect", async () => {
      for (const { rest } of Object.values(finished)) {
        assert.equal(textOf(rest.result_message), "Kept");
        assert.deepEqual((await api.get(`/a2a/tasks/${rest.id}`)).json, rest);
      }
    });

    test("its finished tasks read as before at its own address", async () => {
      for (const [kind, { task }] of Object.entries(finished)) {
        assert.deepEqual(await callers[kind].get(task.id), task);
      }
    });

    test("a new task for it is refused", async () => {
      assert.equal((await api.post("/a2a/tasks", restSend("hello", { skill: "http" }))).status, 400);
    });
  });

  test("a bad setting in an alarm only postpones the task", async (t) => {
    const agent = await recordingAgent(t);
    const AGENTS = { agent: { ...agent.settings, attempts: 1 } };
    const server = await serve({ vars: { AGENTS } }, t);
    const api = await server.client();
    const id = await api.submit("hold");
    await until(() => agent.callsFor(id).length === 1);
    await server.restart({ vars: { AGENTS: "{" } });
    agent.release();
    // No request has been made, so this line is the alarm's.
    await until(() => /"bad_setting".*AGENTS/.test(server.logs()));
    await server.restart({ vars: { AGENTS } });
    assert.equal(textOf((await api.finished(id, { timeout: 90_000 })).result_message), "hold");
    assert.equal(agent.callsFor(id).length, 2);
  });

  test("a bad setting postpones a task, and uses none of its attempts", async (t) => {
    const AGENTS = { agent: { ...mocks.http.settings, attempts: 1, token_secret: "AGENT_KEY" } };
    const server = await startServer({ vars: { AGENTS, AGENT_KEY: "key" } });
    t.after(() => server.stop());
    const { agent } = await server.callers();
    const job = mocks.http.script(hold, answerWith("Back again"));
    const id = await agent.submit(job.prompt);
    await job.call(0);

    await server.kill();
    const typo = { agent: { ...AGENTS.agent, token_secret: "AGENT_KYE" } };
    await server.start({ vars: { AGENTS: typo, AGENT_KEY: "key" } });
    // No request is sent, so only the task's alarm can write this line.
    await until(() => /"bad_setting".*token_secret/.test(server.logs()), { timeout: 45_000 });
    assert.equal(job.calls.length, 1);

    await server.restart({ vars: { AGENTS, AGENT_KEY: "key" } });
    assertCompleted(await agent.settled(id));
  });
});
