// Cancelling: it takes effect at once, stops the agent, and never disagrees with a completion.

import assert from "node:assert/strict";
import { EventEmitter } from "node:events";
import { after, test } from "node:test";
import {
  agentOsMessage,
  agentOsTask,
  atOnce,
  BINDINGS,
  listen,
  LONG_SLEEP,
  recordingAgent,
  restError,
  restTask,
  serve,
  startPuppet,
  stateOf,
  until,
} from "../harness/index.mjs";

const agent = await recordingAgent();
/** Emits each delivered event under its task's id. */
const deliveries = new EventEmitter();
const receiver = await listen(({ json }, response) => {
  deliveries.emit(json.task?.id ?? (json.statusUpdate ?? json.artifactUpdate).taskId, json);
  response.end();
});
const puppet = await startPuppet();
after(() => Promise.all([puppet.close(), receiver.close()]));
const AGENTS = { ...puppet.agents, held: agent.settings };
const vars = { AGENTS, DEFAULT_AGENT: "held", WEBHOOK_ALLOW_HOSTS: [receiver.host] };
const server = await serve({ vars, edges: 2, cache: true });
const edges = await atOnce(2, (edge) => server.client({}, { edge }));
const [api] = edges;

async function assertCancels(id) {
  assert.equal((await api.post(`/a2a/tasks/${id}/cancel`)).status, 200);
  assert.equal(restTask(await api.get(`/a2a/tasks/${id}`)).status, "cancelled");
}

test("a task is cancelled straight after its send", async () => {
  await assertCancels(await api.submit("hold"));
});

test("a running task is cancelled, and the call to its agent is hung up", async () => {
  const id = await api.submit("hold");
  const call = await until(() => agent.callsFor(id)[0]);
  await assertCancels(id);
  await until(() => call.closed);
});

test("a waiting task is cancelled, and takes no answer afterwards", async () => {
  const { id } = await api.waiting(await api.submit("ask"));
  await assertCancels(id);
  const message = agentOsMessage("Blue", { taskId: id });
  assert.equal((await api.agentOs("message:send", { message }, { agent: "held" })).status, 409);
});

test("a REST task can be cancelled once", async () => {
  const id = await api.submit(LONG_SLEEP, { skill: "echo" });
  const reply = await api.post(`/a2a/tasks/${id}/cancel`);
  assert.deepEqual([reply.status, reply.json], [200, { id, status: "cancelled" }]);
  assert.equal(restTask(await api.get(`/a2a/tasks/${id}`)).status, "cancelled");
  assert.equal(restError(await api.post(`/a2a/tasks/${id}/cancel`), 409).error, "INVALID_STATUS_TRANSITION");
});

for (const binding of BINDINGS) {
  const echo = api.a2a("echo", binding);

  test(`${binding}: a running task and a waiting task can be cancelled`, async () => {
    for (const { id } of [await echo.start("/sleep 600"), await echo.send("/ask")]) {
      const task = await echo.cancel(id);
      assert.equal(stateOf(task), "canceled");
      assert.deepEqual(await echo.get(id), task);
    }
  });
}

test("a cancel ends the blocking send that waits for the task", async () => {
  const params = { message: agentOsMessage("hold") };
  const started = await api.agentOs(
    "message:send",
    { ...params, configuration: { blocking: false } },
    { agent: "held" },
  );
  const blocked = api.agentOs("message:send", params, { agent: "held" });
  await assertCancels(started.json.result.id);
  assert.equal(agentOsTask(await blocked).status.state, "canceled");
});

test("in 200 races of cancel against completion, everyone sees one ending", { timeout: 180_000 }, async (t) => {
  const driven = api.a2a("puppet");
  const pollers = edges.flatMap((edge) => BINDINGS.map((binding) => edge.a2a("puppet", binding)));
  const winners = { completed: 0, canceled: 0 };

  async function race(round) {
    const { id } = await driven.start("work");
    const turn = await puppet.turn(id);
    await driven.addWebhook(id, { url: receiver.url });
    const { events } = await driven.subscribe(id);
    const delivered = [];
    deliveries.on(id, (event) => delivered.push(stateOf(event)));
    // The cancel's head start varies from none to four round trips, so that each side wins some.
    async function complete() {
      for (let trip = 0; trip < round % 5; trip++) await api.get("/healthz");
      return turn.post({ state: "completed", text: "done" });
    }
    const [cancelled, completed] = await Promise.all([driven.request("CancelTask", { id }), complete()]);

    const ending = cancelled.json.result ? "canceled" : "completed";
    winners[ending] += 1;
    assert.deepEqual(
      [completed.status, cancelled.json.error?.code],
      ending === "canceled" ? [409, undefined] : [200, -32002],
    );
    assert.equal(stateOf(await pollers[round % pollers.length].get(id)), ending);
    const streamed = (await Array.fromAsync(events)).map(stateOf);
    await until(() => delivered.includes(ending));
    return async () => {
      const endings = (states) => states.filter((state) => state in winners);
      assert.deepEqual([endings(streamed), endings(delivered)], [[ending], [ending]]);
      assert.equal(stateOf(await driven.get(id)), ending);
    };
  }

  const laterChecks = [];
  while (laterChecks.length < 200) {
    laterChecks.push(...(await Promise.all(Array.from({ length: 20 }, (_, round) => race(round)))));
  }
  for (const check of laterChecks) await check();
  t.diagnostic(JSON.stringify(winners));
  assert.ok(winners.completed > 0 && winners.canceled > 0, JSON.stringify(winners));
});

test("200 races of a cancel with a completion each have one ending, which a restart keeps", async (t) => {
  const endings = new Map();
  await atOnce(10, async () => {
    // The winner of a round is held back in the next, which keeps the race close on any machine:
    // the cancel by polls that come before it, and the completion by pauses between its chunks.
    let lead = 0;
    for (let round = 0; round < 20; round++) {
      const pause = Math.max(0, -lead) * 50;
      const id = await api.submit(`/count ${2 + (round % 4)} ${pause}`, { skill: "echo" });
      for (let poll = 0; poll < lead; poll++) await api.get(`/a2a/tasks/${id}`);
      const { status } = await api.post(`/a2a/tasks/${id}/cancel`);
      const task = restTask(await api.get(`/a2a/tasks/${id}`));
      assert.equal(task.status, { 200: "cancelled", 409: "completed" }[status]);
      endings.set(id, task);
      lead += task.status === "cancelled" ? 1 : -1;
    }
  });
  const cancelled = [...endings.values()].filter((task) => task.status === "cancelled").length;
  t.diagnostic(`${cancelled} cancels won`);
  assert.ok(cancelled >= 20 && cancelled <= 180, `${cancelled} cancels won`);
  await server.restart();
  for (const [id, task] of endings) assert.deepEqual(restTask(await api.get(`/a2a/tasks/${id}`)), task);
});
