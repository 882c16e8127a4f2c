// Counts the waits that are in progress. Small requests take no permit, but each wait takes some 10 KB.

export const MAX_WAITS = 6000;
/**
 * A wait that the runtime cuts off never ends, so none is counted for longer than this. Those that
 * really last longer have a permit.
 */
const LONGEST_COUNTED_MS = 60_000;
/** A URL is in memory twice. */
const URL_LENGTH_OF_A_WAIT = 4096;

/** @typedef {{began: number, countsAs: number}} Wait */

/**
 * Oldest first.
 *
 * @type {Set<Wait>}
 */
const waits = new Set();
let count = 0;

/** @param {string} url That of the request, if the wasm keeps it meanwhile. */
export function beginWait(url = "") {
  const wait = { began: Date.now(), countsAs: 1 + Math.floor(url.length / URL_LENGTH_OF_A_WAIT) };
  waits.add(wait);
  count += wait.countsAs;
  if (count > MAX_WAITS) forgetOldWaits();
  return wait;
}

/** @param {Wait} wait */
export function endWait(wait) {
  if (waits.delete(wait)) count -= wait.countsAs;
}

export function endAllWaits() {
  waits.clear();
  count = 0;
}

export function isFull() {
  if (count >= MAX_WAITS) forgetOldWaits();
  return count >= MAX_WAITS;
}

function forgetOldWaits() {
  const oldest = Date.now() - LONGEST_COUNTED_MS;
  for (const wait of waits) {
    if (wait.began > oldest) return;
    endWait(wait);
  }
}
