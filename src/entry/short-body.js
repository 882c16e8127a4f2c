// Reads a short body before the wasm is called. With that in hand, the wasm answers a `POST` poll from
// memory without waiting for anything. A wait costs more in there than all the rest of the poll.

import { beginWait, endWait } from "./progress.js";
import { within } from "./time-limit.js";

/** As in `exchange/body.rs`: what anyone may have read, and how long it may take. */
const SHORT_BODY_BYTES = 8 * 1024;
const SHORT_BODY_MS = 20_000;

/**
 * Nearly every body comes with its headers, and a timer would be 6% of its poll. So reads share one
 * that is this short, and only those that outlast it get their own.
 */
const SHARED_TIMER_MS = 20;
/** The runtime may cut off the request that holds the shared timer. After this long, another starts one. */
const SHARED_TIMER_TRUSTED_MS = 1000;

/**
 * For each read under the shared timer, the function that tells it to start its own.
 *
 * @type {Set<(nothingYet: null) => void>}
 */
const untimed = new Set();
let sharedTimerTrustedUntil = 0;

/** @param {Request} request */
export function hasShortBody(request) {
  if (request.method !== "POST") return false;
  const length = Number(request.headers.get("content-length"));
  return length > 0 && length <= SHORT_BODY_BYTES;
}

/**
 * Gives `serve` the body, or `null` if it did not come in time, or nothing if it broke off.
 *
 * @template T
 * @param {Request} request
 * @param {{ waitUntil(work: Promise<unknown>): void }} context
 * @param {(body?: Uint8Array | null) => T} serve
 */
export async function withShortBody(request, context, serve) {
  const wait = beginWait();
  if (wait.began >= sharedTimerTrustedUntil) context.waitUntil(runSharedTimer(wait.began));
  const reading = request.arrayBuffer();
  /** @type {PromiseWithResolvers<ArrayBuffer | null>} */
  const early = Promise.withResolvers();
  reading.then(early.resolve, early.reject);
  untimed.add(early.resolve);
  let body;
  try {
    // Whichever request ends this wait, the runtime goes on in the one that began it.
    const buffer = (await early.promise) ?? (await within(reading, SHORT_BODY_MS));
    body = buffer && new Uint8Array(buffer);
  } catch {
    // The wasm's own read fails too, and it says so in the caller's dialect.
  }
  untimed.delete(early.resolve);
  endWait(wait);
  return serve(body);
}

/** @param {number} now */
async function runSharedTimer(now) {
  sharedTimerTrustedUntil = now + SHARED_TIMER_TRUSTED_MS;
  await new Promise((resolve) => setTimeout(resolve, SHARED_TIMER_MS));
  sharedTimerTrustedUntil = 0;
  for (const startOwnTimer of untimed) startOwnTimer(null);
  untimed.clear();
}
