// A JavaScript agent's finished steps outlive faults, crashes, questions, sleeps and retries.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { echo, growth, settled } from "../costs/workloads.mjs";
import {
  answerOf,
  assertCompleted,
  assertFailed,
  fold,
  listen,
  serve,
  storedText,
  textOf,
  until,
} from "../harness/index.mjs";
import { bundle } from "../package/bundle.mjs";

const jobs = new Map();
const backend = await listen(({ json: { text, name, key } }, response) => {
  const job = jobs.get(text);
  job.calls.push({ name, key });
  const reaction = job.reactions[name]?.shift();
  if (reaction !== "hang") response.writeHead(reaction === "fail" ? 500 : 200).end(name.toUpperCase());
});
after(backend.close);

/** `reactions` has, for a step's name, what its first runs meet. */
function job(reactions = {}) {
  const made = { text: randomUUID(), reactions, calls: [], ran: () => made.calls.map(({ name }) => name).join(" ") };
  jobs.set(made.text, made);
  return made;
}

const build = bundle(join(import.meta.dirname, "entry.js"));
async function start(context, options) {
  const vars = { TEST_URL: backend.url, STEPS: "a,b", AGENTS: JSON.stringify({ echo: { kind: "echo" } }) };
  const server = await serve({ build, vars, ...options }, context);
  return { server, api: await server.client() };
}
const { server, api } = await start();
const THREE = "<a-a><b-b><c-c>";

