// `POST /a2a/tasks/{id}/retry` makes one new task from a failed or cancelled task's first send.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, describe, test } from "node:test";
import { accept, startHandler } from "../agents/mocks/handler.mjs";
import { answerWith } from "../agents/mocks/index.mjs";
import { reply } from "../agents/mocks/scripted.mjs";
import { atOnce, Client, restError, restParts, restTask, serve, textOf, until, WAIT } from "../harness/index.mjs";

const handler = await startHandler();
after(handler.close);
const AGENTS = {
  desk: { ...handler.settings, skills: [{ id: "maps", name: "Maps", description: "Draws maps." }] },
  guarded: { ...handler.settings, scope: "vault" },
  narrow: { ...handler.settings, max_concurrency: 1, max_waiting: 0 },
};
const server = await serve({ vars: { AGENTS, DEFAULT_AGENT: "desk" } });
const inOrg = (claims) => server.client({ org: "acme", ...claims });
const api = await inOrg();

const fail = reply(200, { state: "failed", text: "No." });
const ask = reply(200, { state: "input-required", text: "Which?" });
const retry = (id, options, client = api) => client.post(`/a2a/tasks/${id}/retry`, undefined, options);

/** A task that has failed, and whose later calls take these steps. */
async function failed(steps = [answerWith("Yes.")], fields = {}, client = api) {
  const job = handler.script(fail, ...steps);
  const task = await client.finished(await client.submit(job.prompt, fields));
  assert.equal(task.status, "failed");
  return { job, task, id: task.id };
}

/** What an agent is told of a send, without the ids that belong to one task. */
function sendIn({ body: { task, message, metadata, skill, caller, acceptedOutputModes } }) {
  const content = ({ role, parts, metadata }) => ({ role, parts, metadata });
  const messages = [...task.history, message].map(content);
  return { contextId: task.contextId, messages, metadata, skill, caller, acceptedOutputModes };
}

