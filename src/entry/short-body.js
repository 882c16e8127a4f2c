// Reads a short body before the wasm is called. With that in hand, the wasm answers a `POST` poll from
// memory without waiting for anything. A wait costs more in there than all the rest of the poll.

import { beginWait, endWait } from "./progress.js";
import { within } from "./time-limit.js";

/** As in `exchange/body.rs`: what anyone may have read, and how long it may take. */
const SHORT_BODY_BYTES = 8 * 1024;
const SHORT_BODY_MS = 20_000;

/** No token has been checked yet. Past this many, the wasm checks it first, and reads the body itself. */
const MAX_READS = 256;

/**
 * The reads under way, oldest first.
 *
 * @type {Set<import("./progress.js").Wait>}
 */
const reads = new Set();

/** One that the runtime cuts off never ends, so none is counted past its time limit. */
function hasManyReads() {
  if (reads.size < MAX_READS) return false;
  const [oldest] = reads;
  if (oldest.began + SHORT_BODY_MS < Date.now()) reads.delete(oldest);
  return reads.size >= MAX_READS;
}

/** @param {Request} request */
export function hasShortBody(request) {
  if (request.method !== "POST" || hasManyReads()) return false;
  const length = Number(request.headers.get("content-length"));
  return length > 0 && length <= SHORT_BODY_BYTES;
}

/**
 * Gives `serve` the body, which is empty if it did not come in time, or nothing if it broke off.
 *
 * A timer is 3% of a poll. But one that requests shared would wake those that have been cut off, and
 * for each the runtime logs a warning.
 *
 * @template T
 * @param {Request} request
 * @param {(body?: Uint8Array) => T} serve
 */
export function withShortBody(request, serve) {
  const wait = beginWait();
  reads.add(wait);
  /** @param {Uint8Array} [body] */
  const serveWith = (body) => {
    endWait(wait);
    reads.delete(wait);
    return serve(body);
  };
  return within(request.arrayBuffer(), SHORT_BODY_MS).then(
    (buffer) => serveWith(buffer ? new Uint8Array(buffer) : new Uint8Array()),
    // The wasm's own read then fails too, and it says so in the caller's dialect.
    () => serveWith(),
  );
}
