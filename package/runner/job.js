// One job: it runs the function, and turns what that says into callbacks.

import { setMaxListeners } from "node:events";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { Execution } from "../execution.js";
import { explain } from "../explain.js";
import { Activity } from "./activity.js";
import { Callbacks } from "./callbacks.js";
import { upload } from "./files.js";
import { Refusal, insist } from "./wire.js";

/**
 * @import { Said } from "../outbox.js"
 * @import { Turn } from "../types.js"
 *
 * @typedef {object} Runner
 * @property {string} url
 * @property {import("../runner.js").Run} run
 * @property {import("./pulse.js").Pulse} pulse
 * @property {AbortSignal} draining It takes no more jobs, and starts no more steps.
 * @property {AbortSignal} overdue Its jobs are to be handed back now.
 * @property {boolean} [hasAbandonedWork] One was handed back while its function still ran.
 *
 * @typedef {Turn & {
 *   callback: {url: string, token: string}, heartbeatSeconds: number, isRepeat: boolean, answerId: string, headers: object
 * }} Given
 */

/** An older job may be about to go to another runner, which happens 10 s after its take. */
const OLDEST_UNCONFIRMED_MS = 5000;
/** How long the last callback is tried for, once the runner is overdue. */
const FAREWELL_MS = 1500;
const NO_RESPONSE = "A runner's function cannot return a Response. Use `write`, `upload`, or return the answer.";

export class Job {
  /** Resolves once the server has its ending, or has no more use for it. */
  told = Promise.resolve();
  #runner;
  #given;
  #execution;
  #callbacks;
  #activity = new Activity();
  #requests = new AbortController();
  /** Those that run only once, and have not finished. @type {Set<string>} */
  #onceSteps = new Set();
  /** Set once its last callback is on its way, or is not needed. @type {Promise<unknown> | undefined} */
  #ending;

