// The steps of one call of a function. The task keeps the journal and judges each entry, and this only
// numbers the steps, looks them up and says what happened. `src/task/steps.rs` has the argument.

import { strictJson } from "./strict-json.js";
import { Written } from "./written.js";

/**
 * @import { AsyncLocalStorage } from "node:async_hooks"
 * @import { Outbox, Said } from "./outbox.js"
 * @import { StepContext, StepOptions } from "./types.js"
 *
 * @typedef {{name: string, result?: unknown, text?: string}} Finished
 * @typedef {{name: string, text: string, usage?: Record<string, number | undefined>, state: "running" | "finished" | "failed"}} Running
 */

const MAX_NAME_LENGTH = 200;
/** Half of what one call may last. No step starts later, so that one which takes minutes is seldom cut off. */
const LATEST_START_MS = 7 * 60_000;

/** See src/entry/hooks.js. */
const hooks = Reflect.get(globalThis, Symbol.for("a2a-edge"));

/** It is not imported, so that a bundler need not know of it. */
const asyncHooks = globalThis.process?.getBuiltinModule?.("node:async_hooks");
/** @type {AsyncLocalStorage<Running> | undefined} */
const running = asyncHooks && new asyncHooks.AsyncLocalStorage();

/** What a function awaits when its call ends there. No `catch` can see that. @returns {Promise<never>} */
const never = () => new Promise(() => {});

export class Steps {
  #outbox;
  #call;
  /** Those that the function has not come to yet. @type {Map<string, Finished>} */
  #journal;
  #hasSteps = false;
  #hasAdvanced = false;
  /** @type {Map<string, number>} */
  #counts = new Map();
  /** @type {Set<string>} */
  #names = new Set();
  #inFlight = 0;
  /** The update that ends this call, once no step is in flight. @type {object | undefined} */
  #wait;
  #began = Date.now();

  /**
   * @param {Outbox} outbox
   * @param {Map<string, Finished>} journal
   * @param {StepContext} call The key and the signal of the whole call.
   */
  constructor(outbox, journal, call) {
    this.#outbox = outbox;
    this.#journal = journal;
    this.#call = call;
    this.written = new Written(outbox, journal.size > 0);
  }

