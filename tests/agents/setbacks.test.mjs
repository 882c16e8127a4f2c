// What a failed call means for its task, for every kind of agent, and what the caller and the log are told.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import {
  agentOsTask,
  assertCompleted,
  assertFailed,
  BINDINGS,
  freePort,
  restSend,
  restTask,
  serve,
  stateOf,
  textOf,
  until,
} from "../harness/index.mjs";
import { answerWith, KINDS, startMocks } from "./mocks/index.mjs";
import { apiError } from "./mocks/model.mjs";
import { hold, reply } from "./mocks/scripted.mjs";

const mocks = await startMocks();
after(mocks.close);
const nowhere = `127.0.0.1:${await freePort()}`;
const DEADLINE_SECONDS = 10;
const refused = (kind) => ({
  ...mocks[kind].settings,
  url: `http://${nowhere}`,
  ...(kind === "http" && { cancel_url: undefined }),
  deadline_seconds: DEADLINE_SECONDS,
});
const AGENTS = {
  ...mocks.agents("", { attempts: 2 }),
  ...mocks.agents("-hurried", { deadline_seconds: DEADLINE_SECONDS }),
  ...Object.fromEntries(KINDS.map((kind) => [`${kind}-refused`, refused(kind)])),
};
const server = await serve({ vars: { AGENTS } });
const callers = await server.callers();
const api = await server.client();

const AWAY = [429, 502, 503, 521, 522, 523, 529, 530];
const FAULTS = [408, 500, 501, 504, 520, 524];
const FINAL = [400, 401, 402, 403, 404, 409, 413, 422];
const REASON = "The boiler is cold";

const refusal = (status, headers) => reply(status, apiError(REASON), headers);
const plain = (status, text) => reply(status, text, { "content-type": "text/plain" });
const rest = async (id) => restTask(await api.get(`/a2a/tasks/${id}`));

function logged(event, id, cause) {
  return until(() =>
    server.logEntries().find((entry) => entry.event === event && entry.task_id === id && cause.test(entry.cause)),
  );
}

function meanings(kind) {
  const [mock, agent] = [mocks[kind], callers[kind]];

  for (const [what, step] of AWAY.map((status) => [status, refusal(status)])) {
    test(`${what} means away, which uses no attempt`, async () => {
      const job = mock.script(step, step, step, answerWith("Back"));
      const id = await agent.submit(job.prompt);
      assert.equal(await agent.answer(id), "Back");
      assert.equal((await rest(id)).attempts.count, 4);
      assert.equal((await logged("attempt_failed", id, /./)).away, true);
    });
  }

  for (const status of FAULTS) {
    test(`${status} is a fault, which uses an attempt`, async () => {
      const job = mock.script(refusal(status));
      const task = await agent.send(job.prompt);
      assert.match(assertFailed(task, "AGENT_UNAVAILABLE"), new RegExp(`${status}.*${REASON}`));
      assert.equal(job.calls.length, 2);
    });
  }

  for (const [what, step, cause] of [
    ...FINAL.map((status) => [status, refusal(status), new RegExp(`${status}.*${REASON}`)]),
    ["403 in plain text", plain(403, REASON), new RegExp(REASON)],
    ["402 with a `detail`", reply(402, { detail: REASON }), new RegExp(REASON)],
    ["429 with a quota's code", reply(429, apiError(REASON, "billing", "insufficient_quota")), /insufficient_quota/],
    ["429 with a quota's type", reply(429, apiError(REASON, "insufficient_quota")), new RegExp(REASON)],
    ["429 with Workers AI's quota", reply(429, { errors: [{ code: 3036, message: REASON }] }), new RegExp(REASON)],
    ["Cloudflare's refusal of an IP address", plain(403, "error code: 1003"), /IP address.*host name/],
  ]) {
    test(`${what} is final, and its cause is in the task and the log`, async () => {
      const job = mock.script(step, answerWith("Too late"));
      const task = await agent.send(job.prompt);
      assert.match(assertFailed(task, "AGENT_ERROR"), cause);
      assert.match((await rest(task.id)).error.message, cause);
      await logged("task_state", task.id, cause);
      assert.equal(job.calls.length, 1);
    });
  }

  test("faults are counted across a time away", async () => {
    const job = mock.script(reply(500), reply(503), reply(500), answerWith("Too late"));
    assertFailed(await agent.send(job.prompt), "AGENT_UNAVAILABLE");
    assert.equal(job.calls.length, 3);
  });

  for (const [status, form, value] of [
    [429, "seconds", () => "3"],
    [503, "a date", () => new Date(Date.now() + 4000).toUTCString()],
    [500, "seconds", () => "3"],
  ]) {
    test(`${status} is not tried again before its Retry-After in ${form}`, async () => {
      const job = mock.script((call) => call.reply(status, "", { "retry-after": value() }), answerWith("Back"));
      assertCompleted(await agent.send(job.prompt));
      assert.ok(job.calls[1].at - job.calls[0].at >= 2900);
    });
  }

  for (const value of ["soon", "-5", "NaN"]) {
    test(`a Retry-After of ${value} is passed over`, async () => {
      assertCompleted(await agent.send(mock.script(refusal(503, { "retry-after": value }), answerWith("ok")).prompt));
    });
  }
}

