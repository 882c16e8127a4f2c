// When the loops that keep the page current ask again.

import { signal } from "@preact/signals";
import { lapse } from "../api/credential.js";
import { respiteMs } from "../api/http.js";

const CLOCK_MS = 30_000;

/** The time, for ages that are shown. */
export const now = signal(Date.now());
setInterval(() => (now.value = Date.now()), CLOCK_MS);

/** @type {Set<() => void>} */
const sleepers = new Set();

/** Ends every pause, since there is reason to think that asking now will help. */
export function wake() {
  for (const sleeper of [...sleepers]) sleeper();
}
addEventListener("online", wake);
document.addEventListener("visibilitychange", wake);

/** @param {number} ms @param {AbortSignal} stop @returns {Promise<void>} */
function sleep(ms, stop) {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      sleepers.delete(end);
      stop.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, ms);
    sleepers.add(end);
    stop.addEventListener("abort", end);
  });
}

/**
 * Waits, at least as long as the server has asked, and goes on waiting while nobody looks or the token is of no use.
 * @param {number} ms @param {AbortSignal} stop
 */
export async function pause(ms, stop) {
  while (!stop.aborted) {
    await sleep(Math.max(ms, respiteMs()), stop);
    if (!document.hidden && !lapse.peek()) return;
  }
}

/**
 * Runs a job until the function that this returns is called, as an effect's clean-up is.
 * @param {(stop: AbortSignal) => Promise<void>} job
 */
export function start(job) {
  const stopper = new AbortController();
  // Not at once, or an effect that starts the job would depend on all that the job reads.
  queueMicrotask(() => job(stopper.signal));
  return () => stopper.abort();
}
