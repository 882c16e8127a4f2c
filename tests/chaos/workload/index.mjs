// Runs a plan against real workerd, and gives the history. It judges nothing.

import { setMaxListeners } from "node:events";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { withEntry } from "../../bench/servers.mjs";
import { root, startServer } from "../../harness/index.mjs";
import { History } from "../history.mjs";
import { makePlan, OWNERS } from "../plan.mjs";
import { startAgents } from "./agents.mjs";
import { auditLists, auditTasks } from "./audit.mjs";
import { startBackend } from "./backend.mjs";
import { Books } from "./books.mjs";
import { play } from "./caller.mjs";
import { Crowd } from "./crowd.mjs";
import { Fleet, FLEET_AGENTS } from "./fleet.mjs";
import { finishes, Line } from "./line.mjs";
import { startReceiver } from "./receiver.mjs";
import { startWitness } from "./witness.mjs";

/** The platform's last retry of an alarm comes after 64 s, plus up to a quarter. */
const LONGEST_RETRY = 90_000;
const PROMPT_REPLY = 40;
const LONGEST_HOLD_BACK = 500;
/** With its fault. */
const LONGEST_ROUND = 20_000;
const AUDIT_LIMIT = 300_000;

/** No run that is making progress takes longer than this. */
export function timeLimit({ tasks, kills, resets, patience }) {
  const rounds = tasks * LONGEST_HOLD_BACK + (kills + resets) * LONGEST_ROUND + resets * LONGEST_RETRY;
  return rounds + 3 * patience + AUDIT_LIMIT;
}

/** Gives `{plan, records, serverErrors}`. `say` gets a line of progress after each fault. */
export async function run(settings, say = () => {}) {
  const plan = makePlan(settings);
  const history = new History();
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  const shared = { ...plan, history, signal: stop.signal };
  const [agents, backend, receiver, witness] = await Promise.all(
    [startAgents, startBackend, startReceiver, startWitness].map((start) => start(shared)),
  );
  const agentsWith = (cap) => ({ ...agents.settings, ...backend.settings(cap), ...FLEET_AGENTS });
  const fleet = new Fleet();
  let server;
  try {
    server = await startServer({
      vars: {
        AGENTS: agentsWith(plan.crowd.cap),
        DEFAULT_AGENT: "echo",
        WEBHOOK_ALLOW_HOSTS: [receiver.host],
        WITNESS_URL: witness.url,
      },
      build: withEntry(resolve(settings.build ?? join(root, "build")), join(import.meta.dirname, "entry.mjs")),
      edges: 2,
      cache: true,
      instrument: settings.resets > 0,
      unbound: [],
    });
    const context = { ...shared, server, agents, agentsWith, backend, receiver, clients: await connect(server) };
    const lines = plan.jobs.map((job) => new Line(job, context));
    const crowd = new Crowd(context);
    const books = new Books(context, await server.token({ scope: "edge:operate" }));
    await fleet.start(context);
    const playing = await shake(lines, { crowd, books, fleet }, context, say);
    agents.release();
    witness.release();
    const impatience = setTimeout(() => stop.abort(), settings.patience);
    await Promise.all([...playing, crowd.settle(), fleet.settle()]);
    clearTimeout(impatience);
    await audit(lines, context, settings.patience);
    await books.audit(plan, stop.signal.aborted ? 0 : settings.patience);
    const serverErrors = server.logEntries().filter(({ event }) => event === "server_error");
    return { plan, records: history.records, serverErrors };
  } finally {
    stop.abort();
    await fleet.close();
    await Promise.all([server?.stop(), agents.close(), backend.close(), receiver.close(), witness.close()]);
  }
}

/** For each owner, a client on each edge. */
async function connect(server) {
  const onEachEdge = (org) => Promise.all(server.urls.map((_, edge) => server.client({ org }, { edge })));
  return Object.fromEntries(await Promise.all(OWNERS.map(async (org) => [org, await onEachEdge(org)])));
}

/** Plays the rounds, and gives a promise for each job. */
async function shake(lines, { crowd, books, fleet }, context, say) {
  const { rounds, jobs, server, agents, history } = context;
  const playing = [];
  let stubborn = jobs.filter((job) => job.plot === "stubborn" && rounds[job.round].fault === "reset");
  for (const [round, { fault, span }] of rounds.entries()) {
    const starting = lines.filter(({ job }) => job.round === round);
    crowd.start((job) => job.round === round && !job.late);
    fleet.play(round);
    for (const line of starting) {
      await Promise.all([sleep(span / starting.length), slack(context)]);
      playing.push(attend(line, context));
      crowd.lookIfDue();
    }
    if (fault === "reset") {
      // A reset must find these running, or it would not use up a retry. One that is not back is left behind.
      const isBack = (job) => agents.holds(job) && agents.callCount(job) > round - job.round;
      const deadline = Date.now() + LONGEST_RETRY;
      while (!stubborn.every(isBack) && Date.now() < deadline) await sleep(50);
      stubborn = stubborn.filter(isBack);
    }
    const erase = fault === "kill" ? await books.admitLeaver() : undefined;
    crowd.look();
    crowd.start((job) => job.round === round && job.late);
    await sleep(span / 20);
    await erase?.();
    const began = history.now();
    await (fault === "kill" ? restart(crowd, books, context.crowd.caps[round], context) : server.resetObjects());
    crowd.look();
    history.add("fault", { kind: fault, began });
    say(`${fault} ${round + 1} of ${rounds.length} faults, at ${Math.round(began / 1000)} s`);
  }
  return playing;
}

async function restart(crowd, books, cap, { server, agentsWith }) {
  await server.kill();
  crowd.lookAtRestart(cap);
  books.lookAtRestart();
  await server.start({ vars: { AGENTS: agentsWith(cap) } });
}

/** Holds the next job back while the server lags: a swamped one is never polled fast enough to lease. */
async function slack({ clients, server }) {
  const [client] = clients[OWNERS[0]];
  const signal = AbortSignal.timeout(LONGEST_HOLD_BACK);
  while (!signal.aborted) {
    const sent = performance.now();
    await client.get("/healthz", { signal }).catch((cause) => {
      // The next restart would hide this.
      if (!signal.aborted) throw new Error(`workerd died unprovoked:\n${server.logs().slice(-2000)}`, { cause });
    });
    if (performance.now() - sent < PROMPT_REPLY) return;
  }
}

async function attend(line, { receiver, signal }) {
  const finished = await finishes(play(line, receiver), signal);
  if (!finished && signal.aborted) line.record("abandoned");
  if (finished && line.job.webhook && !(await finishes(receiver.ending(line.job), signal))) line.record("unheard");
}

async function audit(lines, context, patience) {
  const signal = AbortSignal.timeout(patience + AUDIT_LIMIT);
  setMaxListeners(0, signal);
  const accepted = lines.filter(({ id }) => id);
  const ids = accepted.map(({ id }) => id);
  // Patience that has run out once is not spent again.
  await auditLists(ids, { ...context, signal }, context.signal.aborted ? 0 : patience);
  await auditTasks(accepted, { ...context, signal });
}
