// Every release opens what any earlier one stored, and leaves alone what a later one did.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { after, before, describe, test } from "node:test";
import { restSend, restTask, textOf, until } from "../harness/index.mjs";
import {
  FIRST_FORMAT,
  withAnswerMetadata,
  withChunksJoined,
  withoutAdditions,
  withoutEventId,
  withoutRecaps,
} from "./changes.mjs";
import {
  FIXTURES,
  INDEX_FORMAT,
  QUEUE_FORMAT,
  RECEIVER,
  TASK_FORMAT,
  ask,
  dump,
  formatName,
  readFixtures,
} from "./fixture.mjs";
import { QUEUE, reply, startStage, upstreamReply } from "./stage.mjs";

const HOUR = 3_600_000;
const formats = readdirSync(FIXTURES).sort(new Intl.Collator("en", { numeric: true }).compare);

function answer(request, response) {
  if (request.json?.message?.parts[0].text === "holding") return response.writeHead(202).end();
  if (request.path !== "/upstream") return reply(response, { text: "Carried on" });
  reply(response, upstreamReply(request.json, "TASK_STATE_COMPLETED", ["one ", "two"]));
}

/** A fresh Worker that holds the fixtures, this many hours after they were recorded. */
async function load(fixtures, { hours, held }) {
  const { index, queue, ...tasks } = fixtures;
  const stage = await startStage(answer, { now: Date.parse(index.recorded) + hours * HOUR, held });
  stage.here = (text) => text?.replaceAll(RECEIVER, stage.peer.host);
  stage.ask = (exchange) => ask(stage.api, { ...exchange, body: stage.here(exchange.body) });
  const queues = [index, queue].filter((fixture) => QUEUE_FORMAT.test(fixture?.sql));
  for (const { object, sql } of queue ? [index, queue] : [index]) await stage.sql(object, sql);
  // SQL cannot hold an alarm. One that rings early only sets the next, so each task gets one now.
  for (const task of Object.values(tasks)) await stage.sql(task.object, stage.here(task.sql), { ring: true });
  // The queues come last, since one drops the seat of a task that is not there.
  for (const { object } of queues) await stage.sql(object, "SELECT 1", { ring: true });
  return stage;
}

/** The SQL with this format's number raised, if it has one. */
const newer = (sql, marker) => sql.replace(marker, (_match, lead, number) => lead + (Number(number) + 1));

/** The calls that an `http` agent has had for these tasks, in order. */
const callsFor = (stage, ids) =>
  stage.peer.requests.filter(({ path, json }) => path === "/agent" && ids.includes(json.task.id));

const seatsIn = (stage, object) => stage.sql(object, "SELECT task, standing FROM seats ORDER BY place");

async function assertWaits(stage, id, note) {
  const task = restTask(await stage.api.get(`/a2a/tasks/${id}`));
  assert.equal(task.status, "submitted");
  assert.match(task.status_message, note);
  assert.deepEqual(callsFor(stage, [id]), []);
}

/** Numbers are compared by their digits, and an error's request id only by being there. */
function exact(text) {
  return JSON.parse(text, (key, value, { source }) => {
    if (key === "request_id") return typeof value;
    return typeof value === "number" ? { digits: source } : value;
  });
}

test("the formats that this release writes have fixtures", async (t) => {
  const stage = await startStage(answer);
  t.after(stage.stop);
  const id = await stage.api.submit("hello", { skill: "capped" });
  await until(async () => (await stage.api.get("/a2a/tasks")).json.tasks.length > 0);
  const { owner } = await until(() => stage.peer.requests[0]?.json.caller);
  const objects = [`TASKS ${owner}/${id}`, `INDEX ${owner}`, QUEUE];
  const written = formatName(...(await Promise.all(objects.map((object) => dump(stage, object)))));
  assert.equal(written, formats.at(-1), "Record the new format: node tests/formats/record.mjs");
});