function explanations(kind) {
  const [mock, agent] = [mocks[kind], callers[kind]];
  const cause = new RegExp(`503.*${REASON}`);

  test("a task that waits says why in every dialect", async () => {
    const job = mock.script(refusal(503, { "retry-after": "600" }));
    const stream = await agent.watch(job.prompt);
    const { id } = stream;
    await until(() => stream.events.some((event) => cause.test(textOf(event.statusUpdate?.status.message))));
    for (const binding of BINDINGS) {
      const task = await api.a2a(kind, binding).get(id);
      assert.equal(stateOf(task), "working");
      assert.match(textOf(task.status.message), cause);
      assert.deepEqual(task.history.map(textOf), [job.prompt]);
    }
    assert.match(JSON.stringify(agentOsTask(await api.agentOs("tasks:get", { id }, { agent: kind }))), cause);
    const { status, status_message, attempts } = await rest(id);
    assert.deepEqual([status, attempts.count], ["working", 1]);
    assert.match(status_message, cause);
    assert.match(attempts.last_error, cause);
    await agent.cancel(id);
    await stream.ended;
  });

  test("why a task waited is no part of its answer", async () => {
    const task = await agent.send(mock.script(refusal(503), answerWith("Back")).prompt);
    const { status_message, messages } = await rest(task.id);
    assert.equal(status_message, undefined);
    assert.doesNotMatch(JSON.stringify([task, messages]), cause);
  });

  test("the REST task names its agent and context, and counts its call", async () => {
    const job = mock.script(hold);
    const { json: accepted } = await api.post("/a2a/tasks", restSend(job.prompt, { skill: kind }));
    assert.ok(accepted.context_id);
    await (await job.call(0)).answer("ok");
    const task = await api.finished(accepted.id);
    assert.deepEqual([task.agent, task.context_id, task.attempts], [kind, accepted.context_id, { count: 1 }]);
  });
}

function deadlines(kind) {
  test("names the last cause", async () => {
    const cause = new RegExp(`503.*${REASON}`);
    const job = mocks[kind].script(reply(502), refusal(503));
    const task = await callers[`${kind}-hurried`].send(job.prompt);
    assert.match(assertFailed(task, "DEADLINE_EXCEEDED"), cause);
    await logged("task_state", task.id, cause);
  });

  test("ends the wait for a refused connection, and names it and not the address", async () => {
    const task = await callers[`${kind}-refused`].send("hello");
    assert.match(assertFailed(task, "DEADLINE_EXCEEDED"), /refused/);
    await logged("attempt_failed", task.id, /refused/);
    assert.ok(!JSON.stringify([task, await rest(task.id)]).includes(nowhere));
  });
}

describe("a call to an agent", { concurrency: true }, () => {
  for (const kind of KINDS) {
    describe(kind, { concurrency: true }, () => {
      meanings(kind);
      explanations(kind);
    });
  }

  for (const [kind, step] of [
    ["a2a", (call) => call.open().become("FAILED", REASON)],
    ["a2a", (call) => call.open().become("REJECTED", REASON)],
    ["http", reply(200, { state: "failed", text: REASON })],
  ]) {
    test(`${kind}: the reason of a task that the agent gives up is in the log`, async () => {
      const { id } = await callers[kind].send(mocks[kind].script(step).prompt);
      await logged("task_state", id, new RegExp(REASON));
    });
  }
});

// These come after the crowd above, whose commits could use up a whole deadline on a slow disk.
describe("a deadline", { concurrency: true }, () => {
  for (const kind of KINDS) describe(kind, { concurrency: true }, () => deadlines(kind));
});
