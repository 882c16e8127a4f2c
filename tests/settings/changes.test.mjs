// A deploy makes a setting invalid under open tasks, and a later one mends it.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { answerWith, startMocks } from "../agents/mocks/index.mjs";
import { hold } from "../agents/mocks/scripted.mjs";
import {
  assertCompleted,
  assertFailed,
  recordingAgent,
  serve,
  startPuppet,
  startServer,
  textOf,
  until,
  userMessage,
} from "../harness/index.mjs";

const mocks = await startMocks();
after(() => mocks.close());

const SPAN_SECONDS = 8;

/** A server whose agents give up on a callback, or an answer, after a few seconds. */
async function serveImpatient(t) {
  const puppet = await startPuppet();
  t.after(puppet.close);
  const AGENTS = {
    puppet: { ...puppet.agents.puppet, deadline_seconds: SPAN_SECONDS },
    echo: { kind: "echo", input_timeout_seconds: SPAN_SECONDS },
  };
  const server = await serve({ vars: { AGENTS } }, t);
  return { server, puppet, good: { AGENTS, ISSUERS: undefined }, callers: await server.callers() };
}

/** Returns once the deadline that the task's turn began with has passed. */
function untilOverdue({ status }) {
  return until(() => Date.now() > Date.parse(status.timestamp) + (SPAN_SECONDS + 2) * 1000, { interval: 250 });
}

describe("agent settings", { concurrency: true }, () => {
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

  test("one agent's bad setting stops its sends, and nothing of the others", async (t) => {
    const vip = { kind: "echo", scope: "vip" };
    const server = await serve({ vars: { AGENTS: { echo: { kind: "echo" }, vip } } }, t);
    const api = await server.client();
    const narrow = await server.client({ scope: "vip agents:read" });
    const send = (client, agent) =>
      client.post(
        `/a2a/agents/${agent}`,
        { jsonrpc: "2.0", id: 1, method: "SendMessage", params: { message: userMessage("hi") } },
        { headers: { "a2a-version": "1.0" } },
      );
    const { id } = (await send(narrow, "vip")).json.result.task;
    const before = (await send(narrow, "echo")).json.error.message;

    await server.restart({ vars: { AGENTS: { echo: { kind: "echo" }, vip: { ...vip, atempts: 2 } } } });
    assert.equal((await send(api, "echo")).json.result.task.status.state, "TASK_STATE_COMPLETED");
    assert.equal((await narrow.get(`/a2a/tasks/${id}`)).json.status, "completed");
    assert.equal((await send(narrow, "echo")).json.error.message, before);
    // The default agent stays the broken one: its messages must not go to `echo`.
    for (const refused of [
      await send(narrow, "vip"),
      await api.get("/healthz"),
      await api.get("/.well-known/agent-card.json"),
    ]) {
      assert.equal(refused.status, 500);
      assert.match(refused.text, /AGENTS setting is not valid for the agent \\"vip/);
    }
    await until(() => /"bad_setting".*AGENTS\.vip\.atempts/.test(server.logs()));
  });

  for (const bad of [{ AGENTS: "{" }, { ISSUERS: "{" }]) {
    test(`a bad ${Object.keys(bad)} moves the deadline of a task that waits for a callback`, async (t) => {
      const { server, puppet, good, callers } = await serveImpatient(t);
      const turn = await puppet.turn(await callers.puppet.submit("work"));
      await turn.append("Half, ");
      const task = await callers.puppet.get(turn.taskId);
      await server.restart({ vars: bad });
      await untilOverdue(task);
      await server.restart({ vars: good });
      await turn.append("and the rest");
      await turn.complete();
      assertCompleted(await callers.puppet.get(turn.taskId), "Half, and the rest");
    });
  }

  test("a callback that a bad setting turns away is told to come again, and is then taken", async (t) => {
    const { server, puppet, good, callers } = await serveImpatient(t);
    const turn = await puppet.turn(await callers.puppet.submit("work"));
    await turn.append("Done");
    const task = await callers.puppet.get(turn.taskId);
    await server.restart({ vars: { AGENTS: "{" } });
    await untilOverdue(task);
    assert.ok((await turn.post({ state: "completed" })).status >= 500);
    await server.restart({ vars: good });
    await turn.complete();
    assertCompleted(await callers.puppet.get(turn.taskId), "Done");
  });

  test("a bad setting moves the deadline of a task that waits for input", async (t) => {
    const { server, good, callers } = await serveImpatient(t);
    const task = await callers.echo.send("/ask");
    await server.restart({ vars: { AGENTS: "{" } });
    await untilOverdue(task);
    await server.restart({ vars: good });
    assertCompleted(await callers.echo.send("blue", { taskId: task.id }), "blue");
  });

  test("a deadline that has moved still comes", async (t) => {
    const { server, puppet, good, callers } = await serveImpatient(t);
    const turn = await puppet.turn(await callers.puppet.submit("work"));
    await turn.append("Half");
    await server.restart({ vars: { AGENTS: "{" } });
    await until(() => server.logs().includes('"bad_setting"'));
    await server.restart({ vars: good });
    assertFailed(await callers.puppet.settled(turn.taskId), "DEADLINE_EXCEEDED");
  });
});
