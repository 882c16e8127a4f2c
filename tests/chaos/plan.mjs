// The seeded plan: every task with its caller's and its agent's behaviour, and every fault.
//
// A run is a series of rounds. Each starts its share of the jobs, over `span` at least, and ends with a fault.
// Beside them a crowd sends conversations to two ordered agents, one of which has a cap.

import { createHash } from "node:crypto";
import { counted } from "../harness/index.mjs";
import { makeScript } from "./script.mjs";

export const STANDARD = ["1.0 JSON-RPC", "1.0 HTTP+JSON", "0.3 JSON-RPC"];
export const DIALECTS = ["REST", "AgentOS", ...STANDARD];
export const OWNERS = ["north", "south", "east", "west"];
export const FLEET_OWNERS = ["mill", "bakery"];
export const RUNNERS = 3;
export const KINDS = ["echo", "openai", "a2a", "http"];
/** The kind of the one agent that has steps. */
export const JAVASCRIPT = "javascript";
/** The platform retries an alarm this many times, and then drops it. */
export const PLATFORM_RETRIES = 6;
export const HEARTBEAT_SECONDS = 2;

const OUTBOUND = KINDS.slice(1);

/** Each plot is a way for a task to go: how often, with which kinds, and what it changes in a job. */
const PLOTS = {
  plain: { weight: 4, kinds: KINDS, shape: () => ({}) },
  questions: {
    weight: 3,
    kinds: ["echo", "a2a", "http"],
    // With a second question, a repeated first answer that was not recognised would be taken for the second.
    shape: (random, kind) => ({ questions: kind === "echo" ? 1 : random.between(1, 2) }),
  },
  flaky: { weight: 2, kinds: OUTBOUND, shape: (random) => ({ failures: random.between(1, 2) }) },
  failing: { weight: 1, kinds: KINDS, shape: () => ({}) },
  // The agent's callbacks end the turn, and then its call returns with something else.
  overtaken: {
    weight: 1,
    kinds: ["http"],
    shape: (random) => ({ callsBack: true, questions: random.between(0, 1) }),
  },
  // The cancel and the agent's last words race, and under a lease both wait for the same moment.
  racing: {
    weight: 2,
    kinds: KINDS,
    shape: (random) => ({ mode: "immediate", cancelAfter: random.between(0, 900), hot: random.chance(0.25) }),
  },
  // In these two, the agent answers only once the task has ended.
  cancelled: {
    weight: 1,
    kinds: KINDS,
    shape: (random) => ({ mode: "immediate", cancelAfter: random.between(300, 900), hot: random.chance(0.25) }),
  },
  overdue: { weight: 1, kinds: KINDS, shape: () => ({}) },
  // Slow enough for the edges to get leases, with a stream that hears of each change at once.
  hot: {
    weight: 1,
    kinds: KINDS,
    shape: () => ({ mode: "immediate", hot: true, subscribes: true, words: 8, pause: 300 }),
  },
  quiet: { weight: 3, kinds: KINDS, shape: () => quiet(1) },
  steps: { weight: 2, kinds: [JAVASCRIPT], shape: (random) => scripted(random) },
  // In these two, a step stays in flight until the next fault.
  "cut step": { weight: 2, kinds: [JAVASCRIPT], shape: (random) => scripted(random, {}) },
  "cut once": { weight: 1, kinds: [JAVASCRIPT], shape: (random) => scripted(random, { once: true }) },
};

function scripted(random, held) {
  const questions = random.between(0, 1);
  return { questions, script: makeScript(random, { questions, held }) };
}

/**
 * A request re-arms an overdue alarm, which would hide a lost one. So a quiet task gets none after
 * its send, not even a callback, and its agent holds each call open until `cuts` have been cut off.
 */
function quiet(cuts) {
  const silent = { callsBack: false, subscribes: false, twin: false, repeats: false };
  return { ...silent, quiet: true, cuts, mode: "immediate", webhook: true, words: 12, pause: 250 };
}

