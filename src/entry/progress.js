// Counts the waits that are in progress. Small requests claim no room, but each wait takes some 10 KB.

export const MAX_WAITS = 6000;
/**
 * A wait that the runtime cuts off never ends, so none is counted for longer than this. Those that
 * really last longer have a claim or a place in the isolate's room.
 */
const LONGEST_COUNTED_MS = 60_000;

/**
 * Oldest first.
 *
 * @type {Set<{began: number}>}
 */
const waits = new Set();

export function beginWait() {
  const wait = { began: Date.now() };
  waits.add(wait);
  if (waits.size > MAX_WAITS) forgetOldWaits();
  return wait;
}

/** @param {{began: number}} wait */
export function endWait(wait) {
  waits.delete(wait);
}

export function endAllWaits() {
  waits.clear();
}

export function isFull() {
  if (waits.size >= MAX_WAITS) forgetOldWaits();
  return waits.size >= MAX_WAITS;
}

function forgetOldWaits() {
  const oldest = Date.now() - LONGEST_COUNTED_MS;
  for (const wait of waits) {
    if (wait.began > oldest) return;
    waits.delete(wait);
  }
}
