// A short chaos run, and then proof that each check objects when that run's history is falsified.

import assert from "node:assert/strict";
import { test } from "node:test";
import { check } from "./checks/index.mjs";
import { DIALECTS, KINDS, makePlan } from "./plan.mjs";
import { counts, report } from "./report.mjs";
import { run } from "./workload/index.mjs";

const SETTINGS = { seed: "short", tasks: 70, kills: 3, resets: 1, patience: 90_000 };
const recorded = await run(SETTINGS);

test("the promises hold through kills and a reset", () => {
  const violations = check(recorded);
  assert.deepEqual(Object.values(violations).flat(), [], report(recorded, violations));
});

test("the run did what it is meant to", () => {
  const did = counts(recorded);
  assert.equal(did.run.tasks, SETTINGS.tasks);
  assert.deepEqual(did.faults, { kill: 3, reset: 1 });
  assert.deepEqual(new Set(Object.keys(did.agents)), new Set(KINDS));
  assert.deepEqual(new Set(Object.keys(did.dialects)), new Set(DIALECTS));
  assert.deepEqual(Object.keys(did.endings), ["canceled", "completed", "failed"]);
  for (const [group, name] of [
    ["sends", "replayed"],
    ["sends", "answers"],
    ["streams", "resumed"],
    ["webhooks", "turned away"],
    ["calls", "answered late"],
    ["alarms", "ended with no traffic after a kill"],
  ]) {
    assert.ok(did[group][name] > 0, `${group}: ${name}`);
  }
});

test("a seed gives one plan", () => {
  assert.deepEqual(makePlan(SETTINGS), recorded.plan);
  assert.notDeepEqual(makePlan({ ...SETTINGS, seed: "other" }).jobs, recorded.plan.jobs);
});

const first = (records, type, accept = () => true) => records.find((each) => each.type === type && accept(each));
const remove = (records, record) => records.splice(records.indexOf(record), 1);
const completed = (records) => first(records, "stored", ({ task }) => task.status.state === "TASK_STATE_COMPLETED");
const longStream = ({ segments }) => segments[0]?.events.length > 1;

const FALSEHOODS = [
  ["lost", "a task that cannot be read", (records) => remove(records, completed(records))],
  ["lost", "a turn that is not stored", (records) => completed(records).task.history.shift()],
  ["stuck", "a task that still works", (records) => (completed(records).task.status.state = "TASK_STATE_WORKING")],
  ["stuck", "a task that only the audit finished", (records) => records.push({ type: "abandoned", job: 0 })],
  ["doubled", "a second task", (records) => records.push({ ...first(records, "accepted"), id: "other" })],
  ["doubled", "a second key", (records) => records.push({ ...first(records, "call"), key: "other" })],
  ["doubled", "a task that no caller knows", (records) => records.push({ type: "listed", id: "other" })],
  [
    "doubled",
    "a message stored twice",
    (records) => completed(records).task.history.push(completed(records).task.history[0]),
  ],
  [
    "needless call",
    "a second call in calm weather",
    (records) => records.push(...[1e9, 1e9 + 1].map((at) => ({ ...first(records, "call"), fails: false, at }))),
  ],
  [
    "wrong ending",
    "a cancel that was undone",
    (records) => records.push({ type: "cancelled", job: completed(records).job }),
  ],
  [
    "wrong ending",
    "output after the ending",
    (records) => (completed(records).task.artifacts = [{ parts: [{ text: "late" }] }]),
  ],
  ["refused", "an unearned error", (records) => records.push({ type: "refused", job: 0, status: 400, body: "" })],
  [
    "stale poll",
    "a poll behind an earlier event",
    (records) => {
      const event = first(records, "sighting", ({ via, seq }) => via === "event" && seq > 1);
      records.push({ ...event, via: "poll", seq: event.seq - 1, sent: event.at + 1, at: event.at + 2 });
    },
  ],
  [
    "false sighting",
    "a poll that shows what was never stored",
    (records) => (first(records, "sighting", ({ via }) => via === "poll").text = "undone"),
  ],
  [
    "broken stream",
    "an event sent twice",
    (records) => {
      const { events } = first(records, "stream", longStream).segments[0];
      events.push(events.at(-1));
    },
  ],
  [
    "missed webhook",
    "an ending that was not taken",
    (records) => records.filter(({ type, state }) => type === "delivery" && state).forEach((each) => delete each.taken),
  ],
  ["missed list", "an old entry", (records) => (first(records, "listed").state = "working")],
];

for (const [kind, what, falsify] of FALSEHOODS) {
  test(`${kind}: the check finds ${what}`, () => {
    const records = structuredClone(recorded.records);
    falsify(records);
    assert.ok(check({ ...recorded, records })[kind].length > check(recorded)[kind].length);
  });
}