for (const format of formats) {
  const fixtures = readFixtures(format);

  describe(`${format}, opened 23 hours later with no alarm run`, () => {
    let stage;
    before(async () => (stage = await load(fixtures, { hours: 23, held: true })));
    after(() => stage.stop());

    for (const [name, { exchanges }] of Object.entries(fixtures)) {
      test(`${name} gives the recorded replies`, async () => {
        assert.ok(exchanges.length > 0);
        for (const exchange of exchanges) {
          const { status, headers, text } = await stage.ask(exchange);
          let [given, recorded] = [exact(text), withoutRecaps(exact(stage.here(exchange.reply)))];
          given = withoutEventId(given, recorded);
          if (format === FIRST_FORMAT)
            [given, recorded] = [withoutAdditions(given, recorded), withAnswerMetadata(withChunksJoined(recorded))];
          assert.deepEqual(
            [exchange.request, status, headers.has("idempotent-replayed"), given],
            [exchange.request, Number(exchange.status), "retry" in exchange, recorded],
          );
        }
      });
    }

    if (fixtures.pruned) {
      test("a callback whose entry was pruned is still recognised", async () => {
        const reply = await stage.callBack(JSON.parse(fixtures.pruned.turn), { text: "Again" }, "first");
        assert.deepEqual([reply.status, reply.headers.get("idempotent-replayed")], [200, "true"]);
      });
    }

    test("a REST task has its agent, its context, its latest note and its attempts", async () => {
      for (const [name, agent, note, calls] of [
        ["submitted", "echo", undefined, undefined],
        ["completed", "echo", undefined, 1],
        ["detached", "http", "Half way", 1],
        ["auth-required", "http", "Sign in", 1],
        ["forwarded", "a2a", undefined, 1],
      ]) {
        const task = restTask(await stage.api.get(`/a2a/tasks/${fixtures[name].id}`));
        assert.deepEqual(
          [name, task.agent, task.context_id, task.status_message, task.attempts?.count],
          [name, agent, `${agent}-context`, note, calls],
        );
      }
    });
  });

  describe(`${format}, carried on two days later`, () => {
    let stage;
    before(async () => (stage = await load(fixtures, { hours: 48 })));
    after(() => stage.stop());

    const completes = async (name, texts) => {
      const task = await stage.api.finished(fixtures[name].id);
      assert.deepEqual([task.status, task.result_message?.parts.map(({ text }) => text)], ["completed", texts]);
    };
    const received = (path, name) =>
      stage.peer.requests.filter((request) => request.path === path && request.text.includes(fixtures[name].id));

    test("a submitted task runs", () => completes("submitted", ["submitted"]));
    test("a sleeping task wakes", () => completes("sleeping", ["/sleep 86400"]));

    test("a running task is run again under the same idempotency key", async () => {
      await completes("running", ["Carried on"]);
      const calls = received("/agent", "running").map(({ headers, json }) => [
        headers["idempotency-key"],
        json.attempt,
      ]);
      assert.deepEqual(calls, [[JSON.parse(fixtures.running.turn).key, 1]]);
    });

    test("a retrying task makes its second attempt", async () => {
      await completes("retrying", ["Carried on"]);
      assert.equal(received("/agent", "retrying")[0].json.attempt, 2);
    });

    if (format !== FIRST_FORMAT) {
      test("a task whose agent was away calls it again, and no longer says that it waits", async () => {
        await completes("away", ["Carried on"]);
        const task = await stage.api.a2a("http").get(fixtures.away.id);
        assert.doesNotMatch(textOf(task.status.message), /Waiting/);
      });

      test("a recap is no second copy of the answer", () => completes("recap", ["1 2 3 "]));
    }

    if (fixtures.replaced) {
      test("a job that replaced another goes on, and its withheld text is not lost", async () => {
        const turn = JSON.parse(fixtures.replaced.turn);
        const artifacts = [{ artifactId: "draft", append: true, parts: [{ text: " two" }] }];
        assert.equal((await stage.callBack(turn, { state: "completed", artifacts })).status, 200);
        await completes("replaced", [`one ${turn.token.slice(0, 8)} two`]);
      });

      test("output that became a question is no part of the answer", async () => {
        const path = `/a2a/tasks/${fixtures["asked-in-output"].id}/messages`;
        assert.equal((await stage.api.post(path, { parts: [{ type: "text", text: "Yes" }] })).status, 202);
        await completes("asked-in-output", ["Carried on"]);
      });
    }

    if (fixtures.queue) {
      const ids = ["holding", "waits-for-slot", "waits-for-message"].map((name) => fixtures[name].id);
      const [holder, forSlot, forMessage] = ids;
      const turn = JSON.parse(fixtures.holding.turn);

      test("a job that went silent is started again under the same key, and keeps its slot", async () => {
        const { headers, json } = await until(() => callsFor(stage, [holder])[0]);
        assert.deepEqual([headers["idempotency-key"], json.attempt], [turn.key, 2]);
        await assertWaits(stage, forSlot, /Waiting for a slot/);
        await assertWaits(stage, forMessage, /Waiting for an earlier message/);
        assert.deepEqual(await seatsIn(stage, QUEUE), [
          [holder, "holding"],
          [forSlot, "waiting"],
          [forMessage, "reserved"],
        ]);
      });

      test("the waiting tasks run in order once the holder ends, and every seat is given back", async () => {
        assert.equal((await stage.callBack(turn, { state: "completed", text: "Done" })).status, 200);
        await completes("holding", ["Done"]);
        await completes("waits-for-slot", ["Carried on"]);
        await completes("waits-for-message", ["Carried on"]);
        assert.deepEqual(
          callsFor(stage, ids).map(({ json }) => json.task.id),
          ids,
        );
        for (const object of [QUEUE, fixtures.index.object]) {
          await until(async () => (await seatsIn(stage, object)).length === 0);
          assert.deepEqual(await stage.sql(object, "SELECT * FROM tallies"), []);
        }
      });
    }

    test(`the index, ${fixtures.queue ? "with" : "without"} a queue's tables, takes an ordered conversation`, async () => {
      const { object } = fixtures.index;
      assert.equal(QUEUE_FORMAT.test(await dump(stage, object)), Boolean(fixtures.queue));
      const conversation = { skill: "ordered", context_id: "new-context" };
      const first = await stage.api.submit("holding", conversation);
      const second = await stage.api.submit("next", conversation);
      const { callback } = (await until(() => callsFor(stage, [first])[0])).json;
      await assertWaits(stage, second, /Waiting for an earlier message/);
      await stage.callBack({ path: new URL(callback.url).pathname, token: callback.token }, { state: "completed" });
      assert.equal((await stage.api.finished(second)).status, "completed");
      await until(async () => (await seatsIn(stage, object)).length === 0);
    });

    test("a detached task takes the callback token that its agent holds", async () => {
      const artifacts = [{ artifactId: "draft", append: true, parts: [{ text: "two" }] }];
      const called = await stage.callBack(JSON.parse(fixtures.detached.turn), { state: "completed", artifacts });
      assert.equal(called.status, 200, called.text);
      await completes("detached", ["one two"]);
      assert.deepEqual(received("/agent", "detached"), []);
    });

    test("a forwarded task finds its upstream task, and repeats nothing", async () => {
      await completes("forwarded", ["one two"]);
      const calls = stage.peer.requests.filter(({ path }) => path === "/upstream");
      assert.deepEqual(
        calls.map(({ json }) => [json.method, json.params.id]),
        [["GetTask", "upstream-task"]],
      );
    });

    for (const [name, result] of Object.entries({ "input-required": "Here", "auth-required": "Carried on" })) {
      test(`an ${name} task takes its answer`, async () => {
        const parts = [{ type: "text", text: "Here" }];
        assert.equal((await stage.api.post(`/a2a/tasks/${fixtures[name].id}/messages`, { parts })).status, 202);
        await completes(name, [result]);
      });
    }

    test("a canceled task tells its agent", async () => {
      const { json } = await until(() => received("/cancel", "canceled")[0]);
      assert.deepEqual(json, { taskId: fixtures.canceled.id });
    });

    test("pending webhooks are delivered in order, each in its version and with its credentials", async () => {
      const posts = () => received("/hook", "webhooks");
      const current = () => posts().filter(({ json }) => !json.kind);
      await until(() => current().some(({ text }) => text.includes("TASK_STATE_COMPLETED")));
      const chunks = format === FIRST_FORMAT ? ["1 ", "2 "] : ["1 ", "2 ", ""];
      assert.deepEqual(
        current().map(({ json }) => json.artifactUpdate?.artifact.parts[0].text ?? Object.values(json)[0].status.state),
        ["TASK_STATE_SUBMITTED", "TASK_STATE_WORKING", ...chunks, "TASK_STATE_COMPLETED"],
      );
      for (const { headers } of current()) {
        assert.equal(headers.authorization, "Bearer hook-credentials");
        assert.equal(headers["x-a2a-notification-token"], "hook-token");
      }
      const legacy = await until(() => posts().find(({ json }) => json.kind === "task"));
      assert.equal(legacy.json.status.state, "completed");
    });

    test("expired and deleted tasks leave storage, once their webhooks are served", async () => {
      for (const name of ["expired", "deleted"]) {
        await until(async () => (await dump(stage, fixtures[name].object)) === "");
      }
      assert.match(received("/hook", "expired").at(-1).text, /TASK_STATE_COMPLETED/);
    });

    test("the index takes the changes, and keeps its totals", () =>
      until(async () => {
        const { json } = await stage.api.get("/a2a/agents/echo/tasks?status=TASK_STATE_COMPLETED");
        const listed = json.tasks.map(({ id }) => id);
        assert.ok(["submitted", "sleeping", "completed"].every((name) => listed.includes(fixtures[name].id)));
        return json.totalSize === listed.length;
      }));

    test("a retry key that has lapsed starts a new task", async () => {
      const { json, headers } = await stage.ask(fixtures.keyed.exchanges.find(({ retry }) => retry));
      assert.equal(headers.has("idempotent-replayed"), false);
      assert.notEqual(json.id, fixtures.keyed.id);
      assert.equal((await stage.api.finished(json.id)).status, "completed");
    });
  });
}

