// The Worker's entry: it hands each event to the wasm, and cleans up if the wasm traps.

import * as wasm from "a2a-edge/wasm";
import { hooks } from "./hooks.js";
import { Trap, guard, trapCount } from "./traps.js";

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
function unavailable(error) {
  console.log(JSON.stringify({ event: "server_error", cause: String(error) }));
  const body = {
    error: "UNAVAILABLE",
    code: "UNAVAILABLE",
    message: "The server cannot do this just now. Try again shortly.",
  };
  const headers = { "retry-after": "2", "cache-control": "no-store", "access-control-allow-origin": "*" };
  return Response.json(body, { status: 503, headers });
}

export default {
  /**
   * @param {Request} request
   * @param {object} env
   * @param {{ waitUntil(work: Promise<unknown>): void }} context
   */
  fetch(request, env, context) {
    revive();
    let reply;
    try {
      reply = wasm.serve(request, hooks.withAgents(env), context);
    } catch (error) {
      return unavailable(error);
    }
    if (!(reply instanceof Promise)) return reply;
    const answered = guard(reply).catch(unavailable);
    // A handler that is cut off when its caller hangs up is never freed.
    context.waitUntil(answered);
    return answered;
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
