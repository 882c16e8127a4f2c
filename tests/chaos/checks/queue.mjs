// The queue: the cap is never passed, no slot leaks, no task starves, owners take turns and conversations keep order.
//
// What ran, and when, is the agent's own record. But a fault can delay a granted turn's call by many
// seconds, so the looks at the queue say between which two moments it was granted.

import { refused } from "./tasks.mjs";

const seconds = (at) => `${(at / 1000).toFixed(3)} s`;
const named = ({ job, turn }) => `job ${job.number} (${job.plot}) turn ${turn}`;
const turnKey = ({ id, turn }) => `${id} ${turn}`;
const covers = (moment) => (hold) => hold.from <= moment && moment < hold.to;
const holdsIn = ({ seats }, { id }) => seats.some((seat) => seat.id === id && seat.standing === "holding");

/** All that is known of the crowd. A hold lasts from a turn's first call until the agent last lets it go. */
export function crowdOf(plan, all) {
  const jobs = new Map(plan.crowd.jobs.map((job) => [job.number, job]));
  const joined = new Map(all("joined").map((record) => [turnKey(record), { ...record, job: jobs.get(record.job) }]));
  const freed = new Map(all("freed").map((record) => [turnKey(record), record.at]));
  const holds = Array.from(Map.groupBy(all("taken"), turnKey), ([key, calls]) => {
    const [{ job, id, turn, owner, at: from }] = calls;
    const to = freed.get(key) >= calls.at(-1).at ? freed.get(key) : Infinity;
    return { job: jobs.get(job), id, turn, owner, from, to, joined: joined.get(key) };
  });
  const capped = holds.filter(({ job }) => job.agent === "capped");
  return { all, joined: [...joined.values()], holds, capped, looks: all("look") };
}

export const heldAt = (holds, moment) => holds.filter(covers(moment)).length;

/** A lowered cap takes no slot back, so a turn is judged by the largest cap since it can have been granted. */
export function* capPassed({ capped, looks }) {
  for (const hold of capped) {
    const before = looks.filter(({ at }) => at < hold.from);
    const since = before.slice(before.findLastIndex((look) => !holdsIn(look, hold)));
    const [held, cap] = [heldAt(capped, hold.from), Math.max(...since.map((look) => look.cap))];
    if (held > cap) yield `${named(hold)} made ${held} at once under a cap of ${cap}, at ${seconds(hold.from)}`;
  }
}

export function* leakedSlot({ all, capped, looks }) {
  const probes = capped.filter(({ job }) => job.plot === "probe");
  const [most, { cap }] = [Math.max(0, ...probes.map(({ from }) => heldAt(probes, from))), looks.at(-1)];
  if (most < cap) yield `at the end, the agent got ${most} turns at once under a cap of ${cap}`;
  for (const row of all("leftovers").flatMap(({ rows }) => rows)) yield `a row is left: ${JSON.stringify(row)}`;
}

export function* starved({ all, joined, holds }) {
  const started = new Set(holds.map(turnKey));
  for (const turn of joined.filter((each) => !started.has(turnKey(each)))) {
    const isRetry = all("revived", turn.job.number).some(({ id }) => id === turn.id);
    if (isRetry || turn.job.plot !== "cancelled") yield `${named(turn)} never reached its agent`;
  }
}

/**
 * Each time between two looks that one owner waited throughout, with the turns that were granted in it.
 * `served` is the most that this owner can have had: the older seats of theirs that no longer wait.
 */
export function* waits({ capped, looks }) {
  for (const [place, first] of looks.entries()) {
    const later = capped.filter((hold) => hold.from > first.at && !holdsIn(first, hold));
    const inLine = first.seats.filter(({ standing }) => standing !== "holding");
    for (const [owner, seats] of Map.groupBy(inLine, (seat) => seat.owner)) {
      for (const last of looks.slice(place + 1)) {
        const standings = new Map(last.seats.map(({ ticket, standing }) => [ticket, standing]));
        const oldest = seats.findIndex(
          (seat) => seat.standing === "waiting" && standings.get(seat.ticket) === "waiting",
        );
        if (oldest < 0) break;
        const served = seats.slice(0, oldest).filter(({ ticket }) => standings.get(ticket) !== "reserved").length;
        yield { owner, first, last, served, granted: later.filter(({ from }) => from < last.at) };
      }
    }
  }
}

/** Nobody is passed twice by one other owner, nor at all by a younger turn of their own. */
export function unfairTurn(crowd) {
  // By the turn that went too soon, since many waits can show the same one.
  const found = new Map();
  for (const { owner, first, last, served, granted } of waits(crowd)) {
    const span = `from ${seconds(first.at)} to ${seconds(last.at)}`;
    for (const [other, holds] of Map.groupBy(granted, (hold) => hold.owner)) {
      const early = other === owner ? holds.find(({ joined }) => joined?.sent > first.at) : holds[served + 1];
      if (!early || found.has(early)) continue;
      const what =
        other === owner ? "passed an older turn of its owner" : `made ${served + 2} slots to another owner's ${served}`;
      found.set(early, `${named(early)} ${what}, who waited ${span}`);
    }
  }
  return found.values();
}

export function* outOfOrder({ holds }) {
  for (const turns of Map.groupBy(holds, ({ job }) => job.conversation).values()) {
    const inOrder = turns.toSorted((one, other) => one.from - other.from);
    for (const [place, hold] of inOrder.entries()) {
      for (const earlier of inOrder.slice(0, place)) {
        if (earlier.to > hold.from) yield `${named(hold)} ran beside ${named(earlier)}, at ${seconds(hold.from)}`;
        else if (hold.joined?.at < earlier.joined?.sent) yield `${named(hold)} ran after ${named(earlier)}, sent later`;
      }
    }
  }
}

/** What the other jobs are held to, as far as it applies to the crowd's. Each takes one job's records. */
export const FOR_EACH_JOB = {
  *stuck({ of }) {
    if (of("abandoned").length > 0) yield "its caller was left waiting";
  },
  *doubled({ of }) {
    const made = new Set(of("revived").map(({ id }) => id));
    if (made.size > 1) yield `one task was retried as ${made.size}`;
    if (of("revived").some(({ id, from }) => id === from)) yield "a retry gave the old task";
    const known = new Set(of("joined").map(({ id }) => id));
    if (of("taken").some(({ id }) => !known.has(id))) yield "its agent got a task that no caller was told of";
  },
  *"wrong ending"({ job, of }) {
    // A cancel may come too late for a job that does not wait for it.
    const endings = { failing: ["failed"], stopped: ["canceled"], cancelled: ["canceled", "completed"] };
    for (const { id, state } of of("outcome")) {
      const is = (type) => of(type).some((record) => record.id === id);
      const allowed = is("deleted") ? ["gone"] : (!is("revived") && endings[job.plot]) || ["completed"];
      if (!allowed.includes(state)) yield `task ${id} is ${state}, not ${allowed.join(" or ")}`;
    }
  },
  refused,
};
