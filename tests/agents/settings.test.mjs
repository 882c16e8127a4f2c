// Agents whose settings change under their tasks: removed, or made invalid by a deploy.

import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { assertCompleted, startServer, textOf, until } from "../harness/index.mjs";
import { answerWith, KINDS, startMocks } from "./mocks/index.mjs";
import { hold, reply } from "./mocks/scripted.mjs";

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
      const messages = [{ role: "user", parts: [{ type: "text", text: "hello" }] }];
      assert.equal((await api.post("/a2a/tasks", { skill: "http", messages })).status, 400);
    });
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

  describe("an invalid agent gives 500 and a log line that names the setting", () => {
    const { url } = mocks.http;
    for (const [name, what, agent] of [
      ["model", "a model without a name", { kind: "openai", url }],
      ["url", "no url and no service", { kind: "a2a" }],
      ["service", "a service that is not bound", { kind: "http", service: "UNBOUND" }],
      ["url", "a url that is none", { kind: "http", url: "my agent" }],
    ]) {
      test(what, async (t) => {
        const server = await startServer({ vars: { AGENTS: { agent } } });
        t.after(() => server.stop());
        assert.equal((await fetch(`${server.url}/healthz`)).status, 500);
        await until(() => new RegExp(`"bad_setting".*${name}`).test(server.logs()));
      });
    }
  });
});
