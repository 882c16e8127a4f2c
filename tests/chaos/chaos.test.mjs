// A short chaos run, and then proof that each check objects when that run's history is falsified.

import assert from "node:assert/strict";
import { test } from "node:test";
import { answerOf } from "../harness/index.mjs";
import { check } from "./checks/index.mjs";
import { DIALECTS, JAVASCRIPT, KINDS, makePlan } from "./plan.mjs";
import { counts, report } from "./report.mjs";
import { stepsOf } from "./script.mjs";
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
  assert.deepEqual(new Set(Object.keys(did.agents)), new Set([...KINDS, JAVASCRIPT]));
  assert.deepEqual(new Set(Object.keys(did.dialects)), new Set(DIALECTS));
  assert.deepEqual(Object.keys(did.endings), ["canceled", "completed", "failed"]);
  for (const [group, name] of [
    ["sends", "replayed"],
    ["sends", "answers"],
    ["streams", "resumed"],
    ["webhooks", "turned away"],
    ["calls", "answered late"],
    ["alarms", "ended with no traffic after a kill"],
    ["steps", "side by side"],
    ["steps", "once"],
    ["steps", "run again"],
    ["steps", "interrupted"],
    ["crowd", "gone"],
    ["crowd", "retried"],
    ["crowd", "restarted after silence"],
    ["crowd", "behind an earlier message"],
    ["queue", "granted while another owner waited"],
    ["queue", "cap changes"],
    ["queue", "faults with a line"],
    ["runners", "given again"],
    ["runners", "lost replies"],
    ["operator", "cut by a kill"],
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

const probes = recorded.plan.crowd.jobs.filter(({ plot }) => plot === "probe").map(({ number }) => number);
const ofProbes = (records, type) => records.filter((record) => record.type === type && probes.includes(record.job));
const lastLook = (records) => records.findLast(({ type }) => type === "look");
/** Later than anything in the run. */
const AFTER = 1e9;

/** Adds a turn of a probe's job, which its agent had for half a millisecond unless `to` says otherwise. */
function addTurn(records, { job = probes[0], owner = "one", sent = AFTER, from, to = from + 0.5 }) {
  const turn = { job, id: `task ${records.length}`, turn: 1, owner };
  records.push(
    { type: "joined", ...turn, sent, at: sent + 0.1 },
    { type: "taken", ...turn, at: from },
    { type: "freed", ...turn, at: to },
  );
}

/** Adds a time in which the owner "one" has a turn waiting, and each of these owners gets a slot. */
function addWait(records, owners) {
  const look = { ...lastLook(records), seats: [{ ticket: "ticket", owner: "one", id: "waiter", standing: "waiting" }] };
  records.push({ ...look, at: AFTER - 1 }, { ...look, at: AFTER + 100 });
  owners.forEach((owner, place) => addTurn(records, { owner, from: AFTER + 1 + place }));
}

const scriptOf = ({ job }) => recorded.plan.jobs[job].script;
const isOnce = (run) => stepsOf(scriptOf(run)).find(({ id }) => id === run.step).once;
const completedSteps = (records) =>
  first(records, "stored", (each) => scriptOf(each) && each.task.status.state === "TASK_STATE_COMPLETED");

function rewrite(records, change) {
  const { task } = completedSteps(records);
  task.artifacts = [{ parts: [{ text: change(answerOf(task)) }] }];
}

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
  [
    "missed list",
    "an old entry",
    (records) => (first(records, "listed", ({ id }) => id === completed(records).id).state = "working"),
  ],
  [
    "repeated step",
    "a finished step that runs again after a fault",
    (records) =>
      records.push(
        { type: "fault", began: AFTER - 2, at: AFTER - 1 },
        { ...first(records, "step", ({ job }) => job === completedSteps(records).job), at: AFTER },
      ),
  ],
  [
    "repeated step",
    "a last step that runs again in calm weather",
    (records) =>
      records.push(...[AFTER, AFTER + 1].map((at) => ({ ...records.findLast(({ type }) => type === "step"), at }))),
  ],
  ["changed step", "a second key", (records) => records.push({ ...first(records, "step"), key: "other" })],
  [
    "changed step",
    "two steps with one key",
    (records) => records.filter(({ type }) => type === "step").forEach((run) => (run.key = "same")),
  ],
  [
    "changed step",
    "a result that no run gave",
    (records) => (first(records, "step", ({ step }) => step === 1).results[0] = -1),
  ],
  ["repeated once", "a second start", (records) => records.push(first(records, "step", isOnce))],
  [
    "wrong ending",
    "an interruption of a step that had finished",
    (records) => {
      const message = {
        parts: [{ text: 'The step "send" may run only once.' }],
        metadata: { code: "STEP_INTERRUPTED" },
      };
      const stored = completedSteps(records);
      stored.task.status = { state: "TASK_STATE_FAILED", message };
      // Nothing but its steps is left to contradict that ending.
      stored.events = [];
      for (const each of records) if (each.type === "sighting" && each.job === stored.job) each.state = "failed";
    },
  ],
  ["wrong writes", "a write that is doubled", (records) => rewrite(records, (text) => `${text}so `)],
  ["wrong writes", "a write that is lost", (records) => rewrite(records, (text) => text.replace("so ", ""))],
  [
    "wrong writes",
    "writes out of order",
    (records) => rewrite(records, (text) => text.replace("first so ", "so first ")),
  ],
  [
    "cap passed",
    "one turn too many",
    (records) => (ofProbes(records, "taken").at(-1).at = ofProbes(records, "freed")[0].at - 0.001),
  ],
  [
    "cap passed",
    "a lowered cap that was ignored",
    (records) => {
      records.push({ type: "look", cap: 1, seats: [], at: AFTER + 1 });
      for (const job of probes.slice(0, 2)) addTurn(records, { job, from: AFTER + 2 });
    },
  ],
  [
    "leaked slot",
    "a cap that cannot be filled",
    (records) =>
      ofProbes(records, "taken")
        .slice(-2)
        .forEach((record) => remove(records, record)),
  ],
  ["leaked slot", "a seat that is left", (records) => first(records, "leftovers").rows.push({ table: "seats" })],
  ["starved", "a turn that never ran", (records) => records.push({ ...ofProbes(records, "joined")[0], turn: 2 })],
  ["unfair turn", "an owner who is passed twice", (records) => addWait(records, ["other", "other"])],
  ["unfair turn", "a younger turn that goes first", (records) => addWait(records, ["one"])],
  [
    "out of order",
    "two turns of a conversation at once",
    (records) => [1, 2].forEach((place) => addTurn(records, { from: AFTER + place, to: AFTER + 3 })),
  ],
  [
    "out of order",
    "a later message that runs first",
    (records) => [1, 2].forEach((place) => addTurn(records, { sent: AFTER + place, from: AFTER + 10 - place })),
  ],
  ["stuck", "a task of the crowd that never ends", (records) => records.push({ type: "abandoned", job: probes[0] })],
  ["doubled", "a retry that makes two tasks", (records) => records.push({ ...first(records, "revived"), id: "other" })],
  [
    "doubled",
    "a retry that makes none",
    (records) => records.push({ type: "revived", job: probes[0], id: "old", from: "old" }),
  ],
  ["doubled", "a turn that no caller sent", (records) => records.push({ ...first(records, "taken"), id: "other" })],
  ["wrong ending", "a task of the crowd that failed", (records) => (ofProbes(records, "outcome")[0].state = "failed")],
  [
    "wrong ending",
    "a deleted task that is still there",
    (records) => (first(records, "outcome", ({ state }) => state === "gone").state = "completed"),
  ],
  [
    "refused",
    "an error for the crowd",
    (records) => records.push({ type: "refused", job: probes[0], status: 429, body: "" }),
  ],
  ["lost job", "a job that never ends", (records) => remove(records, first(records, "done"))],
  ["lost job", "a runner's write that is doubled", (records) => (first(records, "done").text += "0 ")],
  [
    "stale runner",
    "a callback after another's take",
    (records) =>
      records.push(...["old", "new"].map((token) => ({ type: "given", id: "task", token, at: AFTER })), {
        type: "callback",
        token: "old",
        sent: AFTER + 1,
        isStored: true,
      }),
  ],
  [
    "unfair take",
    "an owner whose jobs go first",
    (records) => {
      const runs = records.filter(({ type, job }) => type === "ran" && job === recorded.plan.fleet.jobs.at(-2).number);
      for (const run of runs) remove(records, run);
    },
  ],
  ["idle runner", "a runner with no job", (records) => first(records, "busy").runners--],
  ["wrong usage", "a task that is billed twice", (records) => first(records, "books").usage[0].completed++],
  ["wrong usage", "a line that is missing", (records) => first(records, "books").usage.pop()],
  ["wrong usage", "a failure that is not listed", (records) => first(records, "books").failures.pop()],
  ["unerased", "a task that is left", (records) => first(records, "remains").left.push("task")],
  ["unerased", "a key that works", (records) => (first(records, "remains").keyStatus = 200)],
  ["unerased", "an owner who is listed", (records) => first(records, "books").owners.push(first(records, "leaver"))],
];

for (const [kind, what, falsify] of FALSEHOODS) {
  test(`${kind}: the check finds ${what}`, () => {
    const records = structuredClone(recorded.records);
    falsify(records);
    assert.ok(check({ ...recorded, records })[kind].length > check(recorded)[kind].length);
  });
}