/** The ways for a task of the crowd to go, and what each changes in a job. */
const CROWD_PLOTS = {
  plain: { weight: 15, shape: (random) => ({ deletes: random.chance(0.2) }) },
  // It gives its slot back with the question, and the answer joins the lines anew.
  asks: { weight: 1, shape: () => ({}) },
  // These two keep their slot through a backoff: after a 500, and after a 202 and then silence.
  flaky: { weight: 1, shape: () => ({}) },
  dies: { weight: 1, shape: () => ({ callsBack: true }) },
  // It outlasts `heartbeat_seconds`, on heartbeats.
  long: { weight: 1, shape: () => ({ callsBack: true }) },
  failing: { weight: 1, shape: (random) => ({ retries: true, deletes: random.chance(0.5) }) },
  // Cancelled wherever it then is, which is mostly in line.
  cancelled: {
    weight: 2,
    shape: (random) => ({
      cancelAfter: random.between(0, 1500),
      retries: random.chance(0.5),
      deletes: random.chance(0.5),
    }),
  },
  // Cancelled once the agent has it, which works on until it is told.
  stopped: { weight: 1, shape: (random) => ({ callsBack: true, retries: random.chance(0.5), deletes: true }) },
};
const CROWD_PER_ROUND = 30;
/** What the capped agent can still work off after the last fault. */
const LARGEST_CROWD = 500;
const [FIRST_CAP, LAST_CAP] = [3, 4];

const deckOf = (plots) => Object.entries(plots).flatMap(([plot, { weight }]) => Array(weight).fill(plot));

export function makePlan({ seed, tasks, kills, resets }) {
  const random = seeded(seed);
  const rounds = Array.from({ length: kills + resets }, (_, round) => ({
    fault: round < kills ? "kill" : "reset",
    span: random.between(1500, 4000),
  }));
  const deck = deckOf(PLOTS);
  // Stubborn runs are cut off more often than the platform retries. Local workerd counts retries in
  // memory, so only resets with no kill between them use those up.
  const stubborn = [
    ...OUTBOUND.map((kind) => ({ kind, round: 0, cuts: PLATFORM_RETRIES + 2 })),
    ...(resets > 0 ? OUTBOUND.map((kind) => ({ kind, round: kills, cuts: resets })) : []),
  ];
  const jobs = Array.from({ length: tasks }, (_, number) => {
    if (number < stubborn.length) {
      const { kind, round, cuts } = stubborn[number];
      return { ...ordinary(random, number, kind), ...quiet(cuts), plot: "stubborn", round };
    }
    // Dealt in turn, so that even a short run has every plot.
    const plot = deck[number % deck.length];
    const kind = random.pick(PLOTS[plot].kinds);
    const round = random.between(0, rounds.length - 1);
    return { ...ordinary(random, number, kind), ...PLOTS[plot].shape(random, kind), plot, round };
  });
  const crowd = makeCrowd(seeded(`${seed} crowd`), { tasks, kills, rounds: rounds.length });
  return { seed, rounds, jobs, crowd, fleet: makeFleet(seeded(`${seed} fleet`), tasks + crowd.jobs.length, rounds) };
}

/** Jobs for runners, numbered from `first`, and what befalls a runner in each round. Calm jobs follow the last fault. */
function makeFleet(random, first, rounds) {
  const [busy, small] = FLEET_OWNERS;
  const jobs = [
    ...rounds.flatMap((_, round) =>
      [busy, busy, busy, small].map((owner) => ({ round, owner, steps: random.between(2, 5) })),
    ),
    ...[...Array(6).fill(busy), small, small].map((owner) => ({ owner, steps: 1, isCalm: true })),
  ];
  return {
    jobs: jobs.map((job, place) => ({ ...job, number: first + place, agent: "runners" })),
    harms: rounds.map((_, round) => ["SIGKILL", "SIGSTOP", "SIGTERM"][round % 3]),
  };
}

