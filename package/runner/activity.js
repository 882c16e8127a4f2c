// Whether a function is still at work. One that ignores a cancel keeps its slot, which stands for a GPU or the like.

import { AsyncLocalStorage } from "node:async_hooks";

/** @import { Context, Turn } from "../types.js" */

/** @type {AsyncLocalStorage<object>} */
const currentStep = new AsyncLocalStorage();

export class Activity {
  #isRunning = false;
  /** The function's calls of its context that have not returned. Once its job is over, they never do. */
  #waits = 0;
  /** Those whose work is running. @type {Set<object>} */
  #steps = new Set();

  get isIdle() {
    return this.#steps.size === 0 && (!this.#isRunning || this.#waits > 0);
  }

  /** @param {import("../runner.js").Run} run @param {Turn} turn @param {Context<any>} context */
  async watch(run, turn, context) {
    this.#isRunning = true;
    try {
      return await run(turn, {
        ...context,
        step: (name, work, options) => this.#step(context, name, work, options),
        ask: (question) => this.#wait(context.ask(question)),
        sleep: (seconds) => this.#wait(context.sleep(seconds)),
        upload: (body, options) => unlessAborted(context.upload(body, options), context.signal),
        conversation: () => unlessAborted(context.conversation(), context.signal),
      });
    } finally {
      this.#isRunning = false;
    }
  }

  /** @param {Context<any>} context @param {Parameters<Context["step"]>} step @returns {Promise<any>} */
  #step(context, ...[name, work, options]) {
    /** @type {typeof work} */
    const counted = async (step) => {
      this.#steps.add(step);
      try {
        return await currentStep.run(step, work, step);
      } finally {
        this.#steps.delete(step);
      }
    };
    return this.#wait(context.step(name, typeof work === "function" ? counted : work, options));
  }

  /** @template T @param {Promise<T>} call */
  async #wait(call) {
    // That is a misuse, from which the step never returns.
    this.#steps.delete(currentStep.getStore() ?? {});
    this.#waits += 1;
    try {
      return await call;
    } finally {
      this.#waits -= 1;
    }
  }
}

/** @template T @param {Promise<T>} call @param {AbortSignal} signal @returns {Promise<T>} */
function unlessAborted(call, signal) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const abort = () => reject(signal.reason);
    signal.addEventListener("abort", abort);
    call.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}
