// Progress notes and replaced output: what they cost once later ones have superseded them.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { fold, listen, serveCounted, storedText, until } from "../harness/index.mjs";
import { getTask, growth, MIB, VERSION_1 } from "./workloads.mjs";

const draft = (number) => ({ artifactId: "draft", parts: [{ text: `Draft ${number}`.padEnd(300) }] });
const SUMMARY = { artifactId: "summary", parts: [{ text: "A summary" }] };

/** Replaces the draft with each number from `from` up to `to`, with a note after each hundred. */
async function redraft(turn, from, to) {
  for (let start = from; start < to; start += 100) {
    const artifacts = Array.from({ length: 100 }, (_, index) => draft(start + index));
    await turn.update({ text: `At ${start}`, artifacts });
  }
}

async function drafting(t, options) {
  const { server, api, puppet } = await serveCounted(t, options);
  const id = await api.submit("Work", { skill: "puppet" });
  const turn = await puppet.turn(id);
  await turn.update({ artifacts: [draft(0), SUMMARY] });
  const subscribe = (headers) =>
    api.stream(`/a2a/agents/puppet/tasks/${id}:subscribe`, undefined, { headers: { ...VERSION_1, ...headers } });
  return { server, api, id, turn, subscribe };
}

const texts = (task) => task.artifacts.map(({ parts }) => parts[0].text.trim());

describe("superseded events", { concurrency: true }, () => {
  test("cost a first poll and storage about the same at 60,000 as at 1,000, and use up no limit", async (t) => {
    const { server, api, id, turn } = await drafting(t);
    async function cost() {
      // What the task still owes its index would be counted too.
      await until(() => !storedText(server, "TaskObject").includes('"index":'));
      await server.restart();
      const before = await server.stats();
      const task = await getTask(api, id, "puppet");
      const { rowsRead } = growth(before, await server.stats());
      return { task, rowsRead, stored: storedText(server, "TaskObject").length };
    }
    await redraft(turn, 0, 1000);
    const few = await cost();
    await redraft(turn, 1000, 60_000);
    const many = await cost();
    t.diagnostic(JSON.stringify({ rows: [few.rowsRead, many.rowsRead], stored: [few.stored, many.stored] }));
    assert.deepEqual(texts(many.task), ["Draft 59999", "A summary"]);
    assert.equal(many.task.status.message.parts[0].text, "At 59900");
    assert.ok(few.stored < MIB / 5 && many.stored < MIB / 5 && many.rowsRead <= few.rowsRead + 8);
  });

  test("all reach a stream that is open, and one that resumes from among them ends with the same task", async (t) => {
    const { api, id, turn, subscribe } = await drafting(t);
    const live = Array.fromAsync((await subscribe()).events);
    await redraft(turn, 0, 2000);
    await turn.complete("Done.");
    const ids = (await live).map((event) => Number(event.id));
    assert.deepEqual(
      ids,
      Array.from(ids, (_, index) => ids[0] + index),
    );
    assert.ok(ids.length > 2000);

    const expected = await getTask(api, id, "puppet");
    for (const [from, isWhole] of [
      [1, false],
      [700, false],
      [ids.at(-50), true],
    ]) {
      const events = await Array.fromAsync((await subscribe({ "last-event-id": from })).events);
      assert.equal(events[0].id, String(from));
      assert.equal(events.length === ids.at(-1) - from + 1, isWhole);
      const task = fold(events.map(({ json }) => json));
      assert.deepEqual([texts(task), task.status], [texts(expected), expected.status]);
    }
  });

  test("are not put back by an agent that repeats a callback", async (t) => {
    const { server, api, id, turn } = await drafting(t);
    const post = () =>
      turn.callback.post(
        turn.callback.url,
        { artifacts: [draft("early")] },
        { headers: { "idempotency-key": "early" } },
      );
    await post();
    await redraft(turn, 0, 1000);
    assert.ok(!storedText(server, "TaskObject").includes("early"));
    await server.restart();
    assert.equal((await post()).headers.get("idempotent-replayed"), "true");
    assert.equal(texts(await getTask(api, id, "puppet"))[0], "Draft 999");
  });

  test("wait for a webhook that is behind, until that is sent the whole task in their place", async (t) => {
    let isDown = true;
    const taken = [];
    const receiver = await listen((request, response) => {
      if (!isDown) taken.push(request.json);
      response.writeHead(isDown ? 503 : 200).end();
    });
    t.after(() => receiver.close());
    const { server, api, id, turn } = await drafting(t);
    await server.restart({ vars: { WEBHOOK_ALLOW_HOSTS: [receiver.host] } });
    await api.post(
      `/a2a/agents/puppet/tasks/${id}/pushNotificationConfigs`,
      { url: receiver.url },
      { headers: VERSION_1 },
    );
    const long = (number) => ({ artifactId: "draft", parts: [{ text: `Draft ${number}`.padEnd(MIB) }] });
    for (let number = 0; number < 8; number++) await turn.update({ artifacts: [long(number)] });
    assert.ok(storedText(server, "TaskObject").length < 6 * MIB);
    await turn.complete("Done.");
    isDown = false;
    await until(() => (taken.at(-1)?.statusUpdate ?? taken.at(-1)?.task)?.status.state === "TASK_STATE_COMPLETED");
    assert.deepEqual(texts(fold(taken)), ["Draft 7", "A summary"]);
  });
});