describe("steps", { concurrency: 4, timeout: 120_000 }, () => {
  test("a fault repeats only its step, under its key, and each finished step gives the attempts back", async () => {
    const work = job({ a: ["fail"], b: ["fail"], c: ["fail"] });
    const { id, events, ended } = await api.a2a("three").watch(work.text);
    await ended;
    const task = await api.a2a("three").get(id);
    assertCompleted(task, THREE);
    assert.equal(answerOf(fold(events)), THREE);
    assert.equal(work.ran(), "a a b b c c");
    assert.equal(new Set(work.calls.map(({ key }) => key)).size, 3);
    assert.doesNotMatch(JSON.stringify([task, events]), /private/);
  });

  test("a failure is a fault whatever is around its step, and a result if it is caught inside", async () => {
    const work = job({ a: ["fail"], b: ["fail"] });
    assertCompleted(await api.a2a("catches").send(work.text), "ab: b failed");
    assert.equal(work.ran(), "a a b");
  });

  test("a return waits for the steps in flight, and none starts after it", async () => {
    assertCompleted(await api.a2a("hasty").send(job().text), "SLOW");
    assertFailed(await api.a2a("streams").send("Go"), "AGENT_UNAVAILABLE");
  });

  test("branches side by side that share names get their own results again", async () => {
    assertCompleted(await api.a2a("branches").send("Go"), "50=50=50,0=0=0,30=30=30,0=0=0,10=10=10");
    assertCompleted(await api.a2a("stragglers").send("Go"), "early,late");
  });

  test("a step that throws costs those beside it nothing", async () => {
    const work = job({ a: ["fail"] });
    assertCompleted(await api.a2a("siblings").send(work.text), "A,B");
    assert.equal(work.ran(), "a b a");
  });

  test("each answer reaches the branch that asked for it", async () => {
    const caller = api.a2a("approvals");
    let task = await caller.send("Go");
    for (const name of ["quick", "slow"]) {
      assert.equal(textOf(task.status.message), name);
      task = await caller.send(`for ${name}`, { taskId: task.id });
    }
    assertCompleted(task, "slow: for slow,quick: for quick");
  });

  test("a crash repeats only the steps in flight, and takes back what they wrote", async (t) => {
    const { server, api } = await start(t);
    const [row, beside] = [job({ b: ["hang"] }), job({ b: ["hang"] })];
    const ids = [await api.a2a("three").submit(row.text), await api.a2a("beside").submit(beside.text)];
    await api.a2a("three").showing(ids[0], "<a-a><b-");
    await until(
      () =>
        row.ran() === "a b" && ['"result":"A"', '"result":"C"'].every((stored) => storedText(server).includes(stored)),
    );
    await server.restart();
    assertCompleted(await api.a2a("three").settled(ids[0]), THREE);
    assertCompleted(await api.a2a("beside").settled(ids[1]), "A,B,C");
    assert.deepEqual([row.ran(), beside.ran().split(" ").sort().join(" ")], ["a b b c", "a b b c"]);
  });

  test("a step that runs once fails its task if it is cut off, and a retry runs it", async (t) => {
    const { server, api } = await start(t);
    const work = job({ charge: ["hang"] });
    const id = await api.a2a("once").submit(work.text);
    await until(() => work.ran() === "charge");
    await server.restart();
    assert.match(assertFailed(await api.a2a("once").settled(id), "STEP_INTERRUPTED"), /"charge"/);
    assert.equal(work.ran(), "charge");
    const { json } = await api.post(`/a2a/tasks/${id}/retry`);
    assertCompleted(await api.a2a("once").settled(json.id), "CHARGE");
  });

  test("a retry keeps the finished steps and the keys, and a fresh one keeps neither", async () => {
    const work = job({ c: ["fail"] });
    const { id } = await api.a2a("fragile").send(work.text);
    const retry = async (body) => api.a2a("fragile").settled((await api.post(`/a2a/tasks/${id}/retry`, body)).json.id);
    assertCompleted(await retry(), THREE);
    assertCompleted(await retry({ fresh: true }), THREE);
    assert.equal(work.ran(), "a b c c a b c");
    assert.equal(new Set(work.calls.map(({ key }) => key)).size, 6);
    assert.equal((await api.post(`/a2a/tasks/${id}/retry`, { fresh: "yes" })).status, 400);
  });

  test("questions are asked once, with the same turn after each, and a retry keeps their answers", async () => {
    const [caller, work] = [api.a2a("asks"), job({ order: ["fail"] })];
    const first = await caller.send(work.text);
    const second = await caller.send("Tea", { taskId: first.id });
    assert.deepEqual(
      [first, second].map(({ status }) => textOf(status.message)),
      ["What?", "How many?"],
    );
    assert.match(assertFailed(await caller.send("2", { taskId: first.id }), "AGENT_UNAVAILABLE"), /step "order" threw/);
    const { json } = await api.post(`/a2a/tasks/${first.id}/retry`);
    assertCompleted(await caller.settled(json.id), `Order: Tea x 2 for ${work.text}`);
  });

  test("a sleep lasts its time, and a task that sleeps can be cancelled", async () => {
    const [caller, short, long] = [api.a2a("sleeps"), job(), job()];
    const began = Date.now();
    assertCompleted(await caller.send(short.text, { metadata: { seconds: 1.5 } }), "AFTER");
    assert.ok(Date.now() - began >= 1500);
    const id = await caller.submit(long.text, { metadata: { seconds: 600 } });
    await until(() => long.ran() === "before");
    await caller.cancel(id);
    assert.deepEqual([short.ran(), long.ran()], ["before after", "before"]);
  });

  test("a task that sleeps or asks leaves no alarm handler running", async (t) => {
    const { server, api } = await start(t, { instrument: true });
    const work = job({ before: ["hang"] });
    const awake = async () => (await server.stats()).alarmsRunning;
    const busy = await api.a2a("sleeps").submit(work.text);
    await until(async () => work.ran() === "before" && (await awake()) > 0);
    await api.a2a("sleeps").cancel(busy);
    await api.a2a("asks").send(job().text);
    await api.a2a("sleeps").submit(work.text, { metadata: { seconds: 600 } });
    await until(async () => work.ran() === "before before" && (await awake()) === 0);
  });

  test("each step writes one row", async (t) => {
    const { server, api } = await start(t, { instrument: true });
    await echo(api);
    const before = await settled(server, api, 1);
    assertCompleted(await api.a2a("counts").send("1000"), "500500");
    const { rowsWritten } = growth(before, await settled(server, api, 1));
    assert.ok(rowsWritten >= 1000 && rowsWritten <= 1030, `${rowsWritten} rows`);
  });

  test("any JSON comes back as it was", async () => {
    assertCompleted(await api.a2a("values").send("Go"), Array(7).fill(true).join());
  });

  test("new code goes on from the steps that it has the names of", async (t) => {
    const { server, api } = await start(t);
    const work = job();
    const { id } = await api.a2a("changes").send(work.text);
    await server.restart({ vars: { STEPS: "new,b" } });
    assertCompleted(await api.a2a("changes").send("Yes", { taskId: id }), "Done");
    assert.equal(work.ran(), "a b new");
  });

  test("a delete erases the steps", async (t) => {
    const { server, api } = await start(t);
    const { id } = await api.a2a("three").send(job().text);
    assert.match(storedText(server), /private result/);
    await api.delete(`/a2a/tasks/${id}`);
    await until(() => !storedText(server).includes("private result"));
  });

  for (const [misuse, code, words] of [
    ["date", "AGENT_ERROR", /"when" is not JSON: it holds an instance of Date\.$/],
    ["hole", "AGENT_ERROR", /undefined in an array/],
    ["question", "AGENT_ERROR", /question is not JSON: it holds a bigint/],
    ["late", "AGENT_ERROR", /"hasty" wrote after/],
    ["nested", "AGENT_ERROR", /"inner" was called inside the step "outer"/],
    ["askInside", "AGENT_ERROR", /`ask` was called inside the step "outer"/],
    ["promise", "AGENT_ERROR", /"early" needs a function/],
    ["option", "AGENT_ERROR", /"onse"/],
    ["large", "TASK_TOO_LARGE", /"huge"/],
    ["sleep", "AGENT_ERROR", /takes seconds/],
    ["write", "AGENT_ERROR", /takes a string/],
    ["usage", "AGENT_ERROR", /whole numbers/],
    ["meter", "INVALID_AGENT_RESPONSE", /usage/],
  ]) {
    test(`the misuse "${misuse}" fails the task at once, whatever is caught, and says why`, async () => {
      const task = await api.a2a("misuses").send(misuse);
      assert.match(assertFailed(task, code), words);
      const calls = server
        .logEntries()
        .filter((entry) => entry.task_id === task.id && entry.event === "attempt_failed");
      assert.ok(calls.length <= 1);
    });
  }
});
