// Where a task's time went.

import assert from "node:assert/strict";
import { test } from "node:test";
import { as, serveOffice } from "../admin/office.mjs";
import { Client, restError, until } from "../harness/index.mjs";
import { serveScope } from "../runners/fleet.mjs";

const AGENTS = { work: { kind: "runner", attempts: 1000 }, echo: { kind: "echo" } };
const { server, operator } = await serveOffice({ vars: { AGENTS } });
const [{ api, owner }, fleet] = [await operator.customer("acme"), await server.client(serveScope("work"))];

async function take() {
  const { callback } = (
    await fleet.post("/a2a/agents/work/jobs:take", { runner: "one" }, { headers: { prefer: "wait=30" } })
  ).json;
  return async (update) =>
    assert.equal((await new Client(callback.url, callback.token).post(callback.url, update)).status, 200);
}
const timelineOf = async (id) => (await api.get(`/a2a/tasks/${id}?view=timeline`)).json.timeline;
const told = (timeline) =>
  timeline
    .filter((entry) => entry.for !== "server")
    .map((entry) => [entry.kind, entry.for ?? entry.name ?? entry.cause ?? entry.status].join(" ").trim());

test("it has each wait, attempt, step, question and ending, which add up to the task's time", async () => {
  const id = await api.submit("Hello", { skill: "work" });
  await until(async () => (await timelineOf(id))[0].seconds > 0.3);
  assert.equal((await timelineOf(id))[0].open, true);
  let post = await take();
  await until(async () => (await timelineOf(id)).at(-1).seconds > 0.3);
  await post({ journal: { finished: "look up", result: "A private result", seconds: 0.25 } });
  await post({ fault: { message: "It broke.", exception: "A private cause" } });
  await (
    await take()
  )({ journal: { asking: "(ask)" }, text: "Which?" });
  await api.post(`/a2a/tasks/${id}/messages`, { parts: [{ text: "That" }] });
  post = await take();
  await post({ journal: { finished: "book" } });
  await post({ state: "completed", text: "Done" });

  const reply = await operator.get(`/a2a/tasks/${id}?view=timeline`, as(owner));
  const { timeline, created_at, updated_at } = reply.json;
  assert.deepEqual(told(timeline), [
    ...["wait runner", "attempt It broke.", "step look up", "wait retry", "wait runner", "attempt"],
    ...["question", "wait runner", "attempt", "step book", "ending completed"],
  ]);
  assert.equal(timeline.find(({ name }) => name === "look up").seconds, 0.25);
  const seconds = timeline.filter(({ kind }) => kind !== "step").reduce((sum, entry) => sum + entry.seconds, 0);
  assert.ok(Math.abs(1000 * seconds - (new Date(updated_at) - new Date(created_at))) < 300);
  assert.doesNotMatch(reply.text, /private/);
  restError(await api.get("/a2a/tasks?view=timeline"), 400);
});

test("it stays short however many attempts and steps there were", async () => {
  const id = await api.submit("Hello", { skill: "work" });
  for (let round = 0; round < 100; round++) {
    const post = await take();
    await post({ journal: { finished: `step ${round}` } });
    await post(round < 99 ? { release: true } : { state: "failed", text: "No." });
  }
  const timeline = await timelineOf(id);
  const steps = timeline.filter(({ kind }) => kind === "step");
  assert.deepEqual(
    [timeline.length, steps.length, steps[20].omitted_before, steps.at(-1).name],
    [101, 80, 20, "step 99"],
  );
  assert.equal(timeline.find(({ kind }) => kind === "omitted").count, 201 - 20);
  assert.deepEqual([timeline.at(-1).code, timeline.at(-1).cause], ["AGENT_ERROR", "No."]);
});

test("a sleep is a wait", async () => {
  const { id } = await api.a2a().send("/sleep 0.3");
  const timeline = await timelineOf(id);
  assert.deepEqual(told(timeline), ["attempt", "wait sleep", "attempt", "ending completed"]);
  assert.ok(timeline.find((entry) => entry.for === "sleep").seconds >= 0.3);
});
