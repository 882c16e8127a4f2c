// Cancelling: it takes effect at once, stops the agent, and never disagrees with a completion.

import assert from "node:assert/strict";
import { test } from "node:test";
import { agentOsMessage, agentOsTask, atOnce, recordingAgent, restTask, serve, until } from "../harness/index.mjs";

const agent = await recordingAgent();
const server = await serve({ vars: { AGENTS: { echo: { kind: "echo" }, held: agent.settings } } });
const api = await server.client();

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

test("200 races of a cancel with a completion each have one ending, which a restart keeps", async (t) => {
  const endings = new Map();
  await atOnce(10, async (lane) => {
    for (let round = 0; round < 20; round++) {
      // Tasks of different lengths put the cancel before, at and after the end.
      const id = await api.submit(`/count ${1 + (round % 5)} ${lane * 5}`, { skill: "echo" });
      const { status } = await api.post(`/a2a/tasks/${id}/cancel`);
      const task = restTask(await api.get(`/a2a/tasks/${id}`));
      assert.equal(task.status, { 200: "cancelled", 409: "completed" }[status]);
      endings.set(id, task);
    }
  });
  t.diagnostic(`${[...endings.values()].filter((task) => task.status === "cancelled").length} cancels won`);
  await server.restart();
  for (const [id, task] of endings) assert.deepEqual(restTask(await api.get(`/a2a/tasks/${id}`)), task);
});
