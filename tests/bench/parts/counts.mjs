// What Cloudflare bills for, counted on an instrumented Worker and so apart from any measure of speed.

import { echo, growth, settled } from "../../costs/workloads.mjs";
import { repeat } from "../../harness/index.mjs";
import { runningTasks } from "../cases.mjs";
import { figure, printTable, progress } from "../report.mjs";
import { startEdge } from "../servers.mjs";
import { CONNECTIONS, wrk } from "../wrk.mjs";

const WARM_UP_TASKS = 50;
const TASKS = 200;
const COUNTS = {
  rowsWritten: "Rows written, with the index and alarms",
  rowsRead: "Rows read",
  taskCalls: "Requests to the task's object",
  indexCalls: "Requests to the index",
  alarms: "Alarms run",
  taskAwakeMs: "Task object awake, ms",
  indexAwakeMs: "Index awake, ms",
};

export async function counts({ build, seconds }) {
  progress("Counting what a send costs");
  const [alone, crowded] = [await sendCost(build, 1), await sendCost(build, CONNECTIONS)];
  printTable(
    "Cost of one blocking echo send",
    `Means of ${TASKS} tasks. An object counts as awake while it has a request or an alarm in hand.`,
    ["For each task", "One at a time", `${CONNECTIONS} at a time`],
    Object.entries(COUNTS).map(([name, title]) => [
      title,
      figure(alone[name] / TASKS, 2),
      figure(crowded[name] / TASKS, 2),
    ]),
  );

  progress("Counting a hot task's object calls");
  const server = await startEdge({ build, metered: true });
  const load = await runningTasks(server, 1);
  await wrk(server, load, 1);
  const before = await server.stats();
  const polls = await wrk(server, load, seconds);
  const { taskCalls } = growth(before, await server.stats());
  await server.stop();
  printTable(
    "One hot running task",
    `\`wrk -t1 -c${CONNECTIONS}\` for ${seconds} s, on one edge isolate.`,
    ["Requests", "A second"],
    [
      ["Polls", figure(polls.rate)],
      ["Calls to its object", figure(taskCalls / polls.seconds, 1)],
    ],
  );
}

async function sendCost(build, width) {
  const server = await startEdge({ build, metered: true });
  const send = () => echo(server.api);
  await repeat(WARM_UP_TASKS, send, width);
  await settled(server, server.api, WARM_UP_TASKS);
  const before = await server.stats();
  await repeat(TASKS, send, width);
  const cost = growth(before, await settled(server, server.api, WARM_UP_TASKS + TASKS));
  await server.stop();
  return cost;
}
