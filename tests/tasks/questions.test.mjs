// An answer that names its question with X-Seen-Event-ID reaches that question, and no other.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import {
  a2aRequest,
  agentOsMessage,
  agentOsRequest,
  BINDINGS,
  listen,
  restParts,
  restTask,
  serve,
  textOf,
  userMessage,
} from "../harness/index.mjs";
import { mcpRequest } from "../mcp/caller.mjs";

/** Asks twice, and then is done. */
const agent = await listen(({ json }, response) => {
  const turn = agent.requests.filter((request) => request.json.task.id === json.task.id).length;
  const update = turn < 3 ? { state: "input-required", text: `Question ${turn}?` } : { text: "Done" };
  response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(update));
});
after(agent.close);
const server = await serve({ vars: { AGENTS: { asking: { kind: "http", url: agent.url } } } });
const api = await server.client();

/** Each gives the request that says "yes" to a task, with the same `messageId` each time. */
const WITH_MESSAGE_IDS = {};
for (const binding of BINDINGS) {
  for (const operation of ["SendMessage", "SendStreamingMessage"]) {
    WITH_MESSAGE_IDS[`${binding} ${operation}`] = (taskId) =>
      a2aRequest(binding, "asking", operation, { message: userMessage("yes", { taskId, messageId: "1" }) });
  }
}
for (const action of ["message:send", "message:stream"]) {
  WITH_MESSAGE_IDS[`AgentOS ${action}`] = (taskId) =>
    agentOsRequest(action, { message: agentOsMessage("yes", { taskId, messageId: "1" }) }, "asking");
}
const ANSWERS = {
  ...WITH_MESSAGE_IDS,
  REST: (id) => ({ path: `/a2a/tasks/${id}/messages`, body: { parts: restParts("yes") } }),
  MCP: (task_id) => ({
    path: "/mcp",
    ...mcpRequest("tools/call", { name: "asking", arguments: { message: "yes", task_id } }),
  }),
};

function answer(dialect, id, seen) {
  const { path, body, headers } = ANSWERS[dialect](id);
  return api.post(path, body, { headers: { ...headers, "x-seen-event-id": seen } });
}

const asks = (id, number) => api.reaches(id, (task) => task.status_message === `Question ${number}?`);

describe("X-Seen-Event-ID", { concurrency: true }, () => {
  for (const dialect of Object.keys(ANSWERS)) {
    test(`${dialect}: a late answer is 409, and leaves the next question open`, async () => {
      const { id, last_event_id } = await asks(await api.submit("Book"), 1);
      await answer("REST", id, last_event_id);
      const second = await asks(id, 2);
      const late = await answer(dialect, id, last_event_id);
      assert.equal(late.status, 409, late.text);
      assert.match(late.text, /another question/);
      assert.deepEqual(restTask(await api.get(`/a2a/tasks/${id}`)), second);
      await answer(dialect, id, second.last_event_id);
      assert.equal((await api.finished(id)).status, "completed");
    });
  }

  for (const dialect of Object.keys(WITH_MESSAGE_IDS)) {
    test(`${dialect}: one messageId answers two questions, and each repeat is a retry`, async () => {
      const id = await api.submit("Book");
      const isRetry = async ({ last_event_id }) =>
        (await answer(dialect, id, last_event_id)).headers.has("idempotent-replayed");
      const first = await asks(id, 1);
      assert.equal(await isRetry(first), false);
      const second = await asks(id, 2);
      assert.deepEqual([await isRetry(first), await isRetry(second), await isRetry(second)], [true, false, true]);
      const { messages } = await api.finished(id);
      assert.deepEqual(messages.map(textOf), ["Book", "Question 1?", "yes", "Question 2?", "yes", "Done"]);
    });
  }

  test("is 400 if it is empty, or names no event of the task", async () => {
    const task = await asks(await api.submit("Book"), 1);
    for (const seen of ["", "undefined", "-1", `${Number(task.last_event_id) + 1}`]) {
      const reply = await answer("REST", task.id, seen);
      assert.match(`${reply.status} ${reply.text}`, /^400 .*X-Seen-Event-ID/);
    }
    assert.deepEqual(restTask(await api.get(`/a2a/tasks/${task.id}`)), task);
  });

  test("has its value once in each view of a waiting task", async () => {
    const { id, last_event_id } = await asks(await api.submit("Book"), 1);
    for (const view of ["summary", "transcript"]) {
      const { text } = await api.get(`/a2a/tasks/${id}?view=${view}`);
      assert.deepEqual(text.match(/"last_event_id":"\d+"/g), [`"last_event_id":"${last_event_id}"`]);
    }
  });
});
