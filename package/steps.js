// The steps of one call of a function. The task keeps the journal and judges each entry, and this only
// runs the steps and says what happened. `src/task/steps.rs` has the argument.
//
// The function only ever hears of a step that is stored. A fault ends the call as a wait does, with no `catch` to
// see it, so each call takes the path that the journal has.

import { areCounts, describe, problemWithStep } from "./given.js";
import { Order } from "./order.js";
import { NotJson, strictJson } from "./strict-json.js";
import { Written } from "./written.js";

/**
 * @import { AsyncLocalStorage } from "node:async_hooks"
 * @import { Finished, Journal } from "./journal.js"
 * @import { Outbox, Said } from "./outbox.js"
 * @import { StepContext, StepOptions } from "./types.js"
 *
 * @typedef {{name: string, text: string, usage?: Record<string, number | undefined>, state: "running" | "finished" | "failed", began: number}} Running
 */

/** See src/entry/hooks.js. A runner has none. */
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
  #written;
  #journal;
  #hasSteps = false;
  #hasAdvanced = false;
  #inFlight = 0;
  #order = new Order();
  /** What ends this call, once no step is in flight. @type {Said | undefined} */
  #ending;
  #isTimeToStop;

  /**
   * @param {Outbox} outbox
   * @param {Journal} journal
   * @param {StepContext} call The key and the signal of the whole call.
   * @param {(hasAdvanced: boolean) => boolean} isTimeToStop Whether the next step is to be left to a new call.
   */
  constructor(outbox, journal, call, isTimeToStop) {
    this.#isTimeToStop = isTimeToStop;
    this.#outbox = outbox;
    this.#journal = journal;
    this.#call = call;
    this.#written = new Written(outbox, !journal.isEmpty);
  }

  /** @param {string} base @param {(context: StepContext) => unknown} work @param {StepOptions} [options] */
  async step(base, work, options) {
    if (!running) return this.misuse("Steps need Node.js compatibility. Set the compatibility flag nodejs_compat.");
    const problem = problemWithStep(base, work, options);
    if (problem) return this.misuse(problem);
    if (this.#isOutOfPlace(`The step "${base}"`)) return never();
    const name = this.#journal.number(base.toWellFormed());
    const finished = this.#take(name);
    if (finished) return this.#replay(finished);
    // Work beside a wait goes on.
    if (this.#outbox.isClosed || (this.#ending && this.#ending.kind !== "wait")) return never();
    if (this.#isTimeToStop(this.#hasAdvanced)) return this.#suspend({ journal: { seconds: 0 } });

    this.#written.release();
    const outcome = await this.#fly(() => this.#perform(name, work, options));
    return outcome ? outcome.result : never();
  }

  /** The call does not end meanwhile. @template T @param {() => Promise<T>} work */
  async #fly(work) {
    this.#inFlight += 1;
    try {
      return await work();
    } finally {
      this.#inFlight -= 1;
      if (this.#ending) this.#endWhenIdle();
    }
  }

  /** Gives nothing if it throws. @param {string} name @param {(context: StepContext) => unknown} work @param {StepOptions} [options] */
  async #perform(name, work, options) {
    if (options?.once)
      await this.#outbox.send({ kind: "store", text: JSON.stringify({ journal: { starting: name } }) });
    /** @type {Running} */
    const step = { name, text: "", state: "running", began: Date.now() };
    const idempotencyKey = `${this.#call.idempotencyKey}:${encodeURIComponent(name)}`;
    /** @type {unknown} */
    let value;
    try {
      value = await running?.run(step, work, { idempotencyKey, signal: this.#call.signal });
    } catch (error) {
      step.state = "failed";
      this.#storeUsageOf(step);
      this.end({ kind: "throw", name, text: describe(error) });
      return undefined;
    }
    step.state = "finished";
    const finish = () => this.#finish(step, value);
    return { result: await (this.#inFlight > 1 ? this.#order.inTurn(Infinity, finish) : finish()) };
  }

  /** @param {Running} step @param {unknown} value */
  async #finish(step, value) {
    const { name } = step;
    const result = this.#json(value, `The result of the step "${name}"`);
    if (hooks?.beforeStepIsStored) await hooks.beforeStepIsStored(name);
    const seconds = Math.max(Date.now() - step.began, 0) / 1000;
    const described = JSON.stringify({ finished: name, seconds, text: step.text.toWellFormed() || undefined });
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
    if (this.#isOutOfPlace("`ask`")) return never();
    const name = this.#journal.number("(ask)");
    const finished = this.#take(name);
    return finished ? this.#replay(finished) : this.#suspend({ journal: { asking: name }, text, data });
  }

  /** @param {number} seconds */
  async sleep(seconds) {
    if (!Number.isFinite(seconds) || seconds < 0) return this.misuse("`sleep` takes seconds, as a number from 0.");
    if (this.#isOutOfPlace("`sleep`")) return never();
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
    this.#written.add(text);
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

  /** Ends the call, once no step is in flight. The first fault counts before all else. @param {Said} last */
  end(last) {
    if (this.#ending?.kind !== "throw") this.#ending = last;
    this.#endWhenIdle();
  }

  /** Fails the task, whatever the function catches. @param {string} text @param {string} [detail] For the log. */
  misuse(text, detail) {
    this.#outbox.close({ kind: "misuse", text, name: detail });
    return never();
  }

  /** The task reads only the Response by then, so it is that which must fail. @param {string} what */
  requireUnreturned(what) {
    if (this.#ending?.kind === "response") throw new Error(`${what} was called after the function had returned.`);
  }

  /** @param {string} what */
  #isOutOfPlace(what) {
    this.requireUnreturned(what);
    const outer = running?.getStore();
    if (outer?.state !== "running") return false;
    this.misuse(`${what} was called inside the step "${outer.name}". Call it before or after that step.`);
    return true;
  }

  /** @param {string} name */
  #take(name) {
    const finished = this.#journal.take(name);
    if (!finished) return undefined;
    this.#hasSteps = true;
    this.#written.add(finished.text ?? "");
    if (this.#journal.isEmpty) {
      this.#written.release();
      this.#outbox.add({ kind: "replayed" });
    }
    return finished;
  }

  /** @param {Finished} finished */
  #replay({ place, result }) {
    return this.#fly(() => this.#order.inTurn(place, () => result));
  }

  /** @param {object} update */
  #suspend(update) {
    this.#ending ??= { kind: "wait", text: this.#json(update, "The question") };
    this.#endWhenIdle();
    return never();
  }

  #endWhenIdle() {
    const close = () => {
      if (this.#inFlight > 0 || !this.#ending) return;
      if (!this.#written.isEmpty) this.#ending.text = this.#ending.ifWritten ?? this.#ending.text;
      this.#written.release();
      this.#outbox.close(this.#ending);
    };
    // The pause lets whatever runs beside a wait start its next step.
    if (this.#ending?.kind === "wait") setTimeout(close, 0);
    else close();
  }
}
