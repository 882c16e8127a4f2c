// How soon a runner starts a job and how many it does, beside Temporal, and what a large fleet costs.

import assert from "node:assert/strict";
import { join } from "node:path";
import { growth } from "../../costs/workloads.mjs";
import { Client, repeat, restSend, root, textOf, until, WAIT } from "../../harness/index.mjs";
import { isIsolated } from "../isolation.mjs";
import { watchMemory } from "../memory.mjs";
import { stillStats } from "../meter.mjs";
import { Program, scratchFolder } from "../program.mjs";
import { figure, interleaved, median, printTable, progress, timed } from "../report.mjs";
import { startEdge } from "../servers.mjs";
import { benchPython, startTemporal } from "../temporal.mjs";

const ALONE = { jobs: 40, senders: 1 };
const NO_OP = { jobs: 300, senders: 32 };
const SLOTS = 32;
const BUSY = { runners: 4, seconds: 0.1, jobs: 200 };
const TAKES = 200;
const SERVE = "agents:job:serve";
const agents = { job: { kind: "runner" }, other: { kind: "runner" } };

const now = () => (performance.timeOrigin + performance.now()) / 1000;
const program = (name) => join(import.meta.dirname, "../servers", name);
const COMMANDS = {
  Python: () => [benchPython(), "-B", program("runner.py")],
  Node: () => [process.execPath, program("runner.mjs")],
};

async function startRunner(server, library, slots) {
  const [command, ...args] = COMMANDS[library]();
  args.push(JSON.stringify({ url: server.url, key: (await server.client("fleet", SERVE)).token, agent: "job", slots }));
  const env = { PYTHONPATH: join(root, "package/python") };
  return new Program({ command, args, env, dir: scratchFolder(), probe: async () => true }).start();
}

/** When the job began and ended. */
function timesOf(task) {
  assert.equal(task.status, "completed", JSON.stringify(task));
  return JSON.parse(textOf(task.result_message));
}

async function startOurs(build, library) {
  const server = await startEdge({ build, agents: { job: agents.job } });
  const runner = await startRunner(server, library, SLOTS);
  async function delayOfOne() {
    const sent = now();
    return timesOf((await server.api.post("/a2a/tasks", restSend("0"), WAIT)).json)[0] - sent;
  }
  async function send(jobs, senders) {
    const began = now();
    return { delays: await repeat(jobs, delayOfOne, senders), seconds: now() - began };
  }
  return { send, stop: () => Promise.all([runner.stop(), server.stop()]) };
}

/** From when all have begun until the queue is empty. */
async function busyShare(build, library) {
  const server = await startEdge({ build, agents: { job: agents.job } });
  const ids = await repeat(BUSY.jobs, () => server.api.submit(String(BUSY.seconds)));
  const listed = async () => (await server.api.rpc("job", "ListTasks", { pageSize: 1 })).json.result.totalSize;
  await until(async () => (await listed()) === BUSY.jobs, { interval: 500 });
  const runners = await repeat(BUSY.runners, () => startRunner(server, library, 1));
  await server.api.get(`/a2a/tasks/${ids.at(-1)}`, WAIT);
  const jobs = await repeat(ids.length, async (place) => timesOf(await server.api.finished(ids[place])));
  await Promise.all([server, ...runners].map((each) => each.stop()));
  const starts = jobs.map(([began]) => began).sort((one, other) => one - other);
  const [from, to] = [starts[BUSY.jobs / 10], starts.at(-1)];
  const worked = jobs.map(([began, ended]) => Math.max(0, Math.min(ended, to) - Math.max(began, from)));
  return worked.reduce((sum, seconds) => sum + seconds) / (BUSY.runners * (to - from));
}

