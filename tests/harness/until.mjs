// Waiting for a condition, so that no test depends on the machine's speed.

import { setTimeout as sleep } from "node:timers/promises";

/**
 * Calls `check` until it gives something truthy, and returns that.
 * A failed assertion inside it counts as "not yet"; any other error ends the wait.
 */
export async function until(check, { timeout = 30_000, interval = 25 } = {}) {
  const deadline = Date.now() + timeout;
  for (;;) {
    let cause;
    try {
      const value = await check();
      if (value) return value;
    } catch (error) {
      if (error.code !== "ERR_ASSERTION") throw error;
      cause = error;
    }
    if (Date.now() > deadline) throw new Error(`Not true within ${timeout} ms: ${check}`, { cause });
    await sleep(interval);
  }
}
