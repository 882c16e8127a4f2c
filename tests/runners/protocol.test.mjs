// `jobs:take` and its callbacks, over plain HTTP.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { Client, atOnce, listen, repeat, restError, serve, until } from "../harness/index.mjs";
import { serveScope } from "./fleet.mjs";

const PATH = "/a2a/agents/work/jobs:take";

async function stage(t, settings, options) {
  const server = await serve(
    { vars: { AGENTS: { work: { kind: "runner", ...settings }, echo: { kind: "echo" } } }, ...options },
    t,
  );
  const [api, fleet, operator] = await Promise.all(
    [{}, serveScope("work"), { scope: "edge:operate" }].map((claims) => server.client(claims)),
  );
  async function take(runner = "one", wait = 30) {
    const reply = await fleet.post(PATH, { runner }, { headers: { prefer: `wait=${wait}` } });
    if (reply.status === 204) return undefined;
    assert.equal(reply.status, 200, reply.text);
    const { url, token } = reply.json.callback;
    const post = (update, key) => new Client(url, token).post(url, update, { headers: { "idempotency-key": key } });
    return { ...reply.json, post, status: async (...args) => (await post(...args)).status };
  }
  const runners = async () => (await operator.get("/admin/agents")).json.agents.find(({ id }) => id === "work").runners;
  const look = async (id) => (await api.get(`/a2a/tasks/${id}`)).json;
  return { server, api, fleet, take, runners, look };
}

