// Counts what a run did and what it found.

import { crowdOf, heldAt, waits } from "./checks/queue.mjs";
import { indexRecords } from "./history.mjs";
import { PLATFORM_RETRIES } from "./plan.mjs";
import { stepsOf } from "./script.mjs";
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
      "past lost text": all("stream").filter(hasSkippedIds).length,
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
    steps: stepCounts(
      jobs.filter(({ script }) => script),
      all,
    ),
    ...crowdCounts(crowdOf(plan, all)),
    runners: {
      jobs: all("done").length,
      "given again": all("given").length - new Set(all("given").map(({ id }) => id)).size,
      "lost replies": all("callback").filter(({ isLost }) => isLost).length,
      ...tally(all("harm"), ({ kind }) => kind),
    },
    operator: {
      "endings billed": all("books")[0].usage.reduce(
        (sum, line) => sum + line.completed + line.failed + line.cancelled,
        0,
      ),
      erasures: all("leaver").length,
      "cut by a kill": all("cut").filter(({ doomed }) => doomed > 0).length,
    },
    logs: { server_error: serverErrors.length },
  };
}

function stepCounts(jobs, all) {
  const steps = jobs.flatMap(({ number, script }) =>
    stepsOf(script).map((step) => ({
      ...step,
      runs: all("step", number).filter((run) => run.step === step.id).length,
    })),
  );
  const started = steps.filter(({ runs }) => runs > 0);
  const stored = jobs.flatMap(({ number, script }) => all("stored", number).map(({ task }) => ({ script, task })));
  const completed = stored.filter(({ task }) => viewOf(task).state === "completed");
  const passed = (wait) => completed.filter(({ script }) => script.some((stage) => wait in stage)).length;
  return {
    started: started.length,
    "side by side": started.filter(({ branch }) => branch > 0).length,
    once: started.filter(({ once }) => once).length,
    "run again": started.filter(({ runs }) => runs > 1).length,
    interrupted: stored.filter(({ task }) => task.status.message?.metadata?.code === "STEP_INTERRUPTED").length,
    questions: passed("ask"),
    sleeps: passed("sleep"),
  };
}

function crowdCounts(crowd) {
  const { all, joined, holds, capped, looks } = crowd;
  const distinct = (items) => new Set(items).size;
  const lookAfter = (fault) => looks.find(({ at }) => at > fault.began);
  const metLine = (fault) => lookAfter(fault).seats.some(({ standing }) => standing === "waiting");
  const isBehind = ({ job, joined }) =>
    holds.some(
      (other) => other.job.conversation === job.conversation && other.joined?.at < joined?.sent && joined.at < other.to,
    );
  const dying = new Set(holds.filter(({ job }) => job.plot === "dies").map(({ id }) => id));
  const passing = waits(crowd).flatMap(({ owner, granted }) => granted.filter((hold) => hold.owner !== owner));
  return {
    crowd: {
      tasks: distinct(joined.map(({ id }) => id)),
      ...tally(all("outcome"), ({ state }) => state),
      retried: distinct(all("revived").map(({ id }) => id)),
      "restarted after silence": all("taken").filter(({ id, attempt }) => dying.has(id) && attempt > 1).length,
      "behind an earlier message": holds.filter(isBehind).length,
    },
    queue: {
      turns: capped.length,
      "most at once": Math.max(0, ...capped.map(({ from }) => heldAt(capped, from))),
      "longest line": Math.max(
        ...looks.map(({ seats }) => seats.filter(({ standing }) => standing !== "holding").length),
      ),
      "granted while another owner waited": distinct(passing),
      "cap changes": looks.filter(({ cap }, place) => place > 0 && cap !== looks[place - 1].cap).length,
      "faults with a line": all("fault").filter(metLine).length,
    },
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

function hasSkippedIds({ segments }) {
  const seqs = segments.flatMap(({ events }) => events.map(({ seq }) => seq));
  return seqs.some((seq, place) => seq > seqs[place - 1] + 1);
}
