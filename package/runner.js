// Runs an agent's function on any machine: it takes jobs from the server, and needs no address of its own.

import { hostname } from "node:os";
import { types } from "node:util";
import { Job } from "./runner/job.js";
import { Pulse } from "./runner/pulse.js";
import { Takes } from "./runner/takes.js";
import { Refusal } from "./runner/wire.js";

/** @import { Runner } from "./runner/job.js" */

/** Docker kills a process 10 s after its SIGTERM. */
const GRACE_SECONDS = 8;
const SIGNALS = ["SIGTERM", "SIGINT"];

/** @type {typeof import("./runner.js").serve} */
export async function serve(options, run) {
  const { url, key, agent, slots = 1, graceSeconds = GRACE_SECONDS, signal } = options;
  for (const [option, value] of Object.entries({ url, key, agent })) {
    if (typeof value !== "string" || value.trim() === "") throw new TypeError(`serve needs \`${option}\`.`);
  }
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) throw new TypeError("`url` must be an http or https URL.");
  if (!/^[!-~]+$/.test(key.trim())) throw new TypeError("`key` has white space or another character that no key has.");
  if (!Number.isInteger(slots) || slots < 1) throw new TypeError("`slots` must be a whole number from 1.");
  if (typeof run !== "function") throw new TypeError("serve takes its options, and then the agent's function.");
  if (types.isGeneratorFunction(run))
    throw new TypeError("The function is a generator. To stream, have it call `write`.");

  const [draining, overdue] = [new AbortController(), new AbortController()];
  /** @type {Runner} */
  const runner = {
    url: url.trim().replace(/\/+$/, ""),
    run,
    pulse: new Pulse(),
    draining: draining.signal,
    overdue: overdue.signal,
  };
  const name = options.name ?? `${hostname()}-${process.pid}`;
  const takes = new Takes({ url: runner.url, key: key.trim(), agent, name });
  /** @type {NodeJS.Timeout | undefined} */
  let grace;
  /** @type {Promise<void> | undefined} */
  let leaving;
  function drain() {
    if (draining.signal.aborted) return;
    console.error("a2a-edge: stopping. Open jobs are finished or handed back.");
    draining.abort();
    leaving = takes.leave();
    grace = setTimeout(() => overdue.abort(), graceSeconds * 1000);
  }
  // A second signal ends the grace, and a third the process.
  function onSignal() {
    if (!draining.signal.aborted) return drain();
    overdue.abort();
    for (const each of SIGNALS) process.off(each, onSignal);
  }
  if (signal?.aborted) drain();
  signal?.addEventListener("abort", drain);
  for (const each of signal ? [] : SIGNALS) process.on(each, onSignal);

  const work = () => workInSlot(runner, takes).finally(drain);
  const endings = await Promise.allSettled(Array.from({ length: slots }, work));

  clearTimeout(grace);
  signal?.removeEventListener("abort", drain);
  for (const each of SIGNALS) process.off(each, onSignal);
  await Promise.all([leaving, runner.pulse.close()]);
  const failure = endings.find((ending) => ending.status === "rejected");
  if (failure) throw failure.reason;
  if (!signal && runner.hasAbandonedWork) {
    // Another runner is about to have its job, and nothing else can stop a function.
    console.error("a2a-edge: ending the process, since a function is still at work.");
    process.exit(0);
  }
}

/** It asks for its next job while the last one's ending is on its way. @param {Runner} runner @param {Takes} takes */
async function workInSlot(runner, takes) {
  let lastTold = Promise.resolve();
  try {
    while (!runner.draining.aborted) {
      const taken = await takes.next();
      if (!taken) continue;
      const job = new Job(runner, taken.given);
      await job.work(taken.ageMs, lastTold);
      lastTold = job.told;
    }
  } catch (error) {
    if (error instanceof Refusal) throw new Error(`The server refuses this runner. ${error.message}`, { cause: error });
    if (!runner.draining.aborted) throw error;
  } finally {
    await lastTold;
  }
}
