// Judges a recorded history. It is pure: it reads the plan and the records, and nothing else.

import { indexRecords } from "../history.mjs";
import { viewOf, viewsAlong } from "../view.mjs";
import { endingsOf, unerased, wrongUsage } from "./books.mjs";
import { FLEET_CHECKS } from "./fleet.mjs";
import { missedList, missedWebhook, strangers } from "./outbox.mjs";
import { capPassed, crowdOf, FOR_EACH_JOB, leakedSlot, outOfOrder, starved, unfairTurn } from "./queue.mjs";
import { brokenStream, falseSighting, stalePoll } from "./reads.mjs";
import { changedStep, repeatedOnce, repeatedStep, wrongWrites } from "./steps.mjs";
import { doubled, lost, needlessCall, refused, stuck, wrongEnding } from "./tasks.mjs";

/** Each takes one job's case, and yields a sentence for each violation. */
const CHECKS = {
  lost,
  stuck,
  doubled,
  "needless call": needlessCall,
  "wrong ending": wrongEnding,
  refused,
  "stale poll": stalePoll,
  "false sighting": falseSighting,
  "broken stream": brokenStream,
  "missed webhook": missedWebhook,
  "missed list": missedList,
};

/** The same, for a job that has a script. */
const STEP_CHECKS = {
  "repeated step": repeatedStep,
  "changed step": changedStep,
  "repeated once": repeatedOnce,
  "wrong writes": wrongWrites,
};

/** Each takes the whole crowd. */
const QUEUE_CHECKS = {
  "cap passed": capPassed,
  "leaked slot": leakedSlot,
  starved,
  "unfair turn": unfairTurn,
  "out of order": outOfOrder,
};

/** Gives, for each kind of violation, a sentence about each one found. */
export function check({ plan, records }) {
  const all = indexRecords(records);
  const listed = Map.groupBy(all("listed"), ({ id }) => id);
  const cases = plan.jobs.map((job) => caseOf(job, all, listed));
  const found = (rule, among = cases) =>
    among.flatMap((each) => {
      const { number, plot, kind, dialect } = each.job;
      return Array.from(rule(each), (text) => `job ${number} (${plot}, ${kind}, ${dialect}): ${text}`);
    });
  const violations = Object.fromEntries(Object.entries(CHECKS).map(([name, rule]) => [name, found(rule)]));
  violations.doubled.push(...strangers(all));
  const scripted = cases.filter(({ job }) => job.script);
  for (const [name, rule] of Object.entries(STEP_CHECKS)) violations[name] = found(rule, scripted);
  const crowdCases = plan.crowd.jobs.map((job) => ({ job, of: (type) => all(type, job.number) }));
  for (const [name, rule] of Object.entries(FOR_EACH_JOB)) violations[name].push(...found(rule, crowdCases));
  const crowd = crowdOf(plan, all);
  for (const [name, rule] of Object.entries(QUEUE_CHECKS)) violations[name] = [...rule(crowd)];
  for (const [name, rule] of Object.entries(FLEET_CHECKS)) violations[name] = [...rule(plan.fleet, all)];
  violations["wrong usage"] = [...wrongUsage(endingsOf(plan, all), all("books")[0])];
  violations.unerased = [...unerased(all)];
  return violations;
}

/** All that is known of one job. `log` maps a sequence number to the task as of that event. */
function caseOf(job, all, listed) {
  const of = (type) => all(type, job.number);
  const id = of("accepted")[0]?.id;
  const [{ task, events = [] } = {}] = of("stored");
  return {
    job,
    id,
    of,
    task,
    events,
    final: task && viewOf(task),
    log: new Map(viewsAlong(events).map((view, place) => [events[place].seq, view])),
    sightings: of("sighting").filter((sighting) => sighting.id === id),
    faults: all("fault"),
    listed: listed.get(id) ?? [],
  };
}
