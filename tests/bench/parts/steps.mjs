// What a step costs: in time, beside Restate's `ctx.run`, as a task grows long, and in rows.

import assert from "node:assert/strict";
import { growth } from "../../costs/workloads.mjs";
import { answerOf, listen, repeat, userMessage } from "../../harness/index.mjs";
import { isIsolated } from "../isolation.mjs";
import { stillStats } from "../meter.mjs";
import { figure, interleaved, printTable, progress } from "../report.mjs";
import { invokeSteps, startRestate } from "../restate.mjs";
import { startEdge, withEntry } from "../servers.mjs";

const STEPS = 100;
const LONG = [1000, 10_000];
const WARM_UP_TASKS = 6;
const TASKS_IN_A_ROUND = 5;
const STILL_MS = 1000;

export async function steps({ build, rounds }) {
  const bundled = withEntry(build, "steps-agent.mjs");
  const endpoint = await listen((_request, response) => response.end("1"));
  const jobs = {
    "No steps": { count: 0 },
    [`${STEPS} steps that do nothing`]: { count: STEPS },
    [`${STEPS} steps that each make a request`]: { count: STEPS, url: endpoint.url },
  };
  const server = await startEdge({ build: bundled });
  await printBesideRestate(server, jobs, rounds);
  await printLongTasks(server, rounds);
  await server.stop();
  await printRows(bundled, jobs);
  await endpoint.close();
}

/** A blocking send. Gives the sum of the steps' results. */
async function sendSteps({ api }, job) {
  const reply = await api.a2a("steps").request("SendMessage", { message: userMessage(JSON.stringify(job)) });
  assert.equal(reply.json?.result?.task.status.state, "TASK_STATE_COMPLETED", reply.text);
  return Number(answerOf(reply.json.result.task));
}

async function timeOf(run, server, job) {
  const began = performance.now();
  assert.equal(await run(server, job), job.count);
  return performance.now() - began;
}

async function printBesideRestate(server, jobs, rounds) {
  const restate = isIsolated() && (await startRestate());
  const tasks = rounds * TASKS_IN_A_ROUND;
  const rows = [];
  for (const [title, job] of Object.entries(jobs)) {
    progress(`Steps: ${title.toLowerCase()}`);
    const measures = [() => timeOf(sendSteps, server, job)];
    if (restate) measures.push(() => timeOf(invokeSteps, restate, job));
    await interleaved(measures, WARM_UP_TASKS);
    const [ours, theirs] = await interleaved(measures, tasks);
    rows.push([title, figure(ours, 1), figure(theirs, 1), figure(ours / theirs, 2)]);
  }
  if (restate) await restate.stop();
  printTable(
    "One task with steps",
    `From a blocking send to its reply; medians of ${tasks} tasks, taken in turns. The requests go to a server on loopback.`,
    ["Task", "a2a-edge, ms", "Restate, ms", "Of Restate's time"],
    rows,
  );
}

async function printLongTasks(server, rounds) {
  progress("Steps: long tasks");
  const measures = LONG.map((count) => () => timeOf(sendSteps, server, { count }));
  await interleaved(measures, 1);
  const times = await interleaved(measures, rounds);
  printTable(
    "Long tasks",
    `Steps that do nothing; medians of ${rounds} tasks, taken in turns.`,
    ["Steps", "The task, ms", "Each step, µs"],
    LONG.map((count, place) => [figure(count), figure(times[place]), figure((1000 * times[place]) / count)]),
  );
}

async function printRows(build, jobs) {
  progress("Steps: counting rows");
  const server = await startEdge({ build, metered: true, unbound: "DIRECTORY" });
  // An owner's first task also makes the index's tables.
  await sendSteps(server, { count: 0 });
  let before = await stillStats(server, STILL_MS);
  async function rowsOf(job) {
    await sendSteps(server, job);
    const after = await stillStats(server, STILL_MS);
    const { rowsWritten } = growth(before, after);
    before = after;
    return rowsWritten;
  }
  const rows = [];
  for (const [title, job] of Object.entries(jobs).filter(([, { count }]) => count > 0)) {
    const [some, twice] = await repeat(2, (time) => rowsOf({ ...job, count: (time + 1) * job.count }), 1);
    rows.push([title, figure(some), figure((twice - some) / job.count, 2)]);
  }
  await server.stop();
  printTable(
    "Rows written by steps",
    `With the index and alarms. A step's share is what ${STEPS} more of them add.`,
    ["Task", "In all", "For each step"],
    rows,
  );
}
