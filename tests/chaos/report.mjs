// Counts what a run did and what it found.

import { indexRecords } from "./history.mjs";
import { PLATFORM_RETRIES } from "./plan.mjs";
import { hasEnded, viewOf } from "./view.mjs";

const EXAMPLES = 3;

function tally(items, name) {
  const groups = Object.entries(Object.groupBy(items, name)).sort(([one], [other]) => one.localeCompare(other));
  return Object.fromEntries(groups.map(([key, group]) => [key, group.length]));
}

/** What the run did, as groups of named counts. */
export function counts({ plan, records, serverErrors }) {
  const all = indexRecords(records);
  const jobs = plan.jobs.filter((job) => all("accepted", job.number).length > 0);
  const polls = all("sighting").filter(({ via }) => via === "poll");
  const segments = all("stream").flatMap((stream) => stream.segments);
  const cuts = jobs.filter((job) => job.cuts > 0).map((job) => all("call", job.number).length - 1);
  const endedAt = (job) => all("sighting", job.number).find(({ state }) => hasEnded(state))?.at;
  const outlived = (job) => (fault) => all("accepted", job.number)[0].at < fault.began && fault.at < endedAt(job);
  const kills = all("fault").filter(({ kind }) => kind === "kill");
  return {
    run: { seconds: Math.round(records.at(-1).at / 1000), tasks: jobs.length },
    faults: tally(all("fault"), ({ kind }) => kind),
    agents: tally(jobs, ({ kind }) => kind),
    dialects: tally(jobs, ({ dialect }) => dialect),
    plots: tally(jobs, ({ plot }) => plot),
    endings: tally(all("stored"), ({ task }) => viewOf(task).state),
    sends: {
      acknowledged: all("accepted").length,
      replayed: all("accepted").filter(({ replayed }) => replayed).length,
      answers: all("accepted").filter(({ turn }) => turn > 1).length,
    },
    cancels: { acknowledged: all("cancelled").length },
    retries: tally(all("retried"), ({ status }) => (status ? `after ${status}` : "after no reply")),
    polls: {
      ...tally(polls, ({ source }) => source),
      leased: polls.filter(({ source, state }) => source === "memory" && !hasEnded(state)).length,
    },
    streams: {
      standard: all("stream").length,
      resumed: segments.filter(({ after }) => after !== undefined).length,
      AgentOS: all("transcript").length,
    },
    webhooks: {
      tasks: jobs.filter(({ webhook }) => webhook).length,
      ...tally(all("delivery"), ({ taken }) => (taken ? "taken" : "turned away")),
    },
    calls: {
      made: all("call").length,
      failed: all("call").filter(({ fails }) => fails).length,
      "answered late": all("late").length,
    },
    alarms: {
      "ended with no traffic after a kill": jobs.filter((job) => job.quiet && kills.some(outlived(job))).length,
      [`cut off over ${PLATFORM_RETRIES} times`]: cuts.filter((count) => count > PLATFORM_RETRIES).length,
    },
    logs: { server_error: serverErrors.length },
  };
}

export function report(recorded, violations) {
  const spell = (group) => Object.entries(group).map(([name, count]) => `${name} ${count}`);
  const did = Object.entries(counts(recorded)).map(([name, group]) => `  ${name.padEnd(16)}${spell(group).join(", ")}`);
  const found = Object.entries(violations).flatMap(([name, each]) => [
    `  ${name.padEnd(16)}${each.length}`,
    ...each.slice(0, EXAMPLES).map((text) => `      ${text}`),
  ]);
  const total = Object.values(violations).flat().length;
  const verdict = `${total === 0 ? "Passed" : `Failed, with ${total} violations`} (seed ${recorded.plan.seed}).`;
  return ["Counts", ...did, "Violations", ...found, verdict].join("\n");
}