describe("a retry", { concurrency: true }, () => {
  test("answers as a send does, and leaves the old task as it was", async () => {
    const { id, task, job } = await failed();
    const { status, json, headers } = await retry(id);
    assert.equal(status, 202);
    assert.deepEqual(Object.keys(json).toSorted(), ["context_id", "created_at", "id", "status"]);
    assert.notEqual(json.id, id);
    assert.deepEqual([json.context_id, headers.get("idempotent-replayed")], [task.context_id, null]);
    assert.ok(headers.get("location").endsWith(`/a2a/tasks/${json.id}`));

    const again = await api.finished(json.id);
    assert.deepEqual([again.messages.map(textOf), again.attempts], [[job.prompt, "Yes."], { count: 1 }]);
    assert.notEqual(job.calls[1].key, job.calls[0].key);
    await api.reaches(id, ({ retried_as }) => retried_as);
    assert.deepEqual(await api.finished(id), { ...task, retried_as: json.id });
    await until(async () => (await api.get(`/a2a/tasks?context_id=${task.context_id}`)).json.tasks.length === 2);
  });

  test("waits for the answer with `Prefer: wait`", async () => {
    const task = restTask(await retry((await failed()).id, WAIT));
    assert.equal(textOf(task.result_message), "Yes.");
  });

  test("sends the first send's history, metadata, skill and exact data, and no later turn", async () => {
    const exact = `{"one":1.0,"long":12345678901234567890,"none":null}`;
    const job = handler.script(ask, fail, answerWith("Yes."));
    const messages = [
      { role: "user", parts: restParts("Hello.") },
      { role: "agent", parts: restParts("Hello to you.") },
      { role: "user", parts: [...restParts(job.prompt), { type: "data", data: "EXACT" }] },
      { role: "agent", parts: restParts("Let me see.") },
    ];
    const body = JSON.stringify({ skill: "maps", metadata: "EXACT", messages }).replaceAll('"EXACT"', exact);
    const { id } = (await api.post("/a2a/tasks", body)).json;
    await api.waiting(id);
    await api.post(`/a2a/tasks/${id}/messages`, { parts: restParts("Blue.") });
    await api.finished(id);

    assert.equal(restTask(await retry(id, WAIT)).status, "completed");
    const [first, , again] = job.calls;
    assert.deepEqual(sendIn(again), sendIn(first));
    assert.equal(again.body.skill, "maps");
    const copies = (call) => call.text.split(exact).length - 1;
    assert.ok(copies(first) >= 2);
    assert.equal(copies(again), copies(first));
    assert.equal(again.body.message.taskId ?? again.body.task.id, again.body.task.id);
  });

  test("of an A2A send keeps its files, its output modes and its extensions", async () => {
    const job = handler.script(fail, answerWith("Yes."));
    const parts = [{ text: job.prompt }, { raw: "+/+/AA==", filename: "four.bin", mediaType: "image/png" }];
    const configuration = { acceptedOutputModes: ["text/markdown"] };
    const headers = { "a2a-extensions": "urn:example:maps" };
    const { id } = await api.a2a("desk").send(parts, { metadata: { page: 3 } }, configuration, headers);
    restTask(await retry(id, WAIT));
    assert.deepEqual(sendIn(job.calls[1]), sendIn(job.calls[0]));
    assert.equal(job.calls[1].headers["a2a-extensions"], "urn:example:maps");
  });

  test("that a colleague asks for is still the first caller's, in the same context", async () => {
    const { id, job } = await failed(undefined, { context_id: randomUUID() });
    const task = restTask(await retry(id, WAIT, await inOrg({ sub: "colleague" })));
    assert.equal(job.calls[1].body.caller.sub, "tester");
    assert.deepEqual(sendIn(job.calls[1]), sendIn(job.calls[0]));
    assert.equal((await retry(id)).json.id, task.id);
  });

  test("gives one task however often it is asked for, at once or later, with any key", async () => {
    const { id, job } = await failed();
    const replies = await atOnce(12, (index) => retry(id, { headers: { "idempotency-key": `key ${index}` } }));
    assert.equal(replies.filter(({ headers }) => !headers.get("idempotent-replayed")).length, 1);
    const task = restTask(await retry(id, WAIT));
    assert.deepEqual(new Set(replies.map(({ json }) => json.id)), new Set([task.id]));
    assert.equal(job.calls.length, 2);
  });

  test("that fails can be retried in its turn", async () => {
    const { id } = await failed([fail, answerWith("Yes.")]);
    const second = restTask(await retry(id, WAIT));
    const third = restTask(await retry(second.id, WAIT));
    assert.deepEqual([second.status, third.status], ["failed", "completed"]);
    assert.equal(restTask(await retry(id, WAIT)).id, second.id);
  });

  test("runs a cancelled or a rejected task again", async () => {
    for (const step of [accept, reply(200, { state: "rejected", text: "No." })]) {
      const job = handler.script(step, answerWith("Yes."));
      const id = await api.submit(job.prompt);
      await job.call(0);
      if (step === accept) await api.post(`/a2a/tasks/${id}/cancel`);
      await api.finished(id);
      assert.equal(restTask(await retry(id, WAIT)).status, "completed");
    }
  });

  test("is 409 for a task that works, waits for input or has completed", async () => {
    for (const [step, isThere] of [
      [accept, (task) => task.status === "working"],
      [ask, (task) => task.waiting_for],
      [answerWith("Yes."), (task) => task.status === "completed"],
    ]) {
      const id = await api.submit(handler.script(step).prompt);
      await api.reaches(id, isThere);
      restError(await retry(id), 409);
    }
  });

  test("is 404 for another owner, and for a task that is deleted or never was", async () => {
    const { id } = await failed();
    restError(await retry(id, {}, await server.client({ org: "other" })), 404);
    restError(await retry(randomUUID()), 404);
    await api.delete(`/a2a/tasks/${id}`);
    restError(await retry(id), 404);
  });

  test("needs a token that may send, and for a colleague's task one that may read too", async () => {
    const { id, job } = await failed();
    restError(await retry(id, {}, new Client(server.url)), 401);
    for (const claims of [
      { scope: "agents:read" },
      { scope: "agents:read agents:narrow:run" },
      { scope: "agents:run", sub: "colleague" },
    ]) {
      restError(await retry(id, {}, await inOrg(claims)), 403);
    }
    assert.equal(job.calls.length, 1);
    assert.equal((await retry(id, {}, await inOrg({ scope: "agents:desk:run" }))).status, 202);
  });

  test("needs the agent's own scope, if it has one", async () => {
    const trusted = await inOrg({ scope: "agents:read vault" });
    const { id } = await failed(undefined, { skill: "guarded" }, trusted);
    restError(await retry(id), 403);
    assert.equal((await retry(id, {}, trusted)).status, 202);
  });

  test("is refused by a full queue, and can be asked for again", async () => {
    const { id } = await failed(undefined, { skill: "narrow" });
    const busy = handler.script(accept);
    const send = { skill: "narrow", messages: [{ role: "user", parts: restParts(busy.prompt) }] };
    await until(async () => (await api.post("/a2a/tasks", send)).status === 202);
    assert.equal(restError(await retry(id), 429).code, "QUEUE_FULL");
    await (await busy.call(0)).callback({ state: "completed", text: "Done." });
    await until(async () => (await retry(id, WAIT)).json.status === "completed");
  });
});
