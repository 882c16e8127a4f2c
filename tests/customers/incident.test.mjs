// From an ill agent to its cause and its customers, and retries and cancels in bulk.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { REPORTED, run, serveOffice } from "../admin/office.mjs";
import { atOnce, collect, listen, repeat, restError, stateOf, until } from "../harness/index.mjs";

/** Its agent answers with `agent.status`, and holds a call open on 0. */
async function stage(t, settings, vars) {
  const agent = await listen(
    (_request, response) => agent.status && response.writeHead(agent.status).end('{"text": "Done"}'),
  );
  const receiver = await listen();
  t.after(() => Promise.all([agent.close(), receiver.close()]));
  const AGENTS = { work: { kind: "http", url: agent.url, ...settings } };
  const office = await serveOffice({ vars: { AGENTS, WEBHOOK_ALLOW_HOSTS: [receiver.host], ...vars } }, t);
  const [acme, mill] = [await office.operator.customer("acme"), await office.operator.customer("mill")];
  const look = async () => (await office.operator.get("/admin/agents")).json.agents[0];
  return { ...office, agent, receiver, acme, mill, look };
}

describe("an incident", { concurrency: 5 }, () => {
  test("an agent names its latest trouble, and whose tasks are stalled, until it is well", async (t) => {
    const { agent, acme, mill, look } = await stage(t);
    agent.status = 503;
    const ids = await repeat(3, (place) => [acme, acme, mill][place].api.submit("Hello"), 1);
    const ill = await until(async () => (await look()).stalled === 3 && look(), REPORTED);
    assert.deepEqual(ill.owners.map(({ org, stalled }) => [org, stalled]).sort(), [
      ["acme", 2],
      ["mill", 1],
    ]);
    assert.deepEqual(
      [ill.failing, ill.trouble.cause.includes("503"), ids.includes(ill.trouble.task_id)],
      [true, true, true],
    );
    agent.status = 200;
    const well = await until(async () => (await look()).stalled === 0 && look(), REPORTED);
    assert.deepEqual([well.failing, well.owners], [undefined, undefined]);
  });

  test("a retry keeps its webhooks, and the two tasks and the failure name each other", async (t) => {
    const { operator, agent, receiver, acme } = await stage(t);
    agent.status = 400;
    const id = await run(acme.api, "Hello", { webhook: { url: `${receiver.url}/rest` } });
    await acme.api
      .a2a("work")
      .call("CreateTaskPushNotificationConfig", { taskId: id, url: `${receiver.url}/standard` });
    await until(() => receiver.requests.length === 2);
    const before = await acme.api.get(`/a2a/tasks/${id}`);
    agent.status = 200;
    const retry = (await acme.api.post(`/a2a/tasks/${id}/retry`)).json.id;
    const told = await until(() => receiver.requests.find(({ json }) => json.id === retry));
    assert.deepEqual([told.path, told.json.status, told.json.retry_of], ["/rest", "completed", id]);

    const after = await acme.api.get(`/a2a/tasks/${id}`, { headers: { "if-none-match": before.headers.get("etag") } });
    assert.deepEqual(after.json, { ...before.json, retried_as: retry });
    const stream = collect(await acme.api.a2a("work").stream("SubscribeToTask", { id }, { "last-event-id": "1" }));
    await stream.ended;
    assert.equal(stateOf(stream.events.at(-1).statusUpdate), "failed");
    await until(async () => (await operator.all("failures"))[0]?.retried_as === retry, REPORTED);
    assert.equal(receiver.requests.filter(({ text }) => text.includes(id) && !text.includes(retry)).length, 2);
    assert.deepEqual(await operator.reachesTotals({}, { completed: 1, failed: 1 }), true);
  });

  test("a bulk retry reaches those that match, also if they are not listed yet, and says which it could not", async (t) => {
    const { server, operator, agent, acme, mill } = await stage(t);
    agent.status = 400;
    const [ids, other] = [await repeat(12, () => run(acme.api, "Hello")), await run(mill.api, "Hello")];
    await operator.setTerms(acme.owner, { monthly: { tasks: 22 } });
    agent.status = 200;
    const retryAll = (filter) => operator.post("/admin/failures:retry", { agent: "work", ...filter });
    for (const filter of [{ org: "" }, { orgs: "acme" }, { code: "BROKEN" }, { from: "soon" }])
      restError(await retryAll(filter), 400);
    restError(await retryAll({ agent: "wrok" }), 404);
    assert.equal((await retryAll({ org: "acme", code: "AGENT_ERROR" })).status, 202);
    const settled = async (count) => {
      const failures = await operator.all("failures", { owner: acme.owner });
      return (
        failures.filter(({ retried_as }) => retried_as).length === count &&
        failures.every(({ retrying }) => !retrying) &&
        failures.length === 12 &&
        failures
      );
    };
    const refused = (await until(() => settled(10), REPORTED)).filter(
      ({ retry_refused }) => retry_refused === "ALLOWANCE_USED",
    );
    assert.equal(refused.length, 2);

    await operator.setTerms(acme.owner, { monthly: null });
    assert.equal((await retryAll({ org: "acme" })).json.matched, 2);
    for (const { task_id, retried_as } of await until(() => settled(12), REPORTED)) {
      const task = await acme.api.finished(retried_as);
      assert.deepEqual([task.status, task.retry_of, ids.includes(task_id)], ["completed", task_id, true]);
    }
    assert.equal(agent.requests.length, 13 + 12);
    const [untouched] = await until(
      async () => (await operator.all("failures", { org: "mill" })).length && operator.all("failures", { org: "mill" }),
      REPORTED,
    );
    assert.deepEqual([untouched.task_id, untouched.retried_as], [other, undefined]);
    assert.deepEqual(await operator.all("failures", { from: untouched.at, to: untouched.at }), [untouched]);
    assert.ok(server.logEntries().some(({ action }) => action === "retry_failures"));
  });

  test("a bulk cancel starts none of those that wait, outlives a kill, and spares later tasks and other owners", async (t) => {
    const { server, agent, acme, mill } = await stage(t, { max_concurrency: 2 });
    const ids = await atOnce(80, () => acme.api.submit("Old"));
    await until(() => agent.requests.length === 2);
    // One that the index has not heard of yet is cancelled late, and may start meanwhile.
    const listed = async () => (await acme.api.get("/a2a/tasks?view=summary&limit=100")).json.tasks.length;
    await until(async () => (await listed()) === ids.length, REPORTED);
    const others = await mill.api.submit("Other");
    assert.equal((await acme.api.post("/a2a/tasks:cancel", { agent: "work" })).status, 202);
    const later = await acme.api.submit("New");
    await server.restart();
    const states = await repeat(ids.length, async (place) => (await acme.api.finished(ids[place], REPORTED)).status);
    assert.deepEqual(new Set(states), new Set(["cancelled"]));
    const called = () => new Set(agent.requests.filter(({ json }) => json).map(({ json }) => json.task.id));
    await until(() => called().has(later) && called().has(others), REPORTED);
    assert.equal(called().size, 4);
    restError(await acme.api.post("/a2a/tasks:cancel", { agent: "wrok" }), 404);
    restError(await acme.api.post("/a2a/tasks:cancel", { agent: "work", status: "submitted" }), 400);
  });

  test("location hints are passed for an agent's new tasks, its queue and the directory", async (t) => {
    const { server, agent, acme, faults } = await stage(
      t,
      { max_concurrency: 1, location_hint: "weur" },
      { LOCATION_HINT: "ENAM" },
    );
    agent.status = 200;
    await run(acme.api, "Hello");
    const { hints } = await faults();
    assert.deepEqual(
      [hints.TASKS[0], hints.QUEUES, hints.DIRECTORY, hints.INDEX],
      ["weur", ["weur"], ["enam"], ["none"]],
    );
    await server.restart({ vars: { LOCATION_HINT: "europe" } });
    assert.match((await acme.api.get("/healthz")).json.message, /LOCATION_HINT/);
  });
});
