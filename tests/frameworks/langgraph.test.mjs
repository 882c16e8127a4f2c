// Real `langgraph dev` as an upstream. Its tokens come as progress notes, its stored task closes with
// "Task completed successfully", and its question is an artifact.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { assertCompleted, restParts, serve, stateOf } from "../harness/index.mjs";
import { startLangGraph } from "./programs.mjs";

const graphs = Object.entries(await startLangGraph());
const AGENTS = Object.fromEntries(graphs.map(([name, url]) => [name, { kind: "a2a", url }]));
const server = await serve({ vars: { AGENTS } });
const api = await server.client();

function assertAnswerAlone(task, answer) {
  assertCompleted(task, answer);
  assert.equal(task.status.message, undefined);
}

function assertRestAnswer(task, answer) {
  assert.equal(task.status, "completed", JSON.stringify(task));
  assert.deepEqual(task.result_message.parts, [{ type: "text", text: answer }]);
}

describe("langgraph dev", { concurrency: true, timeout: 120_000 }, () => {
  for (const graph of ["plain", "streamed"]) {
    test(`a ${graph} answer stands alone, in each turn of a conversation`, async () => {
      const first = await api.a2a(graph).send("Oslo");
      assertAnswerAlone(first, "The ferry to Oslo leaves.");
      assertAnswerAlone(await api.a2a(graph).send("Kiel", { contextId: first.contextId }), "The ferry to Kiel leaves.");
    });

    test(`a ${graph} answer stands alone in REST`, async () => {
      assertRestAnswer(await api.finished(await api.submit("Oslo", { skill: graph })), "The ferry to Oslo leaves.");
    });
  }

  test("an interrupt is REST's question, and no part of the later answer", async () => {
    const id = await api.submit("Book a seat", { skill: "asking" });
    assert.match((await api.waiting(id)).status_message, /Which day\?/);
    const reply = await api.post(`/a2a/tasks/${id}/messages`, { parts: restParts("Monday") });
    assert.equal(reply.status, 202, reply.text);
    assertRestAnswer(await api.finished(id), "Booked for Monday.");
  });

  test("an interrupt is A2A's question, and no part of the later answer", async () => {
    const asked = await api.a2a("asking").send("Book a seat");
    assert.equal(stateOf(asked), "input-required");
    assert.match(JSON.stringify(asked.status.message), /Which day\?/);
    const task = await api.a2a("asking").send("Monday", { taskId: asked.id });
    assertAnswerAlone(task, "Booked for Monday.");
    assert.doesNotMatch(JSON.stringify(task.artifacts), /Which day/);
  });
});
