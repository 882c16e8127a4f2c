// The `http` kind after a 202: callbacks, their tokens, and the `cancel_url`.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { answerOf, assertCompleted, assertFailed, fold, startServer, stateOf, textOf } from "../harness/index.mjs";
import { accept, startHandler } from "./mocks/handler.mjs";
import { drop, hold, reply } from "./mocks/scripted.mjs";

const handler = await startHandler();
const AGENTS = {
  agent: handler.settings,
  impatient: { ...handler.settings, timeout_seconds: 2 },
  once: { ...handler.settings, attempts: 1 },
  hurried: { ...handler.settings, deadline_seconds: 4 },
  unanswered: { ...handler.settings, input_timeout_seconds: 1 },
};
const server = await startServer({ vars: { AGENTS } });
const { agent, impatient, once, hurried, unanswered } = await server.callers({ org: "acme" });
after(() => Promise.all([server.stop(), handler.close()]));

/** Starts a task, and gives its first call. */
async function start(steps = [accept], caller = agent) {
  const job = handler.script(...steps);
  const id = await caller.submit(job.prompt);
  return { id, job, turn: await job.call(0) };
}

const chunk = (text) => ({ artifacts: [{ artifactId: "a", parts: [{ text }], append: true }] });
const DONE = { state: "completed", text: "Done." };

