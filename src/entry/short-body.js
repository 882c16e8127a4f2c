// Reads a short body before the wasm is called. With that in hand, the wasm answers a `POST` poll from
// memory without waiting for anything. A wait costs more in there than all the rest of the poll.

import { beginWait, endWait } from "./progress.js";
import { within } from "./time-limit.js";

/** As in `exchange/body.rs`: what anyone may have read, and how long it may take. */
const SHORT_BODY_BYTES = 8 * 1024;
const SHORT_BODY_MS = 20_000;

/** @param {Request} request */
export function hasShortBody(request) {
  if (request.method !== "POST") return false;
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
  /** @param {Uint8Array} [body] */
  const serveWith = (body) => {
    endWait(wait);
    return serve(body);
  };
  return within(request.arrayBuffer(), SHORT_BODY_MS).then(
    (buffer) => serveWith(buffer ? new Uint8Array(buffer) : new Uint8Array()),
    // The wasm's own read then fails too, and it says so in the caller's dialect.
    () => serveWith(),
  );
}
