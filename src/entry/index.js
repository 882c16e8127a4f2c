// The Worker's entry: it hands each event to the wasm, and cleans up if the wasm traps.

import * as wasm from "a2a-edge/wasm";
import { hooks } from "./hooks.js";
import { MAX_WAITS, isFull } from "./progress.js";
import { hasShortBody, withShortBody } from "./short-body.js";
import { Trap, guard, trapCount } from "./traps.js";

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
 * @param {Uint8Array} [body] The body, if it has been read here. It is empty if it did not come in time.
 */
function serve(request, env, context, body) {
  revive();
  let reply;
  try {
    reply = wasm.serve(request, hooks.withAgents(env), context, body, request.method === "GET");
  } catch (error) {
    return failed(error);
  }
  return reply instanceof Promise ? seeThrough(reply, request, context) : reply;
}

/**
 * @param {Promise<Response>} reply
 * @param {Request} request
 * @param {Context} context
 */
function seeThrough(reply, request, context) {
  const answered = guard(reply, request.url).catch(failed);
  // A handler that is cut off when its caller hangs up is never freed.
  context.waitUntil(answered);
  return answered;
}

export default {
  /**
   * @param {Request} request
   * @param {object} env
   * @param {Context} context
   */
  fetch(request, env, context) {
    if (isFull()) return refuseAsFull();
    if (!hasShortBody(request)) return serve(request, env, context);
    return withShortBody(request, (body) => serve(request, env, context, body));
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