export async function runners({ build, rounds }) {
  const libraries = Object.keys(COMMANDS);
  const peers = await repeat(libraries.length, (place) => startOurs(build, libraries[place]), 1);
  if (isIsolated()) peers.push(await startTemporal());
  progress("Runners: delays and rates");
  for (const peer of peers) await peer.send(NO_OP.senders, NO_OP.senders);
  const delayOf = (peer) => async () => 1000 * median((await peer.send(ALONE.jobs, ALONE.senders)).delays);
  const rateOf = (peer) => async () => NO_OP.jobs / (await peer.send(NO_OP.jobs, NO_OP.senders)).seconds;
  const delays = await interleaved(peers.map(delayOf), rounds);
  const rates = await interleaved(peers.map(rateOf), rounds);
  await Promise.all(peers.map((peer) => peer.stop()));
  progress("Runners: how busy");
  const shares = await interleaved(
    libraries.map((library) => () => busyShare(build, library)),
    rounds,
  );
  const theirs = libraries.length;
  printTable(
    "Runners",
    `Medians of ${rounds} rounds. Delays are of jobs sent one at a time, and rates of blocking sends, ${NO_OP.senders} at a time. ` +
      `The last column is for ${BUSY.runners} runners with jobs of ${1000 * BUSY.seconds} ms and a full queue.`,
    ["Worker", "Send to start, ms", "Of Temporal's", "No-op jobs a second", "Of Temporal's", "Busy, %"],
    peers.map((_, place) => [
      libraries[place] ?? "Temporal, Python",
      figure(delays[place], 1),
      figure(delays[place] / delays[theirs], 2),
      figure(rates[place]),
      figure(rates[place] / rates[theirs], 2),
      figure(100 * shares[place], 1),
    ]),
  );
}

/** An agent cannot have both, so the idle runners wait for one agent and the tasks for another. */
async function fleetCost(build, idle, waiting) {
  progress(`Runners: ${idle} idle, and ${figure(waiting)} waiting tasks`);
  const server = await startEdge({ build, agents, metered: true });
  const fleet = await server.client("fleet", `${SERVE} agents:other:serve`);
  const owners = await repeat(waiting / 10, (owner) => server.client(`owner-${owner}`));
  await repeat(waiting, (place) => owners[place % owners.length].submit("0", { skill: "job" }));
  await stillStats(server, 9000);
  const stopWatching = await watchMemory(server);

  const take = (agent, runner) =>
    fleet.post(`/a2a/agents/${agent}/jobs:take`, { runner }, { headers: { prefer: "wait=60" } });
  const finish = ({ callback: { url, token } }) => new Client(url, token).post(url, { state: "completed" });
  let onJob;
  async function idleRunner(name) {
    for (;;) {
      const { status, json } = await take("other", name);
      if (status !== 204) onJob(json);
    }
  }
  const { queueCalls } = await server.stats();
  for (let number = 0; number < idle; number++) idleRunner(`runner ${number}`).catch(() => {});
  await until(async () => (await server.stats()).queueCalls >= queueCalls + idle);

  async function costOf(getJob) {
    const before = await server.stats();
    const times = [];
    for (let job; times.length < TAKES; await finish(job)) times.push(await timed(async () => (job = await getJob())));
    const { rowsRead } = growth(before, await server.stats());
    return [figure(median(times), 1), figure(rowsRead / TAKES)];
  }
  const fromBacklog = await costOf(async () => (await take("job", "one")).json);
  const toIdle = await costOf(
    () => new Promise((resolve) => ((onJob = resolve), server.api.submit("0", { skill: "other" }))),
  );
  const [{ kept }, { wasmBytes }] = [await stopWatching(), await server.stats()];
  await server.stop();
  return [`${figure(idle)} and ${figure(waiting)}`, ...fromBacklog, ...toIdle, figure((kept + wasmBytes) / 1e6)];
}

export async function fleet({ build }) {
  printTable(
    "A large fleet",
    `Medians of ${TAKES} jobs, with the mean of the rows that each reads up to its end. Memory is wasm and live JavaScript.`,
    [
      "Idle runners and waiting tasks",
      "A take from the backlog, ms",
      "Rows",
      "From a send to an idle runner, ms",
      "Rows",
      "MB",
    ],
    [await fleetCost(build, 50, 1000), await fleetCost(build, 500, 10_000)],
  );
}