describe("storage in a newer format", () => {
  const fixtures = readFixtures(formats.at(-1));
  const { index, queue, ...tasks } = fixtures;
  for (const fixture of Object.values(fixtures)) {
    fixture.sql = [TASK_FORMAT, INDEX_FORMAT, QUEUE_FORMAT].reduce(newer, fixture.sql);
  }
  let stage;
  before(async () => (stage = await load(fixtures, { hours: 48 })));
  after(() => stage.stop());

  const logged = (event) => stage.server.logEntries().filter((entry) => entry.event === event);
  const untouched = async ({ object, sql }) => assert.equal(await dump(stage, object), stage.here(sql));

  // First, while only alarms can have logged an error.
  test("is left untouched by alarms, which call no one", async () => {
    await until(() => logged("server_error").length >= Object.keys(fixtures).length);
    for (const { cause } of logged("server_error")) assert.match(cause, /newer than this release/);
    for (const fixture of [index, queue, ...Object.values(tasks)]) await untouched(fixture);
    assert.deepEqual(stage.peer.requests, []);
  });

  test("is refused and left untouched by every request to a task", async () => {
    const { api } = stage;
    const path = (name) => `/a2a/tasks/${tasks[name].id}`;
    const replies = await Promise.all([
      ...Object.values(tasks).flatMap(({ exchanges }) => exchanges.map(stage.ask)),
      api.post(`${path("sleeping")}/cancel`),
      api.post(`${path("input-required")}/messages`, { parts: [{ type: "text", text: "Here" }] }),
      api.delete(path("completed")),
      stage.callBack(JSON.parse(tasks.detached.turn), { state: "completed" }),
    ]);
    for (const { status, text } of replies) assert.equal(status, 503, text);
    for (const task of Object.values(tasks)) await untouched(task);
  });

  test("is refused and left untouched in the index, while new tasks still run", async () => {
    for (const exchange of index.exchanges) assert.equal((await stage.ask(exchange)).status, 503);
    const id = await stage.api.submit("hello", { skill: "echo" });
    assert.equal((await stage.api.finished(id)).status, "completed");
    await until(() => logged("delivery_failed").some(({ task_id, target }) => task_id === id && target === "index"));
    await untouched(index);
  });
});

