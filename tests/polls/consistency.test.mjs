// Replies, polls, streams and webhooks tell one story: a poll is never behind any of them.

import assert from "node:assert/strict";
import { EventEmitter } from "node:events";
import { after, test } from "node:test";
import {
  answerOf,
  BINDINGS,
  counted,
  listen,
  startPuppet,
  startServer,
  stateOf,
  textOf,
  until,
} from "../harness/index.mjs";

/** Emits each delivered event under its task's id. */
const deliveries = new EventEmitter();
const receiver = await listen(({ json }, response) => {
  deliveries.emit(json.task?.id ?? (json.statusUpdate ?? json.artifactUpdate).taskId, json);
  response.end();
});
const puppet = await startPuppet();
const vars = { AGENTS: puppet.agents, WEBHOOK_ALLOW_HOSTS: [receiver.host] };
const server = await startServer({ vars, edges: 2, cache: true });
after(() => Promise.all([server.stop(), puppet.close(), receiver.close()]));

const edges = await Promise.all([0, 1].map((edge) => server.client({}, { edge })));
const pollers = edges.flatMap((api) => BINDINGS.map((binding) => api.a2a("puppet", binding)));
const driven = edges[0].a2a("puppet");

test("no poll on any edge is older than an event, a webhook or a reply", { timeout: 120_000 }, async () => {
  const CHUNKS = 8;
  const { id } = await driven.start("work");
  const turn = await puppet.turn(id);
  await driven.addWebhook(id, { url: receiver.url });
  const { events } = await driven.subscribe(id);
  // Progress is the number of chunks, and one more for the ending.
  const progressOf = (task) => (answerOf(task).match(/\d+/g)?.length ?? 0) + (stateOf(task) === "completed" ? 1 : 0);
  let known = 0;
  let polls = 0;
  const stale = [];
  const checks = [];

  async function poll(poller) {
    const floor = known;
    const progress = progressOf(await poller.get(id));
    if (progress < floor) stale.push({ binding: poller.binding, progress, floor });
    known = Math.max(known, progress);
    polls += 1;
  }
  function heard(event) {
    if (event.artifactUpdate) known = Math.max(known, Number(textOf(event.artifactUpdate.artifact)));
    if (stateOf(event) === "completed") known = CHUNKS + 1;
    checks.push(...pollers.map(poll));
  }
  deliveries.on(id, heard);

  async function write() {
    for (let number = 1; number <= CHUNKS + 1; number++) {
      // Enough polls between changes to fill whatever an edge may keep.
      const warm = polls + 60;
      await until(() => polls >= warm);
      await (number <= CHUNKS ? turn.append(`${number} `) : turn.complete());
      known = Math.max(known, number);
    }
  }
  async function keepPolling(poller) {
    while (known <= CHUNKS) await poll(poller);
    await poll(poller);
  }
  await Promise.all([write(), Array.fromAsync(events, heard), ...pollers.map(keepPolling)]);
  await until(() => receiver.requests.some(({ json }) => stateOf(json) === "completed"));
  await Promise.all(checks);
  assert.deepEqual(stale, []);
  assert.equal(answerOf(await driven.get(id)), counted(CHUNKS));
});
