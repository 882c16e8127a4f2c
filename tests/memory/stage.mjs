// One server, with its memory measured, and the agents that the crowds need.

import assert from "node:assert/strict";
import { startPuppet, startServer } from "../harness/index.mjs";
import { MIB, startAgents } from "./agents.mjs";
import { call, idOf, sendOf } from "./calls.mjs";
import { CROWDS } from "./crowds.mjs";
import { startGauge } from "./gauge.mjs";

/** Of wasm and live JavaScript together. Cloudflare allows 128. */
export const LIMIT_MB = 96;
/** The wasm cannot grow to within this of the limit, so a peak between two samples would be a trap. */
const JAVASCRIPT_MB = 8;
const OWNERS = 4;

/** `work` gives how many requests were refused. `more` are further agents' settings, and `options` the server's. */
export async function measured(build, work, more = {}, options = {}) {
  const pages = Math.floor(((LIMIT_MB - JAVASCRIPT_MB) * 1e6) / 2 ** 16);
  const [agents, puppet] = await Promise.all([startAgents(), startPuppet()]);
  const server = await startServer({
    vars: {
      AGENTS: { ...puppet.agents, ...agents.settings, ...more },
      WEBHOOK_ALLOW_HOSTS: new URL(agents.receiver.url).host,
    },
    v8Flags: ["--expose-gc", `--wasm-max-mem-pages=${pages}`],
    instrument: true,
    unbound: [],
    inspect: true,
    build,
    ...options,
  });
  try {
    const stop = await startGauge(server);
    const outcome = await work({ ...agents, server, puppet }).catch((error) => error);
    const peak = { ...(await stop()), hasTrapped: server.logs().includes("trapped") };
    if (outcome instanceof Error) throw new Error(`${outcome.message} At ${JSON.stringify(peak)}`, { cause: outcome });
    return { ...peak, refused: outcome };
  } finally {
    await server.stop();
    await puppet.close();
    agents.close();
  }
}

/** One crowd at its usual size. Gives `{total, wasm, javaScript, refused, hasTrapped}`. */
export function alone(name, build, times = 1) {
  return measured(build, async (stage) => {
    const run = await CROWDS[name](stage, await stage.server.client());
    return run(times);
  });
}

/** Sends, reads and lists up to 1 MiB, one request at a time, until the crowds are over. None may be refused. */
async function beQuiet(api, crowds) {
  let isOver = false;
  crowds.catch(() => {}).then(() => (isOver = true));
  async function served(what, ...request) {
    const reply = await call(api, ...request);
    assert.ok(reply.status < 300, `The quiet owner's ${what} got ${reply.start}`);
    return reply;
  }
  for (let round = 0; !isOver; round++) {
    const bytes = [100, 40_000, 100_000, MIB][round % 4];
    const [skill, text] = round % 8 < 4 ? ["echo", "q".repeat(bytes)] : ["talker", String(bytes)];
    const id = idOf(await served(`send of ${bytes}`, "POST", "/a2a/tasks", { body: sendOf(skill, text) }));
    const polled = await served(`poll of ${bytes}`, "GET", `/a2a/tasks/${id}`, { headers: { prefer: "wait=60" } });
    assert.match(polled.start, /"status":"completed"/);
    await served("list", "GET", "/a2a/tasks?limit=1");
  }
}

/** All of them at once and at ten times the size, beside a quiet owner. The seed says whose each is, and when it comes. */
export function mixed(seed, build) {
  let state = seed;
  const below = (count) => (state = (state * 48_271) % (2 ** 31 - 1)) % count;
  return measured(build, async (stage) => {
    const starts = [];
    for (const prepare of Object.values(CROWDS)) {
      const run = await prepare(stage, await stage.server.client({ org: `org ${below(OWNERS)}` }));
      const delay = below(3000);
      starts.push(() => new Promise((resolve) => setTimeout(resolve, delay)).then(() => run(10)));
    }
    const crowds = Promise.all(starts.map((start) => start()));
    const [refusals] = await Promise.all([crowds, beQuiet(await stage.server.client({ org: "quiet" }), crowds)]);
    return refusals.reduce((sum, count) => sum + count);
  });
}
