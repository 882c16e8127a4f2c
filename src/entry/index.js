// The Worker's entry: it hands each event to the wasm, and cleans up if the wasm traps.

import * as wasm from "a2a-edge/wasm";
import { hooks } from "./hooks.js";
import { MAX_WAITS, beginWait, endWait, isFull } from "./progress.js";
import { within } from "./time-limit.js";
import { Trap, guard, trapCount } from "./traps.js";

/** As in `exchange/body.rs`: what anyone may have read, and how long it may take. */
const SHORT_BODY_BYTES = 8 * 1024;
const SHORT_BODY_MS = 20_000;

const REFUSAL_LOG_INTERVAL_MS = 10_000;

let nextRefusalLogAt = 0;
let instanceMadeAfter = trapCount();
wasm.reportTraps();

/** Replaces a wasm instance that has trapped. */
function revive() {
  if (instanceMadeAfter === trapCount()) return;
  wasm.__wbg_reset_state();
  wasm.reportTraps();
  instanceMadeAfter = trapCount();
}

/** @param {unknown} error */
function failed(error) {
  console.log(JSON.stringify({ event: "server_error", cause: String(error) }));
  return unavailable();
}

/** A full isolate refuses thousands of requests at once, so it logs only one now and then. */
function refuseAsFull() {
  if (Date.now() < nextRefusalLogAt) return unavailable();
  nextRefusalLogAt = Date.now() + REFUSAL_LOG_INTERVAL_MS;
  return failed(`This isolate has ${MAX_WAITS} requests in progress, and refuses more.`);
}

function unavailable() {
  const body = {
    error: "UNAVAILABLE",
    code: "UNAVAILABLE",
    message: "The server cannot do this just now. Try again shortly.",
  };
  const headers = { "retry-after": "2", "cache-control": "no-store", "access-control-allow-origin": "*" };
  return Response.json(body, { status: 503, headers });
}

/** @typedef {{ waitUntil(work: Promise<unknown>): void }} Context */

/**
 * @param {Request} request
 * @param {object} env
 * @param {Context} context
 * @param {Uint8Array | null} [body] The body if it has been read here, or `null` if it did not come in time.
 */
function serve(request, env, context, body) {
  revive();
  let reply;
  try {
    reply = wasm.serve(request, hooks.withAgents(env), context, body);
  } catch (error) {
    return failed(error);
  }
  if (!(reply instanceof Promise)) return reply;
  const answered = guard(reply).catch(failed);
  // A handler that is cut off when its caller hangs up is never freed.
  context.waitUntil(answered);
  return answered;
}

/** @param {Request} request */
function hasShortBody(request) {
  if (request.method !== "POST") return false;
  const length = Number(request.headers.get("content-length"));
  return length > 0 && length <= SHORT_BODY_BYTES;
}

export default {
  /**
   * With a short body in hand, the wasm answers a `POST` poll from memory without waiting for
   * anything. A wait costs more in there than all the rest of the poll.
   *
   * @param {Request} request
   * @param {object} env
   * @param {Context} context
   */
  fetch(request, env, context) {
    if (isFull()) return refuseAsFull();
    if (!hasShortBody(request)) return serve(request, env, context);
    const wait = beginWait();
    /** @param {Uint8Array | null} [body] */
    const serveWith = (body) => {
      endWait(wait);
      return serve(request, env, context, body);
    };
    // After a failure the wasm's own read fails too, and it says so in the caller's dialect.
    return within(request.bytes(), SHORT_BODY_MS).then(serveWith, () => serveWith());
  },
};

/**
 * The class of a Durable Object whose code is in the wasm.
 *
 * @param {typeof wasm.WasmObject} Inner
 */
function durableObject(Inner) {
  return class {
    #state;
    #env;
    #inner;
    #madeAfter = trapCount();

    /**
     * @param {wasm.ObjectState} state
     * @param {object} env
     */
    constructor(state, env) {
      this.#state = state;
      this.#env = hooks.withAgents(env);
      revive();
      this.#inner = new Inner(state, this.#env);
    }

    /** @param {Request} request */
    fetch(request) {
      return this.#run((inner) => inner.fetch(request));
    }

    alarm() {
      return this.#run((inner) => inner.alarm());
    }

    /**
     * A trap in the middle of an event resets the object, as a crash would. That ends its calls to
     * agents and lets its watchdog ring. An object that was idle only needs its memory again.
     *
     * @template Result
     * @param {(inner: wasm.WasmObject) => Result | Promise<Result>} handle
     */
    #run(handle) {
      if (this.#madeAfter !== trapCount()) {
        revive();
        this.#inner = new Inner(this.#state, this.#env);
        this.#madeAfter = trapCount();
      }
      const result = handle(this.#inner);
      if (!(result instanceof Promise)) return result;
      return guard(result).catch((error) => {
        if (error instanceof Trap) this.#state.abort(error.message);
        throw error;
      });
    }
  };
}

export class TaskObject extends durableObject(wasm.TaskObject) {}
export class IndexObject extends durableObject(wasm.IndexObject) {}
export class QueueObject extends durableObject(wasm.QueueObject) {}
export class DirectoryObject extends durableObject(wasm.DirectoryObject) {}
