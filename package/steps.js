// The steps of one call of a function. The task keeps the journal and judges each entry, and this only
// runs the steps and says what happened. `src/task/steps.rs` has the argument.

import { areCounts, messageOf, problemWithStep } from "./given.js";
import { Order } from "./order.js";
import { NotJson, strictJson } from "./strict-json.js";
import { Written } from "./written.js";

/**
 * @import { AsyncLocalStorage } from "node:async_hooks"
 * @import { Finished, Journal } from "./journal.js"
 * @import { Outbox, Said } from "./outbox.js"
 * @import { StepContext, StepOptions } from "./types.js"
 *
 * @typedef {{name: string, text: string, usage?: Record<string, number | undefined>, state: "running" | "finished" | "failed"}} Running
 */

/** Half of what one call may last. No step starts later, so that one which takes minutes is seldom cut off. */
const LATEST_START_MS = 7 * 60_000;
/** Ends this call, and has the next one made at once. */
const NEXT_CALL = { journal: { seconds: 0 } };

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
  #journal;
  #hasSteps = false;
  #hasAdvanced = false;
  /** A step has written and then thrown. Only the next call can write the answer without that text. */
  #isSpoiled = false;
  #inFlight = 0;
  #order = new Order();
  /** The place in the journal of the step that is expected next. */
  #nextPlace = 0;
  /** The steps that have thrown. They are stored only if the function goes on. @type {object[]} */
  #failures = [];
  /** @type {Promise<unknown> | undefined} */
  #failuresStored;
  /** The wait or the fault that ends this call, once no step is in flight. @type {Said | undefined} */
  #ending;
  #began = Date.now();

  /**
   * @param {Outbox} outbox
   * @param {Journal} journal
   * @param {StepContext} call The key and the signal of the whole call.
   */
  constructor(outbox, journal, call) {
    this.#outbox = outbox;
    this.#journal = journal;
    this.#call = call;
    this.written = new Written(outbox, !journal.isEmpty);
  }

  /** @param {string} base @param {(context: StepContext) => unknown} work @param {StepOptions} [options] */
  async step(base, work, options) {
    if (!running) return this.misuse("Steps need Node.js compatibility. Set the compatibility flag nodejs_compat.");
    const problem = problemWithStep(base, work, options);
    if (problem) return this.misuse(problem);
    if (this.#isInsideStep(`The step "${base}"`)) return never();
    const name = this.#journal.number(base.toWellFormed());
    const finished = this.#take(name);
    if (finished) return this.#replay(finished);
    if (this.#outbox.isClosed || this.#ending?.kind === "throw") return never();
    const isLate = this.#hasAdvanced && Date.now() > this.#began + LATEST_START_MS;
    if (isLate || this.#isSpoiled) return this.#suspend(NEXT_CALL);

    this.written.release();
    return this.#fly(async () => {
      await this.#storeFailures();
      if (options?.once)
        await this.#outbox.send({ kind: "store", text: JSON.stringify({ journal: { starting: name } }) });
      const end = await this.#perform(name, work);
      return this.#inFlight > 1 ? this.#order.inTurn(Infinity, end) : end();
    });
  }

  /** No wait or fault ends the call meanwhile. @param {() => Promise<unknown>} work */
  async #fly(work) {
    this.#inFlight += 1;
    try {
      return await work();
    } finally {
      this.#inFlight -= 1;
      if (this.#ending) this.#endWhenIdle();
    }
  }

  #storeFailures() {
    for (const journal of this.#failures.splice(0)) {
      this.#hasSteps = true;
      this.#failuresStored = this.#outbox.send({ kind: "store", text: JSON.stringify({ journal }) });
    }
    return this.#failuresStored;
  }

  /** Gives what ends the step. @param {string} name @param {(context: StepContext) => unknown} work */
  async #perform(name, work) {
    /** @type {Running} */
    const step = { name, text: "", state: "running" };
    const idempotencyKey = `${this.#call.idempotencyKey}:${encodeURIComponent(name)}`;
    try {
      const value = await running?.run(step, work, { idempotencyKey, signal: this.#call.signal });
      step.state = "finished";
      return () => this.#finish(step, value);
    } catch (error) {
      step.state = "failed";
      this.#storeUsageOf(step);
      if (step.text) this.#isSpoiled = true;
      return () => {
        this.#failures.push({ finished: name, error: messageOf(error) });
        throw error;
      };
    }
  }

  /** @param {Running} step @param {unknown} value */
  async #finish(step, value) {
    const { name } = step;
    const result = this.#json(value, `The result of the step "${name}"`);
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
    const name = this.#journal.number("(ask)");
    const finished = this.#take(name);
    return finished ? this.#replay(finished) : this.#suspend({ journal: { asking: name }, text, data });
  }

  /** @param {number} seconds */
  async sleep(seconds) {
    if (!Number.isFinite(seconds) || seconds < 0) return this.misuse("`sleep` takes seconds, as a number from 0.");
    if (this.#isInsideStep("`sleep`")) return never();
    const name = this.#journal.number("(sleep)");
    const finished = this.#take(name);
    await (finished ? this.#replay(finished) : this.#suspend({ journal: { sleeping: name, seconds } }));
  }

  /** @param {string} text */
  write(text) {
    if (typeof text !== "string") return void this.misuse(`\`write\` takes a string, and was given ${typeof text}.`);
    const step = running?.getStore();
    if (step?.state === "failed") return;
    if (step?.state === "finished") return void this.misuse(`The step "${step.name}" wrote after it had finished.`);
    if (step) step.text += text;
    this.written.add(text);
    if (this.#journal.isEmpty) this.written.release();
  }

  /** @param {string} text */
  progress(text) {
    const isOld = !this.#journal.isEmpty && !running?.getStore();
    if (!isOld) this.#outbox.add({ kind: "progress", text: JSON.stringify({ state: "working", text }) });
  }

  /** @param {Record<string, number | undefined>} counts */
  usage(counts) {
    if (!areCounts(counts)) return void this.misuse("`usage` takes whole numbers by name.");
    const step = running?.getStore();
    if (step) return this.#addUsageTo(step, counts);
    // Outside a step, the call comes again whenever the function does. So it is a step of its own.
    if (this.#hasSteps) {
      const name = this.#journal.number("(usage)");
      if (!this.#take(name)) this.#store({ journal: { finished: name }, usage: counts });
    } else if (this.#journal.isEmpty) {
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

  /** Fails the task if it is not JSON. @param {unknown} value @param {string} what */
  #json(value, what) {
    try {
      return strictJson(value);
    } catch (error) {
      const [why, member] =
        error instanceof NotJson ? [error.message, error.member] : ["it cannot be written, or holds itself"];
      this.misuse(`${what} is not JSON: ${why}.`, member && `The member "${member}".`);
      return undefined;
    }
  }

  /** Ends the call as a fault, once the steps beside the one that threw have been stored. @param {string} text */
  fail(text) {
    this.#ending = { kind: "throw", text };
    this.#endWhenIdle();
  }

  /** Ends the call. @param {Said} last */
  end(last) {
    if (this.#isSpoiled || last.kind === "wait") this.#storeFailures();
    this.written.release();
    this.#outbox.close(this.#isSpoiled ? { kind: "wait", text: JSON.stringify(NEXT_CALL) } : last);
  }

  /** Fails the task, whatever the function catches. @param {string} text @param {string} [detail] For the log. */
  misuse(text, detail) {
    this.#outbox.close({ kind: "misuse", text, name: detail });
    return never();
  }

  /** @param {string} what */
  #isInsideStep(what) {
    const outer = running?.getStore();
    if (outer?.state !== "running") return false;
    this.misuse(`${what} was called inside the step "${outer.name}". Call it before or after that step.`);
    return true;
  }

  /** @param {string} name */
  #take(name) {
    const finished = this.#journal.take(name);
    if (!finished) return undefined;
    if (this.#journal.isEmpty) this.#outbox.add({ kind: "replayed" });
    this.#hasSteps = true;
    this.written.add(finished.text ?? "");
    if (finished.place === this.#nextPlace) this.#nextPlace += 1;
    return finished;
  }

  /** @param {Finished} finished */
  #replay({ place, result, error }) {
    const end = () => {
      this.#nextPlace = Math.max(this.#nextPlace, place + 1);
      if (error !== undefined) throw new Error(error);
      return result;
    };
    const isNext = this.#inFlight === 0 && place < this.#nextPlace;
    return this.#fly(async () => (isNext ? end() : this.#order.inTurn(place, end)));
  }

  /** @param {object} update */
  #suspend(update) {
    this.#ending ??= { kind: "wait", text: this.#json(update, "The question") };
    this.#endWhenIdle();
    return never();
  }

  /** The pause lets whatever runs beside a wait start its next step. */
  #endWhenIdle() {
    setTimeout(() => {
      if (this.#inFlight > 0 || !this.#ending) return;
      if (this.#ending.kind === "throw") return this.#outbox.close(this.#ending);
      this.end(this.#ending);
    }, 0);
  }
}