describe("callbacks", { concurrency: true }, () => {
  test("that have a `state` may have fields of their own", async () => {
    const { id, turn } = await start();
    assert.equal(await turn.callback({ ...chunk("At nine."), state: "working", status: "failed" }), 200);
    assert.equal(await turn.callback({ state: "completed", jobName: "nightly", errors: ["Slow"] }), 200);
    assertCompleted(await agent.get(id), "At nine.");
  });

  test("show in the next poll, and progress stays out of the history", async () => {
    const { id, job, turn } = await start();
    for (const note of ["10%", "60%"]) {
      assert.equal(await turn.callback({ text: note }), 200);
      const task = await agent.get(id);
      assert.deepEqual([stateOf(task), textOf(task.status.message)], ["working", note]);
    }
    assert.equal(await turn.callback(DONE), 200);
    const task = await agent.get(id);
    assertCompleted(task, "Done.");
    assert.deepEqual(task.history.map(textOf), [job.prompt]);
    assert.equal(job.calls.length, 1);
  });

  test("also follow a 200 whose state is `working`", async () => {
    const { id, turn } = await start([reply(200, { state: "working", ...chunk("one ") })]);
    assert.equal(stateOf(await agent.showing(id, "one ")), "working");
    assert.equal(await turn.callback({ state: "completed", ...chunk("two") }), 200);
    assertCompleted(await agent.get(id), "one two");
  });

  test("may be further apart than `timeout_seconds`, which is for open calls", async () => {
    const { id, job, turn } = await start([accept], impatient);
    // A later call that is held open marks the time: it is retried once the timeout has passed.
    const clock = await start([hold, accept], impatient);
    await clock.job.call(1);
    assert.equal(await turn.callback(DONE), 200);
    assertCompleted(await impatient.get(id));
    assert.equal(job.calls.length, 1);
  });

  test("may arrive before the 202", async () => {
    const { id, turn } = await start([hold]);
    assert.equal(await turn.callback(chunk("early ")), 200);
    assert.equal(answerOf(await agent.get(id)), "early ");
    turn.reply(202);
    assert.equal(await turn.callback({ state: "completed", ...chunk("late") }), 200);
    assertCompleted(await agent.get(id), "early late");
  });

  test("may end the task before the call is answered, whatever it then says", async () => {
    const { id, turn } = await start([hold]);
    assert.equal(await turn.callback(DONE), 200);
    const ended = await agent.get(id);
    assertCompleted(ended);
    turn.reply(200, { state: "failed" });
    await turn.hungUp();
    assert.deepEqual(await agent.get(id), ended);
  });

  test("may ask a question before the 202, which then leaves the task waiting", async () => {
    const { id, turn } = await start([hold, reply(200, DONE)]);
    assert.equal(await turn.callback({ state: "input-required", text: "Sure?" }), 200);
    turn.reply(202);
    await turn.hungUp();
    assert.equal(stateOf(await agent.get(id)), "input-required");
    assertCompleted(await agent.send("Yes", { taskId: id }));
  });

  test("resume a task that waits for authorisation, but not one that waits for input", async () => {
    const [auth, input] = await Promise.all(
      ["auth-required", "input-required"].map((state) => start([reply(200, { state, text: "?" })])),
    );
    await Promise.all([agent.settled(auth.id), agent.settled(input.id)]);
    assert.equal(await input.turn.callback(DONE), 409);
    assert.equal(await auth.turn.callback({ text: "Signed in." }), 200);
    assert.equal(stateOf(await agent.get(auth.id)), "working");
    assert.equal(await auth.turn.callback(DONE), 200);
    assertCompleted(await agent.get(auth.id));
    assert.equal(auth.job.calls.length, 1);
  });

  test("keep their output across a wait for authorisation", async () => {
    const { id, turn } = await start();
    for (const update of [chunk("1 "), { state: "auth-required" }, chunk("2"), { state: "completed" }]) {
      assert.equal(await turn.callback(update), 200);
    }
    assertCompleted(await agent.get(id), "1 2");
  });

  test("with a repeated Idempotency-Key change nothing", async () => {
    const { id, turn } = await start();
    const repeats = Array.from({ length: 5 }, () => turn.callback(chunk("1 "), { key: "one" }));
    assert.deepEqual(await Promise.all(repeats), [200, 200, 200, 200, 200]);
    await turn.callback(chunk("2 "), { key: "two" });
    assert.equal(await turn.callback(chunk("1 "), { key: "one" }), 200);
    await turn.callback(chunk("3 "));
    await turn.callback(chunk("3 "));
    assert.equal(answerOf(await agent.get(id)), "1 2 3 3 ");
  });

  test("that use a key again for another body get 409", async () => {
    const { id, turn } = await start();
    assert.equal(await turn.callback(chunk("1 "), { key: "one" }), 200);
    assert.equal(await turn.callback(chunk("2 "), { key: "one" }), 409);
    assert.equal(await turn.callback({ state: "completed" }), 200);
    assertCompleted(await agent.get(id), "1 ");
  });

  test("may use a key again in the next turn", async () => {
    const { id, job, turn } = await start();
    await turn.callback({ state: "input-required", text: "Sure?" }, { key: "end" });
    await agent.submit("Yes", { taskId: id });
    assert.equal(await (await job.call(1)).callback(DONE, { key: "end" }), 200);
    assertCompleted(await agent.get(id));
  });

  for (const [ending, end] of [
    ["completed", ({ turn }) => turn.callback(DONE)],
    ["failed", ({ turn }) => turn.callback({ state: "failed", text: "No luck." })],
    ["rejected", ({ turn }) => turn.callback({ state: "rejected" })],
    ["canceled", ({ id }) => agent.cancel(id)],
  ]) {
    test(`get 409 once the task is ${ending}, and change nothing`, async () => {
      const run = await start();
      await end(run);
      const ended = await agent.get(run.id);
      assert.equal(stateOf(ended), ending);
      assert.equal(await run.turn.callback({ state: "completed", ...chunk("late") }), 409);
      assert.deepEqual(await agent.get(run.id), ended);
    });
  }

  test("that are malformed are refused, and the task goes on", async () => {
    const { id, turn } = await start();
    for (const body of ["", '{"text":', { state: "finished" }, { artifacts: "a" }]) {
      assert.equal(await turn.callback(body), 400, JSON.stringify(body));
    }
    assert.equal(await turn.callback(DONE), 200);
    assertCompleted(await agent.get(id));
  });

  test("that pass 16 MiB fail the task, which keeps what was stored", async () => {
    const { id, turn } = await start();
    const piece = "x".repeat(3 * 2 ** 20);
    for (let count = 0; count < 5; count++) assert.equal(await turn.callback(chunk(piece)), 200);
    assert.notEqual(await turn.callback(chunk(piece)), 200, "a 2xx says that it is stored");
    const task = await agent.get(id);
    assertFailed(task, "TASK_TOO_LARGE");
    assert.equal(answerOf(task).length, 5 * piece.length);
  });

  test("add up to the same artifacts on a stream as in a poll", async () => {
    const job = handler.script(accept);
    const stream = await agent.watch(job.prompt);
    const turn = await job.call(0);
    for (const [artifactId, text, fields] of [
      ["a", "a1", { append: true, name: "First" }],
      ["b", "b1"],
      ["a", "a2", { append: true }],
      ["b", "b2", { append: true }],
      ["b", "new b"],
      ["a", "a3", { append: true, metadata: { tokens: 3 } }],
    ]) {
      await turn.callback({ artifacts: [{ artifactId, parts: [{ text }], ...fields }] });
    }
    await turn.callback({ state: "completed" });

    const parts = [{ text: "a1a2a3" }];
    const expected = [
      { artifactId: "a", name: "First", parts, metadata: { tokens: 3 } },
      { artifactId: "b", parts: [{ text: "new b" }] },
    ];
    assert.deepEqual((await agent.get(stream.id)).artifacts, expected);
    assert.deepEqual(fold(await stream.ended).artifacts, expected);
  });
});