  /** @param {string} base @param {(context: StepContext) => unknown} work @param {StepOptions} [options] */
  async step(base, work, options) {
    const problem = problemWithStep(base, work, options);
    if (problem) return this.misuse(problem);
    if (this.#isInsideStep(`The step "${base}"`)) return never();
    const name = this.#number(base.toWellFormed());
    const finished = this.#replay(name);
    if (finished) return finished.result;
    if (this.#outbox.isClosed) return never();
    if (this.#hasAdvanced && Date.now() > this.#began + LATEST_START_MS)
      return this.#suspend({ journal: { seconds: 0 } });

    this.written.release();
    this.#inFlight += 1;
    try {
      if (options?.once)
        await this.#outbox.send({ kind: "store", text: JSON.stringify({ journal: { starting: name } }) });
      return await this.#perform(name, work);
    } catch (error) {
      // A try after this one is the same step.
      this.#names.delete(name);
      this.#counts.delete(base.toWellFormed());
      throw error;
    } finally {
      this.#inFlight -= 1;
      if (this.#wait) this.#waitWhenIdle();
    }
  }

  /** @param {string} name @param {(context: StepContext) => unknown} work */
  async #perform(name, work) {
    /** @type {Running} */
    const step = { name, text: "", state: "running" };
    const idempotencyKey = `${this.#call.idempotencyKey}:${encodeURIComponent(name)}`;
    let value;
    try {
      value = await running?.run(step, work, { idempotencyKey, signal: this.#call.signal });
    } catch (error) {
      step.state = "failed";
      this.#storeUsageOf(step);
      if (step.text) this.written.takeBack(step);
      throw error;
    }
    step.state = "finished";
    let result;
    try {
      result = strictJson(value);
    } catch (error) {
      this.#storeUsageOf(step);
      return this.misuse(`The result of the step "${name}" is not JSON: ${/** @type {Error} */ (error).message}.`);
    }
    if (hooks.beforeStepIsStored) await hooks.beforeStepIsStored(name);
    const described = JSON.stringify({ finished: name, text: step.text.toWellFormed() || undefined });
    const journal = result === undefined ? described : `${described.slice(0, -1)},"result":${result}}`;
    const usage = JSON.stringify(step.usage ?? null);
    step.usage = undefined;
    await this.#outbox.send({ kind: "store", name, text: `{"journal":${journal},"usage":${usage}}` });
    this.#hasSteps = this.#hasAdvanced = true;
    // A later call gets a copy too.
    return result === undefined ? undefined : JSON.parse(result);
  }

  /** @param {unknown} question */
  async ask(question) {
    const { text, data } = typeof question === "string" ? { text: question, data: undefined } : Object(question);
    if (!text && data === undefined) return this.misuse("`ask` takes a question: a text, or `{ text, data }`.");
    if (this.#isInsideStep("`ask`")) return never();
    const name = this.#number("(ask)");
    return this.#replay(name)?.result ?? this.#suspend({ journal: { asking: name }, text, data });
  }

  /** @param {number} seconds */
  async sleep(seconds) {
    if (!Number.isFinite(seconds) || seconds < 0) return this.misuse("`sleep` takes seconds, as a number from 0.");
    if (this.#isInsideStep("`sleep`")) return never();
    const name = this.#number("(sleep)");
    if (!this.#replay(name)) await this.#suspend({ journal: { sleeping: name, seconds } });
  }

  /** @param {string} text */
  write(text) {
    if (typeof text !== "string") return void this.misuse(`\`write\` takes a string, and was given ${typeof text}.`);
    const step = running?.getStore();
    if (step?.state === "failed") return;
    if (step?.state === "running") step.text += text;
    this.written.add(text, step);
    if (this.#journal.size === 0) this.written.release();
  }

  /** @param {string} text */
  progress(text) {
    const isOld = this.#journal.size > 0 && !running?.getStore();
    if (!isOld) this.#outbox.add({ kind: "progress", text: JSON.stringify({ state: "working", text }) });
  }

  /** @param {Record<string, number | undefined>} counts */
  usage(counts) {
    if (typeof counts !== "object" || counts === null) return void this.misuse("`usage` takes whole numbers by name.");
    const step = running?.getStore();
    if (step) return this.#addUsageTo(step, counts);
    // Outside a step, the call comes again whenever the function does. So it is a step of its own.
    if (this.#hasSteps) {
      const name = this.#number("(usage)");
      if (!this.#replay(name)) this.#store({ journal: { finished: name }, usage: counts });
    } else if (this.#journal.size === 0) {
      this.#store({ usage: counts });
    }
  }

  /** It goes into the step's own row, if that finishes at once. @param {Running} step @param {Record<string, number | undefined>} counts */
  #addUsageTo(step, counts) {
    this.#storeUsageOf(step);
    step.usage = { ...counts };
    setTimeout(() => this.#storeUsageOf(step), 0);
  }

  /** @param {Running} step */
  #storeUsageOf(step) {
    if (step.usage) this.#store({ usage: step.usage });
    step.usage = undefined;
  }

  /** @param {object} update */
  #store(update) {
    this.#outbox.add({ kind: "store", text: JSON.stringify(update) });
  }

  /** Ends the call. @param {Said} last */
  end(last) {
    this.written.release();
    this.#outbox.close(last);
  }

  /** Fails the task, whatever the function catches. @param {string} text */
  misuse(text) {
    this.#outbox.close({ kind: "misuse", text });
    return never();
  }

  /** @param {string} what */
  #isInsideStep(what) {
    const outer = running?.getStore();
    if (outer?.state !== "running") return false;
    this.misuse(`${what} was called inside the step "${outer.name}". Call it before or after that step.`);
    return true;
  }

  /** `name`, then `name#2`, and so on. @param {string} base */
  #number(base) {
    let count = this.#counts.get(base) ?? 0;
    let name;
    do name = ++count === 1 ? base : `${base}#${count}`;
    while (this.#names.has(name));
    this.#counts.set(base, count);
    this.#names.add(name);
    return name;
  }

  /** @param {string} name */
  #replay(name) {
    const finished = this.#journal.get(name);
    if (!finished) return undefined;
    this.#journal.delete(name);
    this.#hasSteps = true;
    this.written.add(finished.text ?? "");
    return finished;
  }

  /** @param {object} update */
  #suspend(update) {
    this.#wait ??= update;
    this.#waitWhenIdle();
    return never();
  }

  /** The pause lets whatever runs beside the wait start its next step. */
  #waitWhenIdle() {
    setTimeout(() => {
      if (this.#inFlight === 0) this.end({ kind: "wait", text: JSON.stringify(this.#wait) });
    }, 0);
  }
}

/** @param {unknown} name @param {unknown} work @param {unknown} options */
function problemWithStep(name, work, options) {
  if (!running) return "Steps need Node.js compatibility. Set the compatibility flag nodejs_compat.";
  if (typeof name !== "string" || name === "" || name.length > MAX_NAME_LENGTH) {
    return `A step's name must be a string of 1 to ${MAX_NAME_LENGTH} characters.`;
  }
  if (typeof work !== "function")
    return `The step "${name}" needs a function that does its work, and not that work's result.`;
  const unknown = Object.keys(options ?? {}).find((key) => key !== "once");
  return unknown === undefined ? undefined : `The step "${name}" has the option "${unknown}". The only one is "once".`;
}
