// With default settings, an agent that is down or busy costs no task.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { atOnce, freePort, repeat, serve, textOf, until } from "../harness/index.mjs";
import { startHandler } from "./mocks/handler.mjs";
import { reply } from "./mocks/scripted.mjs";
import { open, startUpstream } from "./mocks/upstream.mjs";

const PATIENCE = { timeout: 150_000, interval: 500 };
const SLOTS = 4;
const WORK_MS = 100;

const crowd = { serving: 0, served: 0, refused: 0 };
async function serveFour(call) {
  if (crowd.serving === SLOTS) {
    crowd.refused++;
    return call.reply(429);
  }
  crowd.serving++;
  await sleep(WORK_MS);
  crowd.serving--;
  crowd.served++;
  return call.answer("Served");
}

const downPort = await freePort();
const narrow = await startHandler({ fallback: serveFour });
const upstream = await startUpstream();
after(() => Promise.all([narrow.close(), upstream.close()]));

const AGENTS = {
  down: { kind: "http", url: `http://127.0.0.1:${downPort}` },
  narrow: { kind: "http", url: narrow.url },
  upstream: upstream.settings,
};
const server = await serve({ vars: { AGENTS } });
const api = await server.client();

/** Waits for each task to end, and counts those that completed with this answer. */
async function countAnswered(ids, answer) {
  const tasks = await repeat(ids.length, (index) => api.finished(ids[index], PATIENCE), 4);
  return tasks.filter((task) => task.status === "completed" && textOf(task.result_message) === answer).length;
}

describe("with default settings", { concurrency: true }, () => {
  test("20 of 20 tasks complete across 60 s of refused connections", async (t) => {
    const ids = await atOnce(20, () => api.submit("hello", { skill: "down" }));
    await sleep(60_000);
    let calls = 0;
    const agent = createServer(({ method }, response) => {
      if (method === "POST") calls++;
      response.writeHead(200, { "content-type": "text/plain", connection: "close" }).end("Back");
    });
    await once(agent.listen(downPort, "127.0.0.1"), "listening");
    t.after(() => agent.close());

    assert.equal(await countAnswered(ids, "Back"), 20);
    assert.equal(calls, 20);
  });

  test("500 of 500 complete at an agent that serves 4 at a time and answers 429", async (t) => {
    const ids = await repeat(500, () => api.submit("hello", { skill: "narrow" }), 50);
    assert.equal(await countAnswered(ids, "Served"), 500);
    assert.equal(crowd.served, 500);
    assert.ok(crowd.refused > 0);
    t.diagnostic(`${crowd.refused} calls were refused`);
  });

  test("an upstream that holds 10 tasks and answers 503 for 30 s has none cancelled", async () => {
    const jobs = Array.from({ length: 10 }, () => upstream.script(open));
    const ids = await atOnce(10, (index) => api.submit(jobs[index].prompt, { skill: "upstream" }));
    const remotes = await atOnce(10, async (index) => {
      const { task } = await jobs[index].call(0);
      await task.become("WORKING", "Drawing.");
      await api.reaches(ids[index], (ours) => ours.status_message === "Drawing.", PATIENCE);
      return task;
    });

    const faults = [upstream.cardFaults, ...remotes.map((remote) => remote.faults.get)];
    for (const steps of faults) steps.push(...Array(1000).fill(reply(503)));
    for (const remote of remotes) remote.stream.drop();
    await until(() => remotes.some((remote) => remote.calls.get.length > 0));
    await sleep(30_000);
    for (const steps of faults) steps.length = 0;
    for (const remote of remotes) await remote.finish("A map");

    assert.equal(await countAnswered(ids, "A map"), 10);
    assert.equal(remotes.flatMap((remote) => remote.calls.cancel).length, 0);
    assert.equal(jobs.flatMap((job) => job.calls).length, 10);
  });
});
