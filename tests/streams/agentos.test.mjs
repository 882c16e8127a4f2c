// The AgentOS stream, whose client joins every text that it gets and stops at the first Task.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, describe, test } from "node:test";
import { answer, begin, startModel } from "../agents/mocks/model.mjs";
import {
  agnoMessage,
  assertCompleted,
  collect,
  counted,
  readUntil,
  shaped,
  startPuppet,
  startServer,
  textOf,
  until,
} from "../harness/index.mjs";

const model = await startModel();
const puppet = await startPuppet();
const AGENTS = { ...puppet.agents, model: model.settings };
const server = await startServer({ vars: { AGENTS } });
after(() => Promise.all([server.stop(), puppet.close(), model.close()]));
const api = await server.client();

const open = (agent, text, fields) => api.agentOsStream(agnoMessage(text, fields), { agent });

/** Checks the order that the client relies on, and gives the text, any notes, the closing status and the Task. */
async function read({ events }, earlier = []) {
  const results = [...earlier, ...(await Array.fromAsync(events))].map(({ json, data }) => {
    assert.deepEqual([json.id, data.includes("\n")], ["call", false]);
    return shaped("0.3", "event", json.result);
  });
  const task = results.at(-1).kind === "task" ? results.pop() : undefined;
  const [opening, closing] = [results[0], results.at(-1)];
  const { chunks = [], notes = [] } = Object.groupBy(results.slice(1, -1), ({ kind }) =>
    kind === "artifact-update" ? "chunks" : "notes",
  );
  assert.deepEqual([opening.kind, opening.status.state, opening.final], ["status-update", "working", false]);
  for (const note of notes)
    assert.deepEqual([note.kind, note.status.state, note.final], ["status-update", "working", false]);
  assert.deepEqual([closing.kind, closing.final], ["status-update", true]);
  return {
    text: chunks.map(({ artifact }) => textOf(artifact)).join(""),
    notes: notes.map(({ status }) => textOf(status.message)),
    status: closing.status,
    taskId: closing.taskId,
    task,
  };
}

const agentTexts = (task) => task.history.filter(({ role }) => role === "agent").map(textOf);

/** Streams "one two " from the model and breaks off, then answers the retry with `retried`. */
async function retriedWith(retried) {
  const job = model.script(begin("one two "), answer(...retried));
  const stream = await open("model", job.prompt);
  const earlier = await readUntil(stream.events, ({ json }) => json.result.artifact);
  job.calls[0].drop();
  return read(stream, earlier);
}

describe("the AgentOS stream", { concurrency: true, timeout: 60_000 }, () => {
  test("carries the text as chunks, and ends with a Task that has the answer once", async () => {
    const { text, status, task } = await read(await open("echo", "/count 5"));
    assert.deepEqual([text, status.state, agentTexts(task)], [counted(5), "completed", [counted(5)]]);
  });

  test("carries an answer that was only a closing message, and no progress notes", async () => {
    const prompt = randomUUID();
    const stream = await open("puppet", prompt);
    const turn = await puppet.turnFor(prompt);
    await turn.update({ text: "thinking" });
    await turn.complete("the answer");
    const { text, notes, task } = await read(stream);
    assert.deepEqual([text, notes, agentTexts(task)], ["the answer", [], ["the answer"]]);
  });

  test("does not repeat a closing message that repeats the chunks", async () => {
    const prompt = randomUUID();
    const stream = await open("puppet", prompt);
    const turn = await puppet.turnFor(prompt);
    await turn.append("the ");
    await turn.append("answer");
    await turn.complete("the answer");
    assert.equal((await read(stream)).text, "the answer");
  });

  test("closes on a failure and on a question, whose answer can be streamed", async () => {
    assert.equal((await read(await open("echo", "/fail"))).status.state, "failed");
    const asked = await read(await open("echo", "/ask"));
    assert.equal(asked.status.state, "input-required");
    const answered = await read(await open("echo", "blue", { taskId: asked.task.id }));
    assert.deepEqual([answered.text, answered.status.state], ["blue", "completed"]);
  });

  test("of a second turn carries only that turn's output", async () => {
    const [prompt, reply] = [randomUUID(), randomUUID()];
    const asking = await open("puppet", prompt);
    const first = await puppet.turnFor(prompt);
    await first.update({ state: "input-required", artifacts: [{ artifactId: "draft", parts: [{ text: "old" }] }] });
    assert.equal((await read(asking)).text, "old");
    const answering = await open("puppet", reply, { taskId: first.taskId });
    const second = await puppet.turnFor(reply);
    await second.append("new");
    await second.complete();
    assert.equal((await read(answering)).text, "new");
  });

  test("sends only what is new when a retry repeats the start of the answer", async () => {
    const { text, notes, status } = await retriedWith(["one ", "two three ", "four"]);
    assert.match(notes[0], /^Waiting to try the agent again/);
    assert.deepEqual([text, status.state], ["one two three four", "completed"]);
  });

  test("fails when a retry contradicts what was sent, and says that the task can be polled", async () => {
    const { text, status, taskId } = await retriedWith(["something ", "else"]);
    assert.deepEqual([text, status.state], ["one two ", "failed"]);
    assert.match(textOf(status.message), /poll/i);
    assert.equal(textOf((await api.finished(taskId)).result_message), "something else");
  });

  test("is refused with an HTTP status, before it opens", async () => {
    const unknown = await open("echo", "hello", { taskId: randomUUID() });
    assert.deepEqual([unknown.status, typeof unknown.json.detail], [404, "string"]);
    const invalid = await open("echo", "hello", { parts: [] });
    assert.equal(invalid.status, 422);
    assert.ok(invalid.json.detail[0].loc.includes("parts"));
  });
});

describe("the AgentOS stream, when a retry replaces output", { concurrency: true }, () => {
  const agent = api.a2a("model");
  const joined = (events) =>
    events.map((event) => (event.kind === "artifact-update" ? textOf(event.artifact) : "")).join("");

  async function breakAfter(partial, retry) {
    const job = model.script(begin(partial), retry);
    const opened = await open("model", job.prompt);
    assert.equal(opened.status, 200);
    const stream = collect(opened, ({ json }) => json.result);
    await until(() => joined(stream.events) === partial);
    job.calls[0].drop();
    return { job, stream, id: stream.events[0].taskId };
  }
  const ending = (events) => events.find((event) => event.final).status;

  test("sends only what is new, if the new text starts with the old", async () => {
    const { job, stream, id } = await breakAfter("The tide is ", begin("The "));
    await agent.showing(id, "The ");
    await job.calls[1].answer("tide is high");
    const events = await stream.ended;
    assert.equal(joined(events), "The tide is high");
    assert.equal(ending(events).state, "completed");
  });

  for (const [how, text] of [
    ["differs", "High water"],
    ["is shorter", "The tide"],
  ]) {
    test(`ends as failed if the new text ${how}, while the task completes`, async () => {
      const { stream, id } = await breakAfter("The tide is ", answer(text));
      const events = await stream.ended;
      assert.equal(joined(events), "The tide is ");
      assert.equal(ending(events).state, "failed");
      assert.match(textOf(ending(events).message), /poll/i);
      assertCompleted(await agent.settled(id), text);
    });
  }
});
