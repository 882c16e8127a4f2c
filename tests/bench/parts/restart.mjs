// How many running tasks survive `kill -9`, when no one asks after them.

import { setTimeout as sleep } from "node:timers/promises";
import { getTask, startSleeper } from "../../costs/workloads.mjs";
import { repeat } from "../../harness/index.mjs";
import { printTable, progress } from "../report.mjs";
import { startEdge, startJavaScriptSdk, startPythonSdk } from "../servers.mjs";

const TASKS = 20;
const TASK_SECONDS = 8;
/** The pause is the measurement: a poll in this time could be what revives a task. */
const QUIET_SECONDS = 15;

export async function restart({ build }) {
  const starters = {
    "a2a-edge": () => startEdge({ build }),
    "JavaScript SDK, Node, SQLite": () => startJavaScriptSdk(),
    "Python SDK, SQLite": startPythonSdk,
  };
  const crashed = [];
  for (const [title, start] of Object.entries(starters)) {
    progress(`Killing and restarting: ${title}`);
    const server = await start();
    const ids = await repeat(TASKS, () => startSleeper(server.api, TASK_SECONDS));
    const running = await countIn("TASK_STATE_WORKING", server, ids);
    await server.stop();
    await server.start();
    crashed.push({ title, server, ids, running });
  }
  await sleep(QUIET_SECONDS * 1000);
  const rows = [];
  for (const { title, server, ids, running } of crashed) {
    const asked = Date.now();
    rows.push([title, running, await countIn("TASK_STATE_COMPLETED", server, ids, asked)]);
    await server.stop();
  }
  printTable(
    "Running tasks across a crash",
    `${TASKS} tasks of \`/sleep ${TASK_SECONDS}\`, \`kill -9\`, a restart, and at least ${QUIET_SECONDS} s with no traffic.`,
    ["Server", "Running at the kill", "Completed"],
    rows,
  );
}

async function countIn(state, { api }, ids, reachedBy = Infinity) {
  const tasks = await Promise.all(ids.map((id) => getTask(api, id)));
  return tasks.filter(({ status }) => status.state === state && Date.parse(status.timestamp) < reachedBy).length;
}
