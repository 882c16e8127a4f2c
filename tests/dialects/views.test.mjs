// What REST offers a program that shows tasks to people: other views, a filter, and what the token may do.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Client, serve, startPuppet, until } from "../harness/index.mjs";

const puppet = await startPuppet();
after(() => puppet.close());
const AGENTS = { ...puppet.agents, closed: { kind: "echo", scope: "billing" } };
const server = await serve({ vars: { AGENTS, DEFAULT_AGENT: "echo" } });

const artifact = (artifactId, text, append) => ({ artifactId, parts: [{ text }], append });

test("a summary has a title in place of the content, and each view keeps its own rendering", async () => {
  const api = await server.client({ org: "summary" });
  const id = await api.submit(`  ${"é".repeat(300)}`, { metadata: { kept: true } });
  const whole = await api.finished(id);
  const { messages: _messages, result_message: _result, metadata: _metadata, ...standing } = whole;
  const expected = { ...standing, title: `${"é".repeat(200)}…` };
  assert.deepEqual((await api.get(`/a2a/tasks/${id}?view=Summary`)).json, expected);
  assert.deepEqual((await api.get(`/a2a/tasks/${id}?view=`)).json, whole);
  await until(async () => {
    assert.deepEqual((await api.get("/a2a/tasks?view=summary")).json.tasks, [expected]);
    return true;
  });
  const refused = await api.get(`/a2a/tasks/${id}?view=short`);
  assert.equal(refused.status, 400);
  assert.match(refused.json.message, /view.*summary, transcript/);
});

test("a task with no text is named after its file, and one with neither has no title", async () => {
  const api = await server.client({ org: "titles" });
  const titleOf = async (parts) => {
    const message = { messageId: "m", role: "ROLE_USER", parts };
    const { task } = (await api.post("/a2a/agents/echo/message:send", { message })).json;
    return (await api.get(`/a2a/tasks/${task.id}?view=summary`)).json.title;
  };
  assert.equal(await titleOf([{ text: " " }, { raw: "AA==", filename: "scan.pdf" }]), "scan.pdf");
  assert.equal(await titleOf([{ data: { a: 1 } }]), undefined);
});

test("a transcript keeps each artifact in the turn that began or replaced it", async () => {
  const api = await server.client({ org: "transcript" });
  const id = await api.submit("Plan", { skill: "puppet" });
  const first = await puppet.turn(id);
  await first.update({ artifacts: [artifact("a", "Old"), artifact("b", "Draft")] });
  await first.update({ state: "input-required", text: "Good?" });
  await api.post(`/a2a/tasks/${id}/messages`, { parts: [{ type: "text", text: "Yes" }] });
  const { url, token } = (await until(() => puppet.calls(id)[1])).json.callback;
  const artifacts = [artifact("a", "New"), artifact("b", " more", true), artifact("c", "Final")];
  await new Client(server.url, token).post(url, { state: "completed", text: "Done", artifacts });

  const task = (await api.get(`/a2a/tasks/${id}?view=transcript`)).json;
  const texts = task.transcript.map((entry) => (entry.message ?? entry.artifact).parts[0].text);
  assert.deepEqual(texts, ["Plan", "Draft more", "Good?", "Yes", "New", "Final", "Done"]);
  const resumed = await fetch(`${server.url}/a2a/agents/puppet/tasks/${id}:subscribe`, {
    headers: { authorization: `Bearer ${api.token}`, "last-event-id": task.last_event_id },
  });
  assert.deepEqual((await resumed.text()).match(/^id: .*/gm), [`id: ${task.last_event_id}`]);
});

test("waiting_for lists only the tasks that wait for that", async () => {
  const api = await server.client({ org: "waiting" });
  const [asking] = await Promise.all([api.submit("/ask"), api.submit("/sleep 600")]);
  const ids = async (query) => (await api.get(`/a2a/tasks?${query}`)).json.tasks.map(({ id }) => id);
  await until(async () => (await ids("status=working")).length === 2 && (await ids("waiting_for=input")).length > 0);
  assert.deepEqual(await ids("waiting_for=input"), [asking]);
  assert.deepEqual(await ids("waiting_for=auth"), []);
  assert.deepEqual(await ids("waiting_for=input&status=failed"), []);
  assert.equal((await api.get("/a2a/tasks?waiting_for=me")).status, 400);
});

for (const [scope, runs, reads, operates] of [
  ["discovery purchase", ["echo", "puppet"], ["closed", "echo", "puppet"], false],
  ["billing agents:echo:read", ["closed"], ["echo"], false],
  ["agents:puppet:run edge:operate", ["puppet"], [], true],
]) {
  test(`the list of agents says what "${scope}" may do`, async () => {
    const api = await server.client({ org: "acme", sub: "ada", scope });
    const { agents, caller } = (await api.get("/a2a/agents")).json;
    const having = (field) => agents.flatMap((agent) => (agent[field] ? [agent.id] : [])).sort();
    assert.deepEqual([having("can_run"), having("can_read")], [runs, reads]);
    assert.match(caller.owner, /^[\da-f-]{36}$/);
    assert.deepEqual(caller, {
      owner: caller.owner,
      org: "acme",
      sub: "ada",
      sender: caller.sender,
      can_operate: operates,
    });
  });
}
