// Sends jobs' heartbeats from a thread of its own, so that they go on while a function blocks.

import { setTimeout as sleep } from "node:timers/promises";
import { Worker, parentPort, workerData } from "node:worker_threads";
import { Refusal, attempt } from "./wire.js";

/** @typedef {{url: string, token: string, heartbeatSeconds: number}} Beat */

const THREAD = "a2a-edge heartbeats";
/** Most short jobs are over by then, and need none. */
const FIRST_MS = 1000;
/** A cancel is heard of only in the reply to one. */
const LONGEST_INTERVAL_MS = 5000;

export class Pulse {
  #thread = new Worker(new URL(import.meta.url), { workerData: THREAD, execArgv: [] });
  /** By token. @type {Map<string, () => void>} */
  #listeners = new Map();

  constructor() {
    this.#thread.on("message", (token) => this.#listeners.get(token)?.());
  }

  /** Gives the function that stops it. @param {Beat} beat @param {() => void} onJobOver */
  start(beat, onJobOver) {
    this.#listeners.set(beat.token, onJobOver);
    this.#thread.postMessage(beat);
    return () => {
      this.#listeners.delete(beat.token);
      this.#thread.postMessage({ token: beat.token });
    };
  }

  close() {
    return this.#thread.terminate();
  }
}

/** Returns once the job is over, and rejects once it is stopped. @param {Beat} beat @param {AbortSignal} signal */
async function keepBeating({ url, token, heartbeatSeconds }, signal) {
  const intervalMs = Math.min((heartbeatSeconds * 1000) / 3, LONGEST_INTERVAL_MS);
  const soonMs = Math.min(intervalMs, FIRST_MS);
  for (let pauseMs = soonMs; ;) {
    await sleep(pauseMs, undefined, { signal });
    try {
      await attempt({ url, token, body: "{}", seconds: LONGEST_INTERVAL_MS / 1000 }, signal);
      pauseMs = intervalMs;
    } catch (error) {
      if (error instanceof Refusal && error.endsJob) return;
      pauseMs = soonMs;
    }
  }
}

if (workerData === THREAD) {
  /** @type {Map<string, AbortController>} */
  const beating = new Map();
  parentPort?.on("message", (/** @type {Beat} */ beat) => {
    beating.get(beat.token)?.abort();
    beating.delete(beat.token);
    if (!beat.url) return;
    const aborter = new AbortController();
    beating.set(beat.token, aborter);
    keepBeating(beat, aborter.signal).then(
      () => parentPort?.postMessage(beat.token),
      () => {},
    );
  });
}