/** `cap` is the first, and `caps` has the one that each kill brings. Its jobs are numbered after the others. */
function makeCrowd(random, { tasks, kills, rounds }) {
  const caps = [];
  for (let kill = 0, cap = FIRST_CAP; kill < kills; kill++) {
    if (kill % 2 === 0) cap = random.pick([1, 2, 3, 4, 5].filter((other) => other !== cap));
    caps.push(kill === kills - 1 ? LAST_CAP : cap);
  }
  const jobs = [];
  const add = (fields) => {
    // A call that a kill cuts off keeps its slot idle for some seconds, so most jobs call back.
    const manner = { dialect: random.pick(DIALECTS), callsBack: random.chance(0.85), work: random.between(30, 250) };
    jobs.push({ number: tasks + jobs.length, kind: "http", ...manner, ...fields });
  };
  const deck = deckOf(CROWD_PLOTS);
  // A round's share comes at once: at its start, or just before its fault. The wait for a reset can empty the queue.
  const late = Array.from({ length: rounds }, (_, round) => round >= kills || round % 2 === 1);
  const size = Math.min(2 * tasks, rounds * CROWD_PER_ROUND, LARGEST_CROWD);
  for (let count = 0; jobs.length < size; count++) {
    // Every other conversation is the first owner's, and of one message, so that this owner has the longest line.
    const hogs = count % 2 === 0;
    const round = Math.floor((jobs.length * rounds) / size);
    const shared = {
      conversation: `conversation-${count}`,
      owner: hogs ? OWNERS[0] : random.pick(OWNERS),
      agent: count % 8 === 3 ? "ordered" : "capped",
      round,
      late: late[round],
    };
    for (let left = hogs ? 1 : random.between(1, 4); left > 0; left--) {
      // The stride spreads the plots over the conversations, and reaches the whole deck.
      const plot = deck[(jobs.length * 7) % deck.length];
      add({ ...shared, plot, ...CROWD_PLOTS[plot].shape(random) });
    }
  }
  // Sent when all else has ended, and kept by the agent until it has its whole cap. One more must wait.
  for (let count = 0; count <= LAST_CAP; count++) {
    const owner = OWNERS[count % OWNERS.length];
    add({ conversation: `probe-${count}`, owner, agent: "capped", plot: "probe", callsBack: true });
  }
  return { cap: FIRST_CAP, caps, jobs };
}

function ordinary(random, number, kind) {
  return {
    number,
    kind,
    upstream: random.pick(["1.0", "0.3"]),
    owner: random.pick(OWNERS),
    dialect: random.pick(DIALECTS),
    mode: random.pick(["immediate", "blocking", "stream"]),
    // Retries that no fault caused: at the same moment on the other edge, and after the ending.
    twin: random.chance(0.25),
    repeats: random.chance(0.25),
    subscribes: random.chance(0.25),
    hangsUpAfter: random.between(2, 8),
    webhook: random.chance(0.4),
    refusesDelivery: random.between(1, 12),
    callsBack: kind === "http" && random.chance(0.5),
    words: random.between(1, 6),
    pause: random.between(0, 200),
    questions: 0,
    failures: 0,
    cuts: 0,
  };
}

/** The id of the job's agent in AGENTS. */
export function agentOf({ agent, kind, upstream, plot }) {
  if (agent) return agent;
  const name = kind === "a2a" ? `a2a-${upstream.replace(".", "")}` : kind;
  return plot === "overdue" ? `${name}-hasty` : name;
}

/** The caller's message for a turn. It names both, which is how a mock agent knows its part. */
export function promptOf(job, turn) {
  const label = `job ${job.number} turn ${turn}`;
  if (job.script && turn === 1) return `${label}\n${JSON.stringify(job.script)}`;
  return job.kind === "echo" && turn === 1 ? `${echoCommand(job)} ${label}` : label;
}

export function readPrompt(text) {
  const [, number, turn] = /job (\d+) turn (\d+)/.exec(text);
  return { number: Number(number), turn: Number(turn) };
}

function echoCommand({ plot, number, words, pause }) {
  if (plot === "questions") return "/ask";
  if (plot === "failing") return "/fail";
  if (plot === "cancelled" || plot === "overdue") return "/sleep 3600";
  return plot === "quiet" && number % 2 === 0 ? "/sleep 4" : `/count ${words} ${pause}`;
}

/** The pieces in which a mock agent answers. */
export const wordsOf = ({ number, words }) => Array.from({ length: words }, (_, word) => `${number}.${word} `);

/** The whole text of the job's answer, if it completes. */
export function answerFor(job) {
  if (job.kind !== "echo") return wordsOf(job).join("");
  const prompt = promptOf(job, job.questions + 1);
  return prompt.startsWith("/count") ? counted(job.words) : prompt;
}

/** Numbers that depend on the seed alone. */
export function seeded(seed) {
  let drawn = 0;
  const next = () => createHash("sha256").update(`${seed} ${drawn++}`).digest().readUInt32BE() / 2 ** 32;
  const between = (least, most) => least + Math.floor(next() * (most - least + 1));
  return { between, chance: (odds) => next() < odds, pick: (items) => items[between(0, items.length - 1)] };
}
