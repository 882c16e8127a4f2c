// The real clients, each doing all that it can. Every test runs at once, so the long holds overlap.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { LONG_SLEEP, serve, startPuppet } from "../harness/index.mjs";
import { assertAnswer, assertStatus, STATELESS } from "./caller.mjs";
import { startPython } from "./drivers/python.mjs";
import { sdk1, sdk2, sdk2Stateless, sdk2WithTasks } from "./drivers/typescript.mjs";
import { PNG, startStudio } from "./studio.mjs";

const HANDSHAKE = "2025-11-25";

const studio = await startStudio();
const puppet = await startPuppet();
after(puppet.close);
const server = await serve({ vars: { AGENTS: { ...puppet.agents, studio: studio.settings } } });
const api = await server.client();
const target = { url: `${server.url}/mcp`, token: api.token };
const python = startPython(target);

const CLIENTS = {
  "TypeScript SDK 1": { client: await sdk1(target), version: HANDSHAKE },
  "TypeScript SDK 2": { client: await sdk2(target), version: HANDSHAKE },
  "TypeScript SDK 2, stateless": { client: await sdk2Stateless(target) },
  "TypeScript SDK 2, with tasks and forms": { client: await sdk2WithTasks(target), hasTasks: true, hasForms: true },
  "Python SDK": { client: python("sdk") },
  "Python SDK, with a handshake": { client: python("sdk-handshake"), version: HANDSHAKE },
  "FastMCP, with tasks": { client: python("fastmcp"), hasTasks: true },
  "FastMCP, with tasks and forms": { client: python("fastmcp-forms"), hasTasks: true, hasForms: true },
};

function testClient(title, { client, version = STATELESS, hasTasks, hasForms }) {
  after(async () => {
    assert.deepEqual(client.errors, []);
    await client.close();
  });

  test(`speaks ${version}, and lists the tools`, async () => {
    assert.equal(await client.version(), version);
    const names = (await client.tools()).map(({ name }) => name);
    assert.deepEqual(names, ["echo", "puppet", "studio", "get_task", "cancel_task"]);
  });

  test("gets a quick answer and a slow one", async () => {
    assertAnswer(await client.call("echo", { message: "Hello" }), "Hello");
    assertAnswer(await client.call("echo", { message: "/sleep 3" }), "/sleep 3");
  });

  test("answers a question", async () => {
    const asked = await client.call("echo", { message: "/ask" });
    if (hasForms) return assertAnswer(asked, "Filled in");
    const { task_id, text } = assertStatus(asked, "input_required");
    assert.equal(text, "What should I echo?");
    const answered = await client.call("echo", { message: "This", task_id });
    assertAnswer(answered, "This");
    assert.equal(answered.structuredContent.task_id, task_id);
  });

  test("continues a conversation", async () => {
    const { context_id } = assertStatus(await client.call("studio", { message: "one" }), "completed");
    assertAnswer(await client.call("studio", { message: "two", context_id }), "one, two");
    assertAnswer(await client.call("studio", { message: "three" }), "three");
  });

  test("cancels with the tool", async () => {
    const task_id = await api.submit(LONG_SLEEP, { skill: "echo" });
    assertStatus(await client.call("cancel_task", { task_id }), "cancelled");
    assert.equal((await api.finished(task_id)).status, "cancelled");
  });

  test("receives data, an image, files and a failure", async () => {
    const data = await client.call("studio", { message: "data" });
    assert.deepEqual(assertStatus(data, "completed").data, [{ words: 3, tags: ["a", null] }]);
    const image = await client.call("studio", { message: "image" });
    assert.deepEqual(image.content[1], { type: "image", data: PNG, mimeType: "image/png" });
    const files = await client.call("studio", { message: "files" });
    assert.deepEqual(
      files.content.map(({ type }) => type),
      ["audio", "resource", "resource_link", "text"],
    );
    const failure = await client.call("echo", { message: "/fail" });
    assert.equal(assertStatus(failure, "failed").text, "The agent was asked to fail.");
  });

  test("is told of a bad argument and of an unknown tool", async () => {
    const { isError, content } = await client.call("echo", { prompt: "Hello" });
    assert.deepEqual([isError, content[0].text], [true, "message: is required"]);
    await assert.rejects(client.call("nobody", { message: "Hello" }), /Unknown tool: nobody/);
  });

  if (hasForms) {
    test("is told how to go on when its user dismisses a form", async () => {
      const error = await client.call("studio", { message: "draft" }).then(assert.fail, (error) => error);
      const [, task_id] = /dismissed.*task_id is ([\w-]+)/.exec(error.message) ?? assert.fail(error);
      assert.match(assertStatus(await client.call("studio", { message: "Yes", task_id }), "completed").text, /Yes$/);
    });
  }

  if (hasTasks) {
    test("cancels an MCP task", async () => {
      const { taskId, status } = await client.startAndCancel("echo", { message: LONG_SLEEP });
      assert.equal(status, "cancelled");
      assert.equal((await api.finished(taskId.split(".")[0])).status, "cancelled");
    });
    return;
  }

  test("gets the answer of a job that outlasts the hold, through get_task", async () => {
    const calling = client.call("puppet", { message: title });
    const turn = await puppet.turnFor(title);
    await turn.update({ text: "Half way" });
    const { task_id, status_message, next_step } = assertStatus(await calling, "working");
    assert.deepEqual([task_id, status_message], [turn.taskId, "Half way"]);
    assert.match(next_step, /Call get_task with this task_id/);
    const waiting = client.call("get_task", { task_id });
    await turn.complete("At last");
    assertAnswer(await waiting, "At last");
    assert.equal(puppet.calls(task_id).length, 1);
  });
}

describe("MCP's clients", { concurrency: true, timeout: 150_000 }, () => {
  for (const [title, setup] of Object.entries(CLIENTS)) {
    describe(title, { concurrency: true }, () => testClient(title, setup));
  }

  test("get_task too returns before a client gives up, whatever Prefer asks", async () => {
    const task_id = await api.submit(LONG_SLEEP, { skill: "echo" });
    const client = await sdk1({ ...target, headers: { prefer: "wait=120" } });
    assertStatus(await client.call("get_task", { task_id }), "working");
    await client.close();
  });
});
