// The `http` agent in docs/examples, run as its reader would run it.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import {
  answerOf,
  assertCompleted,
  assertFailed,
  listen,
  startServer,
  stateOf,
  textOf,
  until,
} from "../harness/index.mjs";
import { startProgram } from "./program.mjs";

const AGENT_TOKEN = randomUUID();
const script = fileURLToPath(new URL("../../docs/examples/http-agent.mjs", import.meta.url));
const example = await startProgram(process.execPath, [script], { AGENT_TOKEN, PORT: "0" });
const settings = { kind: "http", url: example.url, token_secret: "AGENT_TOKEN" };
const AGENTS = {
  agent: { ...settings, cancel_url: `${example.url}/cancel` },
  untold: settings,
  tokenless: { kind: "http", url: example.url },
};
const server = await startServer({ vars: { AGENTS, AGENT_TOKEN } });
const { agent, untold, tokenless } = await server.callers();
after(() => Promise.all([server.stop(), example.stop()]));

const printed = (line) => until(() => example.output().includes(line));

describe("the example agent", { concurrency: true }, () => {
  test("replies directly", async () => {
    const task = await agent.send("one two three");
    assertCompleted(task);
    assert.deepEqual(task.artifacts[0].parts, [{ text: "Words: 3" }, { data: { words: 3 } }]);
  });

  test("reports a long job through callbacks", async () => {
    const task = await agent.send("countdown 3");
    assertCompleted(task, "3 2 1 ");
    assert.equal(textOf(task.status.message), "Lift-off.");
  });

  test("stops a job when its cancel_url is called", async () => {
    const id = await agent.submit("countdown 600");
    await agent.when(id, answerOf);
    assert.equal(stateOf(await agent.cancel(id)), "canceled");
    await printed(`stopped ${id}`);
  });

  test("stops a job when a callback gets 409", async () => {
    const id = await untold.submit("countdown 600");
    await untold.when(id, answerOf);
    await untold.cancel(id);
    await printed(`stopped ${id}: the callback answered 409`);
  });

  test("refuses a call without its token", async () => {
    assert.match(assertFailed(await tokenless.send("hello"), "AGENT_ERROR"), /401/);
  });

  test("starts one job for a turn that arrives twice, and aborts it on a cancel", async (t) => {
    const silent = await listen(() => {});
    t.after(() => silent.close());
    const id = randomUUID();
    const headers = { authorization: `Bearer ${AGENT_TOKEN}`, "idempotency-key": id };
    const post = async (path, body) =>
      (await fetch(example.url + path, { method: "POST", headers, body: JSON.stringify(body) })).status;
    const turn = {
      task: { id },
      message: { parts: [{ text: "countdown 5" }] },
      callback: { url: silent.url, token: "unused" },
    };
    assert.deepEqual([await post("/", turn), await post("/", turn)], [202, 202]);
    assert.equal(await post("/cancel", { taskId: id }), 200);
    await printed(`stopped ${id}: cancelled`);
    assert.equal(example.output().split(`started ${id}`).length - 1, 1);
  });
});

test("the example agent's job goes on through a crash of the Worker", async () => {
  const id = await agent.submit("countdown 4");
  await agent.when(id, answerOf);
  await server.kill();
  await server.start();
  assertCompleted(await agent.settled(id), "4 3 2 1 ");
});
