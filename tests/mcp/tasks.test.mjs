// The tasks extension.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { atOnce, LONG_SLEEP, serve, startPuppet, until } from "../harness/index.mjs";
import { assertAnswer, assertRefused, assertStatus, McpCaller, TASKS, TASKS_AND_FORMS } from "./caller.mjs";
import { startStudio } from "./studio.mjs";

const RETENTION_SECONDS = 3600;

const studio = await startStudio();
const puppet = await startPuppet();
after(puppet.close);
const server = await serve({ vars: { AGENTS: { ...puppet.agents, studio: studio.settings }, RETENTION_SECONDS } });
const api = await server.client();
const plain = new McpCaller(api, { capabilities: TASKS });
const forms = new McpCaller(api, { capabilities: TASKS_AND_FORMS });

const accept = (answer) => ({ action: "accept", content: { answer } });

async function start(caller, agent, message, more) {
  const task = await caller.tool(agent, { message, ...more });
  assert.equal(task.resultType, "task", JSON.stringify(task));
  return task.taskId;
}

/** Waits for a form, and gives its key and parameters. */
async function form(taskId) {
  const [[key, { method, params }], ...others] = Object.entries(
    (await forms.reaches(taskId, "input_required")).inputRequests,
  );
  assert.deepEqual([method, others], ["elicitation/create", []]);
  return { key, ...params };
}

const respond = (taskId, key, response) => forms.post("tasks/update", { taskId, inputResponses: { [key]: response } });

describe("an MCP task", { concurrency: true }, () => {
  test("shows progress at once, then its result and how long that is kept", async () => {
    const taskId = await start(plain, "puppet", "progress");
    const turn = await puppet.turnFor("progress");
    for (const text of ["One", "Two", "Three"]) {
      await turn.update({ text });
      const { status, statusMessage, ttlMs, pollIntervalMs } = await plain.result("tasks/get", { taskId });
      assert.deepEqual([status, statusMessage, ttlMs], ["working", text, null]);
      assert.ok(pollIntervalMs >= 1000);
    }
    await turn.complete("Done");
    const { result, ttlMs, createdAt, lastUpdatedAt } = await plain.result("tasks/get", { taskId });
    assertAnswer(result, "Done");
    assert.equal(Date.parse(createdAt) + ttlMs, Date.parse(lastUpdatedAt) + RETENTION_SECONDS * 1000);
    assertAnswer(await plain.tool("get_task", { task_id: taskId }), "Done");
  });

  test("is answered at the edge once it has ended", async () => {
    const taskId = await api.submit("Hello", { skill: "echo" });
    await plain.reaches(taskId, "completed");
    const reply = await plain.post("tasks/get", { taskId });
    assert.equal(reply.headers.get("x-task-source"), "memory");
    assertAnswer(reply.json.result.result, "Hello");
  });

  test("is completed with an error when its agent fails, and stays so after a cancel", async () => {
    const taskId = await api.submit("/fail", { skill: "echo" });
    const ended = await plain.reaches(taskId, "completed");
    assertStatus(ended.result, "failed");
    assert.equal((await plain.result("tasks/cancel", { taskId })).resultType, "complete");
    assert.deepEqual(await plain.result("tasks/get", { taskId }), ended);
  });

  test("is not found under an id that was never given", async () => {
    const id = await api.submit(LONG_SLEEP, { skill: "echo" });
    for (const taskId of [crypto.randomUUID(), `${id}.1`, `${id}.x`, `${id}.`, `${id}.99999999999`]) {
      for (const method of ["tasks/get", "tasks/update", "tasks/cancel"]) {
        assertRefused(await plain.post(method, { taskId }), 200, -32602, /^Task not found$/);
      }
    }
    assert.equal((await plain.result("tasks/get", { taskId: id })).status, "working");
  });
});