describe("runners", { concurrency: 3 }, () => {
  test("a task says that it waits for a runner, and its job is an http agent's request", async (t) => {
    const { api, take, runners, look } = await stage(t);
    assert.equal(await take("one", 0), undefined);
    const id = await api.submit("Hello", { metadata: { a: 1 } });
    const { status, status_message } = await look(id);
    assert.deepEqual([status, status_message], ["submitted", "Waiting for a runner of this agent to take it."]);
    const job = await take("two", 0);
    assert.deepEqual(
      [job.task.id, job.message.parts, job.metadata, job.caller.sub],
      [id, [{ text: "Hello" }], { a: 1 }, "tester"],
    );
    assert.deepEqual(
      [job.attempt, job.heartbeatSeconds, job.idempotencyKey.length, (await look(id)).status],
      [1, 30, 36, "working"],
    );
    const listed = await runners();
    assert.deepEqual(
      listed.map(({ name, open_jobs }) => [name, open_jobs]),
      [
        ["one", 0],
        ["two", 1],
      ],
    );
    await until(async () => (await job.status({})) === 200 && (await runners())[1].last_seen > listed[1].last_seen, {
      interval: 200,
    });
    await job.post({ state: "completed", text: "Done" });
    assert.equal((await look(id)).result_message.parts[0].text, "Done");
    await until(async () => (await runners())[1].open_jobs === 0);
  });

  test("of many runners at once each job goes to one, and the others get none", async (t) => {
    const { api, take } = await stage(t);
    const taking = atOnce(60, (index) => take(`runner ${index}`, 8));
    const ids = await atOnce(40, (index) => api.submit(`Job ${index}`));
    assert.deepEqual((await taking).flatMap((job) => job?.task.id ?? []).sort(), ids.sort());
  });

  test("owners take turns, and max_concurrency holds", async (t) => {
    const { server, take } = await stage(t, { max_concurrency: 2 });
    const [big, small] = [await server.client({ org: "big" }), await server.client({ org: "small" })];
    await repeat(5, (index) => big.submit(`big ${index}`), 1);
    await repeat(2, (index) => small.submit(`small ${index}`), 1);
    const jobs = [await take(), await take()];
    assert.equal(await take("one", 1), undefined);
    for (let done = 0; done < 5; done++) {
      const next = take();
      await jobs[done].post({ state: "completed", text: "Done" });
      jobs.push(await next);
    }
    const order = ["big 0", "small 0", "big 1", "small 1", "big 2", "big 3", "big 4"];
    assert.deepEqual(
      jobs.map(({ message }) => message.parts[0].text),
      order,
    );
  });

  test("a job that is handed back is the next, uses no attempt, and its token is dead", async (t) => {
    const { api, take, look } = await stage(t, { attempts: 1 });
    const id = await api.submit("First");
    await api.submit("Second");
    const first = await take();
    assert.deepEqual(
      [await first.status({ release: true }, "bye"), await first.status({ release: true }, "bye")],
      [200, 200],
    );
    assert.equal(await first.status({}), 409);
    await api.reaches(id, ({ status }) => status === "submitted");
    await until(async () => {
      const again = await take("two");
      assert.deepEqual([await again.status(again.task.id === id ? {} : { release: true }), again.task.id], [200, id]);
      return (assert.deepEqual([again.attempt, again.idempotencyKey], [1, first.idempotencyKey]), true);
    });
    assert.equal((await look(id)).status, "working");
  });

  test("a job that is never heard from goes to another runner after 10 s, and uses no attempt", async (t) => {
    const { api, take } = await stage(t, { attempts: 1 });
    await api.submit("Hello");
    const began = Date.now();
    const [lost, found] = [await take("one"), await take("two")];
    assert.ok(Date.now() - began >= 10_000);
    assert.deepEqual([found.attempt, found.isRepeat, await lost.status({ text: "Late" })], [1, true, 409]);
    assert.equal(await found.status({ state: "completed", text: "Done" }), 200);
  });

  test("silence is a fault, and until another has the job its runner may go on", async (t) => {
    const { api, take, look } = await stage(t, { heartbeat_seconds: 1 });
    const id = await api.submit("Hello");
    const slow = await take();
    await slow.post({});
    const waiting = await api.reaches(id, ({ status }) => status === "submitted");
    assert.match(waiting.attempts.last_error, /no heartbeat/);
    assert.deepEqual([await slow.status({}), (await look(id)).status], [200, "working"]);
    const next = await take("two");
    assert.deepEqual([next.attempt, await slow.status({})], [3, 409]);
  });

  test("a cancelled task is given to no runner, and one that has it gets 409", async (t) => {
    const { api, take } = await stage(t);
    const [taken, waiting, last] = await repeat(3, (index) => api.submit(`Job ${index}`), 1);
    const job = await take();
    for (const id of [taken, waiting]) await api.post(`/a2a/tasks/${id}/cancel`);
    assert.deepEqual([(await take()).task.id, await job.status({})], [last, 409]);
  });

  test("a runner that hangs up or leaves is given no job", async (t) => {
    const { server, api, fleet, take, runners } = await stage(t, {}, { instrument: true, unbound: [] });
    const hangUp = fleet.abandon("POST", PATH, { runner: "gone" }, { headers: { prefer: "wait=60" } });
    await until(async () => (await runners()).length === 1);
    hangUp();
    await until(async () => (await server.stats()).openRequests === 0);
    const leaving = take("leaving", 60);
    await until(async () => (await runners()).length === 2);
    const staying = take("here", 60);
    await until(async () => (await runners()).length === 3);
    assert.equal((await fleet.post("/a2a/agents/work/jobs:leave", { runner: "leaving" })).status, 204);
    assert.equal(await leaving, undefined);
    assert.deepEqual(
      (await runners()).map(({ name }) => name),
      ["gone", "here"],
    );
    const id = await api.submit("Hello");
    const job = await staying;
    assert.deepEqual([job.task.id, job.isRepeat], [id, false]);
  });

  test("a waiting take outlives a reset, and an idle runner writes no rows", async (t) => {
    const { server, api, take } = await stage(t, {}, { instrument: true });
    await take("one", 0);
    const before = await server.stats();
    await atOnce(20, (index) => take(`runner ${index}`, 1));
    const waiting = take();
    await until(async () => (await server.stats()).queueCalls === before.queueCalls + 21);
    await server.resetObjects();
    await until(async () => (await server.stats()).queueCalls === before.queueCalls + 22);
    assert.equal((await server.stats()).rowsWritten, before.rowsWritten);
    const id = await api.submit("Hello");
    assert.equal((await waiting).task.id, id);
  });

  test("open tasks follow their agent from one kind to the other", async (t) => {
    const { server, api, take } = await stage(t);
    const busy = await listen((_request, response) => response.writeHead(503).end());
    t.after(busy.close);
    const id = await api.submit("Hello");
    await server.restart({ vars: { AGENTS: { work: { kind: "http", url: busy.url } } } });
    await until(() => busy.requests.length > 0);
    await server.restart({ vars: { AGENTS: { work: { kind: "runner" } } } });
    assert.equal((await take()).task.id, id);
  });

  test("a bad take is told why", async (t) => {
    const { server, fleet } = await stage(t);
    for (const body of [{}, { runner: " " }, { runner: 7 }, { runner: "n".repeat(201) }]) {
      assert.match((await fleet.post(PATH, body)).json.message, /^runner: /);
    }
    restError(await fleet.get(PATH), 405);
    for (const [agent, status] of [
      ["echo", 400],
      ["nobody", 404],
    ]) {
      restError(
        await (await server.client(serveScope(agent))).post(`/a2a/agents/${agent}/jobs:take`, { runner: "one" }),
        status,
      );
    }
    assert.equal(
      (await fleet.post("/a2a/agents/work/jobs%3Atake/", '\ufeff{"Runner": "one", "more": null}')).status,
      204,
    );
  });
});