  /** @param {Runner} runner @param {Given} given */
  constructor(runner, given) {
    this.#runner = runner;
    this.#given = given;
    setMaxListeners(0, this.#requests.signal, runner.draining, runner.overdue);
    this.#callbacks = new Callbacks(given, this.#requests.signal, (error) => this.#onError(error));
    this.#execution = new Execution(
      { run: (turn, context) => this.#activity.watch(runner.run, turn, context) },
      { env: process.env, isTimeToStop: () => runner.draining.aborted, forReading: (response) => response },
    );
  }

  /**
   * Returns when its slot is free. Its ending may still be on its way then: see `told`.
   *
   * @param {number} ageMs The most time that may have passed since its take.
   * @param {Promise<void>} lastTold The function may block or crash, so the slot's last ending goes first.
   */
  async work(ageMs, lastTold) {
    const { callback, heartbeatSeconds } = this.#given;
    const { pulse, overdue } = this.#runner;
    const stopBeating = pulse.start({ ...callback, heartbeatSeconds }, () => this.#drop());
    const onOverdue = () => this.#handBackIfOverdue();
    overdue.addEventListener("abort", onOverdue);
    const began = Date.now();
    await lastTold;
    await this.#follow(ageMs + Date.now() - began).catch((error) => this.#onError(error));
    this.told = Promise.resolve(this.#ending).then(() => {
      this.#drop();
      stopBeating();
      overdue.removeEventListener("abort", onOverdue);
    });
    // A function that has returned is idle by the next turn of the event loop.
    await nextTurn();
    while (!this.#activity.isIdle && !overdue.aborted) await sleep(20);
    this.#runner.hasAbandonedWork ||= !this.#activity.isIdle;
  }

  /** @param {number} ageMs */
  async #follow(ageMs) {
    const { steps = [], headers, isRepeat, ...turn } = this.#given;
    if (this.#runner.draining.aborted) return this.#release();
    // A job that kills its runner at once must be heard from first, or it would never use an attempt.
    if (isRepeat || ageMs > OLDEST_UNCONFIRMED_MS) await this.#callbacks.send({});
    if (this.#ending) return;
    for (const step of steps) this.#execution.addStep(JSON.stringify(step));
    this.#execution.start(JSON.stringify(turn), JSON.stringify(headers));
    for (let reply; !this.#ending;) {
      const said = await this.#execution.next(reply);
      if (!this.#ending) reply = await this.#take(said);
    }
  }

  /** Gives any reply to the function. @param {Said} said @returns {Promise<string | undefined>} */
  async #take(said) {
    const { kind, name, text = "" } = said;
    if (kind === "write" || kind === "rewrite") this.#callbacks.write(text);
    else if (kind === "progress") this.#callbacks.progress(JSON.parse(text).text);
    else if (kind === "store") await this.#store(JSON.parse(text));
    else if (kind === "upload") void this.#upload(said);
    else if (kind === "conversation") return this.#conversation();
    else if (kind === "wait") this.#end(JSON.parse(text));
    else if (kind === "return") this.#end({ reply: JSON.parse(text || "null") ?? {} });
    else if (kind === "response") this.#fail(NO_RESPONSE);
    else if (kind === "misuse") this.#fail(text);
    else if (kind === "throw") this.#fault(name === undefined ? "function" : `step "${name}"`, text);
    return undefined;
  }

  /** @param {{journal?: {starting?: string, finished?: string}}} update */
  async #store(update) {
    const { starting, finished } = update.journal ?? {};
    if (starting) this.#onceSteps.add(starting);
    await this.#callbacks.send(update);
    if (finished && this.#onceSteps.delete(finished)) this.#handBackIfOverdue();
  }

  /** @param {Said} said */
  async #upload({ name, response = new Response(""), resolve, reject }) {
    const server = { url: this.#runner.url, token: this.#given.callback.token };
    try {
      resolve?.(JSON.stringify(await upload(server, name, response, this.#requests.signal)));
    } catch (error) {
      if (error instanceof Refusal) this.#onError(error);
      else reject?.(error);
    }
  }

  async #conversation() {
    const { url, token } = this.#given.callback;
    return (await insist({ url: `${url}/conversation`, token }, this.#requests.signal)).text;
  }

  /** A step that runs only once is waited for, since its task would fail without it. */
  #handBackIfOverdue() {
    if (!this.#runner.overdue.aborted) return;
    const [step] = this.#ending ? [] : this.#onceSteps;
    if (step) return this.#log(`Waiting for the step "${step}", which runs only once.`);
    this.#release();
    setTimeout(() => this.#requests.abort(), FAREWELL_MS).unref();
  }

  #release() {
    this.#close(() => this.#callbacks.endWith({ release: true }));
  }

  /** @param {string} thrower @param {string} exception */
  #fault(thrower, exception) {
    const message = `The agent's ${thrower} threw an exception.`;
    this.#log(`${message} ${exception}`);
    this.#close(() =>
      this.#callbacks.endWith({ fault: { message, exception: exception.slice(0, 500).toWellFormed() } }),
    );
  }

  /** @param {string} text */
  #fail(text) {
    this.#close(() => this.#sendFailure(text));
  }

  /** @param {string} text */
  #sendFailure(text) {
    this.#log(text);
    return this.#callbacks.endWith({ state: "failed", text });
  }

  /** @param {object} update */
  #end(update) {
    this.#close(() =>
      this.#callbacks.end(update).catch((error) => (isInvalid(error) ? this.#sendFailure(notValid(error)) : undefined)),
    );
  }

  /** @param {unknown} error */
  #onError(error) {
    if (isInvalid(error)) this.#fail(notValid(error));
    else this.#drop();
  }

  /** The first ending counts. @param {() => Promise<unknown>} send */
  #close(send) {
    this.#ending ??= send().catch(() => {});
    this.#execution.stop();
  }

  /** The job is over, and there is nothing more to tell. */
  #drop() {
    this.#close(async () => {});
    this.#requests.abort();
  }

  /** @param {string} text */
  #log(text) {
    console.error(`a2a-edge: task ${this.#given.task.id}: ${JSON.stringify(text)}`);
  }
}

/** @param {unknown} error */
function isInvalid(error) {
  return error instanceof Refusal && !error.endsJob;
}

/** @param {unknown} error */
function notValid(error) {
  return `The server refused what the agent's function gave. ${explain(error)}`;
}