describe("the callback token", { concurrency: true }, () => {
  test("is the only one that the callback takes", async () => {
    const [{ id, turn }, other] = await Promise.all([start(), start()]);
    const own = turn.body.callback.token;
    const callers = await server.token({ org: "acme", sub: "tester" });
    for (const token of [null, "junk", own.slice(0, -2), other.turn.body.callback.token, callers]) {
      assert.equal(await turn.callback(DONE, { token }), 401, token);
    }
    assert.equal(stateOf(await agent.get(id)), "working");
  });

  test("is good for nothing else", async () => {
    const { id, turn } = await start();
    const headers = { authorization: `Bearer ${turn.body.callback.token}` };
    assert.equal((await fetch(`${server.url}/a2a/tasks/${id}`, { headers })).status, 401);
    const url = turn.body.callback.url.replace(id, crypto.randomUUID());
    assert.equal(await turn.callback(DONE, { url }), 401);
  });

  test("does not outlive its turn", async () => {
    const { id, job, turn } = await start();
    await turn.callback({ state: "input-required", text: "Sure?" });
    await agent.submit("Yes", { taskId: id });
    const next = await job.call(1);
    assert.equal(await turn.callback(DONE), 401);
    assert.equal(await next.callback(DONE), 200);
  });
});

describe("the cancel_url", { concurrency: true }, () => {
  for (const [when, step, state] of [
    ["after a 202", accept, "working"],
    ["during the call", hold, "working"],
    ["while the task waits", reply(200, { state: "input-required", text: "?" }), "input-required"],
  ]) {
    test(`is told of a cancel ${when}`, async () => {
      const { id } = await start([step]);
      await agent.reaches(id, state);
      assert.equal(stateOf(await agent.cancel(id)), "canceled");
      const cancel = await handler.cancel(id);
      assert.deepEqual([cancel.method, cancel.body], ["POST", { taskId: id }]);
    });
  }

  test("is retried, and does not hold up the cancel", async () => {
    const { id } = await start();
    handler.scriptCancel(id, hold, drop);
    assert.equal(stateOf(await agent.cancel(id)), "canceled");
    (await handler.cancel(id, 0)).reply(503);
    await handler.cancel(id, 2);
  });

  test("is told when the attempts run out", async () => {
    const { id } = await start([reply(500)], once);
    await handler.cancel(id);
    assertFailed(await once.get(id), "AGENT_UNAVAILABLE");
  });

  test("is told when the deadline passes, with no one polling", async () => {
    const { id, turn } = await start([accept], hurried);
    await handler.cancel(id);
    assertFailed(await hurried.get(id), "DEADLINE_EXCEEDED");
    assert.equal(await turn.callback(DONE), 409);
  });

  test("is told when a question goes unanswered, but not when the agent ends a task", async () => {
    const ended = await start([reply(200, { state: "failed" })], unanswered);
    await unanswered.settled(ended.id);
    const { id } = await start([reply(200, { state: "input-required", text: "?" })], unanswered);
    await handler.cancel(id);
    assertFailed(await unanswered.get(id), "INPUT_TIMEOUT");
    assert.deepEqual(handler.cancelsOf(ended.id), []);
  });
});

test("PUBLIC_URL is the base of the callback's address", async (t) => {
  const proxied = await startServer({ vars: { AGENTS, PUBLIC_URL: "https://tasks.example" } });
  t.after(() => proxied.stop());
  const { turn } = await start([accept], (await proxied.callers({ org: "acme" })).agent);
  const { origin, pathname } = new URL(turn.body.callback.url);
  assert.equal(origin, "https://tasks.example");
  assert.equal(await turn.callback(DONE, { url: proxied.url + pathname }), 200);
});