for (const [name, what, waiter, note] of [
  ["queue", "an agent's queue", "waits-for-slot", /Waiting for a slot/],
  ["index", "a conversation's line", "waits-for-message", /Waiting for an earlier message/],
]) {
  describe(`${what} in a newer format, among tasks in this one`, () => {
    const fixtures = readFixtures(formats.at(-1));
    const { object } = fixtures[name];
    fixtures[name].sql = newer(fixtures[name].sql, QUEUE_FORMAT);
    let stage;
    before(async () => (stage = await load(fixtures, { hours: 23 })));
    after(() => stage.stop());

    // The list beside a conversation's line goes on changing.
    const queueRows = (sql) => sql.match(/^INSERT INTO (queue|seats|tallies) .*$/gm);
    const untouched = async () => assert.deepEqual(queueRows(await dump(stage, object)), queueRows(fixtures[name].sql));
    const logged = (accept) => until(() => stage.server.logEntries().some(accept));

    // First, while only the alarm can have logged this.
    test("is left untouched by its alarm", async () => {
      await logged(({ event, cause }) => event === "server_error" && /queue .* newer than this release/.test(cause));
      await untouched();
    });

    test("refuses a send that needs it, and no other", async () => {
      const { status, text } = await stage.api.post("/a2a/tasks", restSend("refused", { skill: "capped" }));
      assert.equal(status, 503, text);
      const id = await stage.api.submit("hello", { skill: "echo" });
      await until(async () => (await stage.api.get("/a2a/tasks?status=completed")).text.includes(id));
      await untouched();
    });

    test("takes no seat back, and lets no one through", async () => {
      const { id, turn } = fixtures.holding;
      assert.equal((await stage.callBack(JSON.parse(turn), { state: "completed" })).status, 200);
      await logged(({ event, task_id }) => event === "delivery_failed" && task_id === id);
      await untouched();
      await assertWaits(stage, fixtures[waiter].id, note);
    });
  });
}
