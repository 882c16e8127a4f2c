// What a cap costs: how busy it keeps an agent, how many jobs pass it, and what a long queue adds.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { growth } from "../../costs/workloads.mjs";
import { listen, repeat, restSend, until, WAIT } from "../../harness/index.mjs";
import { figure, median, printTable, progress } from "../report.mjs";
import { startEdge } from "../servers.mjs";

const BUSY = { cap: 4, jobMs: 100, jobs: 200 };
const NO_OP = { cap: 16, jobs: 400, senders: 64 };
const BACKLOG = { cap: 4, tasksForEachOwner: 10, grants: 300, idleSeconds: 30 };

/** An agent that takes `jobMs` for each job. It begins none until `open()`, and no more than that allows. */
async function startAgent(jobMs) {
  const jobs = [];
  let gate = Promise.withResolvers();
  let allowance = 0;
  const endpoint = await listen(async (_request, response) => {
    while (allowance <= 0) await gate.promise;
    allowance -= 1;
    const began = performance.now();
    if (jobMs > 0) await sleep(jobMs);
    response.writeHead(204).end();
    jobs.push({ began, ended: performance.now() });
  });
  const open = (count = Infinity) => {
    allowance = count;
    gate.resolve();
    gate = Promise.withResolvers();
  };
  return { ...endpoint, jobs, open };
}

async function withServer({ cap, jobMs = 0, ...options }, measure) {
  const agent = await startAgent(jobMs);
  const server = await startEdge({
    ...options,
    agents: { job: { kind: "http", url: agent.url, max_concurrency: cap } },
  });
  const result = await measure(server, agent);
  await server.stop();
  await agent.close();
  return result;
}

/** The share of the slots' time that the agent spends on jobs, until the queue is empty. */
function busyShare(build) {
  return withServer({ build, ...BUSY }, async (server, agent) => {
    await repeat(BUSY.jobs, () => server.api.submit("job"));
    await until(async () => (await listedCount(server.api)) === BUSY.jobs);
    agent.open();
    await until(() => agent.jobs.length === BUSY.jobs, { timeout: 120_000 });
    const from = Math.min(...agent.jobs.map((job) => job.began));
    const to = Math.max(...agent.jobs.map((job) => job.began));
    const worked = agent.jobs.reduce((sum, job) => sum + Math.min(job.ended, to) - job.began, 0);
    return worked / (BUSY.cap * (to - from));
  });
}

async function listedCount(api) {
  return (await api.rpc("job", "ListTasks", { pageSize: 1 })).json.result.totalSize;
}

function noOpRate(build, cap) {
  return withServer({ build, cap }, async (server, agent) => {
    agent.open();
    const send = async () => {
      const reply = await server.api.post("/a2a/tasks", restSend("job"), WAIT);
      assert.equal(reply.json.status, "completed", reply.text);
    };
    await repeat(NO_OP.senders, send, NO_OP.senders);
    const began = performance.now();
    await repeat(NO_OP.jobs, send, NO_OP.senders);
    return NO_OP.jobs / ((performance.now() - began) / 1000);
  });
}

export async function queue({ build, rounds }) {
  const [shares, uncapped, capped] = [[], [], []];
  for (let round = 1; round <= rounds; round++) {
    progress(`Queue: round ${round} of ${rounds}`);
    shares.push(await busyShare(build));
    uncapped.push(await noOpRate(build, undefined));
    capped.push(await noOpRate(build, NO_OP.cap));
  }
  const ratios = capped.map((rate, round) => rate / uncapped[round]);
  printTable(
    "Under a cap",
    `Medians of ${rounds} rounds, with an \`http\` agent on loopback. The no-op jobs are blocking sends, ${NO_OP.senders} at a time.`,
    ["Measure", "Result"],
    [
      [
        `Busy, with ${BUSY.jobMs} ms jobs, a cap of ${BUSY.cap} and a full queue`,
        `${figure(100 * median(shares), 1)}%`,
      ],
      ["No-op jobs a second, uncapped", figure(median(uncapped))],
      [`No-op jobs a second, with a cap of ${NO_OP.cap}`, figure(median(capped))],
      ["Capped, of uncapped", figure(median(ratios), 2)],
    ],
  );
}

/** The counts, once no object has been called for longer than an index may put off its report to the directory. */
async function quietStats(server) {
  let last;
  return until(
    async () => {
      const before = last;
      last = await server.stats();
      return before?.indexCalls === last.indexCalls && before.taskCalls === last.taskCalls && last;
    },
    { interval: 10_000, timeout: 300_000 },
  );
}

function backlogCost(build, owners) {
  return withServer({ build, cap: BACKLOG.cap, metered: true }, async (server, agent) => {
    const tasks = owners * BACKLOG.tasksForEachOwner;
    progress(`Queue: ${figure(tasks)} waiting tasks`);
    const clients = await repeat(owners, (owner) => server.client(`owner-${owner}`));
    await repeat(tasks, (index) => clients[index % owners].submit("job"));
    const filled = await quietStats(server);
    await sleep(BACKLOG.idleSeconds * 1000);
    const rested = await server.stats();

    const began = performance.now();
    agent.open(BACKLOG.grants);
    await until(() => agent.jobs.length === BACKLOG.grants, { timeout: 300_000 });
    const ms = agent.jobs.at(-1).ended - began;
    const { rowsRead, rowsWritten, queueAwakeMs } = growth(rested, await quietStats(server));
    const forEach = [ms, queueAwakeMs, rowsRead, rowsWritten].map((total) => figure(total / BACKLOG.grants, 1));
    return [`${figure(tasks)} of ${figure(owners)} owners`, ...forEach, figure(growth(filled, rested).rowsWritten)];
  });
}

export async function backlog({ build }) {
  printTable(
    "A long queue",
    `Means of ${BACKLOG.grants} no-op jobs through a cap of ${BACKLOG.cap}, from the grant to the task's end. ` +
      `The last column is for the whole server, in ${BACKLOG.idleSeconds} s in which no slot is free.`,
    ["Waiting tasks", "ms", "Of that in the queue", "Rows read", "Rows written", "Rows written while all wait"],
    [await backlogCost(build, 100), await backlogCost(build, 1000)],
  );
}