describe("a question, for a client with no forms,", { concurrency: true }, () => {
  test("ends its MCP task for good, and the answer is another", async () => {
    const first = await start(plain, "puppet", "no forms");
    await (await puppet.turnFor("no forms")).update({ state: "input-required", text: "Which?" });
    const asked = await plain.reaches(first, "completed");
    const { task_id, text } = assertStatus(asked.result, "input_required");
    assert.equal(text, "Which?");

    const second = await start(plain, "puppet", "That one", { task_id });
    assert.notEqual(second, first);
    await plain.result("tasks/cancel", { taskId: first });
    const { status, lastUpdatedAt } = await plain.result("tasks/get", { taskId: first });
    assert.deepEqual([status, lastUpdatedAt], ["completed", asked.lastUpdatedAt]);
    await (await puppet.turnFor("That one")).complete("Chosen");
    assertAnswer((await plain.reaches(second, "completed")).result, "Chosen");
    for (const taskId of [second, task_id, first, second]) {
      const polled = await plain.result("tasks/get", { taskId });
      assert.deepEqual([polled.taskId, polled.status], [taskId, "completed"]);
      assertAnswer(polled.result, "Chosen");
    }
  });

  test("is not put to a late poll once it is closed, whose answer would go to the next", async () => {
    const taskId = await start(plain, "puppet", "resumes");
    const turn = await puppet.turnFor("resumes");
    await turn.update({ state: "auth-required", text: "Sign in" });
    await turn.update({ text: "Signed in" });
    assertStatus((await plain.reaches(taskId, "completed")).result, "working");
    await turn.update({ state: "input-required", text: "Delete it all?" });
    const { result } = await plain.reaches(taskId, "completed");
    assert.equal(assertStatus(result, "input_required").text, "Delete it all?");
  });

  test("is refused under the id of the whole task, with the capability that it needs", async () => {
    const taskId = await start(forms, "echo", "/ask");
    await form(taskId);
    const onlyLinks = new McpCaller(api, { capabilities: { ...TASKS, elicitation: { url: {} } } });
    for (const caller of [plain, onlyLinks]) {
      const { data } = assertRefused(await caller.post("tasks/get", { taskId }), 400, -32021, /get_task/);
      assert.deepEqual(data.requiredCapabilities, { elicitation: { form: {} } });
    }
  });
});

describe("a form", { concurrency: true }, () => {
  test("has a key of its own, and a late or repeated response answers no other", async () => {
    const taskId = await start(forms, "studio", "draft");
    const first = await form(taskId);
    assert.deepEqual([first.message, first.requestedSchema.required], ["Dear Ada\n\nSend it?", ["answer"]]);
    // Each of these answers would be met with another question.
    const replies = await atOnce(20, (index) => respond(taskId, first.key, accept(index % 2 ? "draft" : "silence")));
    for (const { json } of replies) assert.equal(json.result?.resultType, "complete");
    const second = await form(taskId);
    assert.notEqual(second.key, first.key);
    await respond(taskId, first.key, { action: "decline" });
    await respond(taskId, second.key, accept("Yes"));
    const { result } = await forms.reaches(taskId, "completed");
    assert.match(result.structuredContent.text, /draft, (draft|silence), Yes$/);
  });

  test("has words when the agent gave none, and asks for no secret", async () => {
    assert.match((await form(await start(forms, "studio", "silence"))).message, /needs your input/);
    const { message, requestedSchema } = await form(await start(forms, "studio", "sign in"));
    assert.match(`${message} ${requestedSchema.properties.answer.description}`, /id\.example.*no password/);
  });

  test("leaves the task waiting when it is declined or dismissed, and says how to go on", async () => {
    const taskId = await start(forms, "echo", "/ask");
    const { key } = await form(taskId);
    for (const [action, word] of Object.entries({ decline: "declined", cancel: "dismissed" })) {
      const words = new RegExp(`^The user ${word} .*${taskId}.*get_task.* echo with the task_id.*cancel_task`);
      assertRefused(await respond(taskId, key, { action }), 200, -32602, words);
    }
    assertAnswer(await plain.tool("echo", { message: "After all", task_id: taskId }), "After all");
  });

  test("stays open after a response that cannot be read", async () => {
    const taskId = await api.submit("/ask", { skill: "echo" });
    const { key } = await form(taskId);
    const cases = [
      [{}, /action: is required/],
      [{ action: "accept" }, /content: is required/],
      [{ action: "accept", content: {} }, /content\.answer: is required/],
      [accept(5), new RegExp(`^params.inputResponses.${key}.content.answer: must be a string`)],
    ];
    for (const [response, words] of cases) assertRefused(await respond(taskId, key, response), 200, -32602, words);
    await respond(taskId, key, accept("Readable"));
    assertAnswer((await forms.reaches(taskId, "completed")).result, "Readable");
  });
});

test("a call made with tasks survives kill -9, and gives its result", async () => {
  const [sleeper, detached, asker] = await Promise.all([
    start(plain, "echo", "/sleep 5"),
    start(plain, "puppet", "killed"),
    start(forms, "echo", "/ask"),
  ]);
  const { key } = await form(asker);
  await until(() => puppet.calls(detached.split(".")[0]).length);
  await server.restart();
  await (await puppet.turnFor("killed")).complete("Survived");
  await respond(asker, key, accept("Answered"));
  assertAnswer((await plain.reaches(sleeper, "completed")).result, "/sleep 5");
  assertAnswer((await plain.reaches(detached, "completed")).result, "Survived");
  assertAnswer((await forms.reaches(asker, "completed")).result, "Answered");
});
