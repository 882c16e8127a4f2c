// The operator's figures are the history's, and an erasure is complete. That it touches no one else
// is shown by the checks of everyone else's tasks.

import { agentOf } from "../plan.mjs";
import { viewOf } from "../view.mjs";

const COLUMNS = { completed: "completed", failed: "failed", rejected: "failed", canceled: "cancelled" };

/** `tasks` has `{id, org, agent, column}` for each task, deleted or not. `leavers` are their records. */
export function endingsOf(plan, all) {
  const tasks = new Map();
  const add = (job, id, state) => tasks.set(id, { id, org: job.owner, agent: agentOf(job), column: COLUMNS[state] });
  for (const job of plan.jobs) {
    for (const { id, task } of all("stored", job.number)) add(job, id, viewOf(task).state);
  }
  for (const job of plan.crowd.jobs) {
    const records = [...all("outcome", job.number), ...all("deleted", job.number)];
    for (const { id, state } of records) add(job, id, state);
  }
  for (const job of plan.fleet.jobs) {
    for (const { id, state } of all("done", job.number)) add(job, id, state);
  }
  return { tasks: [...tasks.values()], leavers: all("leaver") };
}

export function* wrongUsage({ tasks, leavers }, { usage, failures }) {
  const isLeaver = (org) => leavers.some((leaver) => leaver.org === org);
  // Which of a leaver's tasks ended before the erasure cancelled them is not recorded.
  const name = (org, agent, column) => (isLeaver(org) ? `${org} endings` : `${org} ${agent} ${column}`);
  const counts = new Map();
  const count = (key, side, number) => {
    if (!counts.has(key)) counts.set(key, { recorded: 0, billed: 0 });
    counts.get(key)[side] += number;
  };
  for (const { org, agent, column } of tasks) count(name(org, agent, column), "recorded", 1);
  for (const leaver of leavers) count(name(leaver.org), "recorded", leaver.tasks);
  for (const line of usage) {
    for (const column of new Set(Object.values(COLUMNS)))
      count(name(line.org, line.agent, column), "billed", line[column]);
  }
  for (const [key, { recorded, billed }] of counts) {
    if (recorded !== billed) yield `${key}: ${recorded} in the history, ${billed} in the usage`;
  }
  const listed = Map.groupBy(failures, ({ task_id }) => task_id);
  for (const { id, column } of tasks) {
    const times = listed.get(id)?.length ?? 0;
    if (times !== (column === "failed" ? 1 : 0)) yield `task ${id} is ${column}, and among the failures ${times} times`;
  }
}

export function* unerased(all) {
  const [{ owners, failures }] = all("books");
  for (const { org, left, keyStatus } of all("remains")) {
    if (left.length > 0) yield `${org} still has the tasks ${left.join(", ")}`;
    if (keyStatus !== 401) yield `${org}'s key got ${keyStatus}`;
    if ([...owners, ...failures].some((each) => each.org === org)) yield `${org} is still listed`;
  }
}
