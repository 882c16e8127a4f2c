// One call of a JavaScript agent's function. `src/platform/function.rs` calls these methods, and so does `runner/job.js`.

import { describe } from "./given.js";
import { Journal } from "./journal.js";
import { Outbox } from "./outbox.js";
import { Steps } from "./steps.js";
import { describeUpload } from "./upload.js";

/**
 * @import { Said } from "./outbox.js"
 * @import { Context, JavaScriptAgent, Turn } from "./types.js"
 *
 * @typedef {object} Place Where the function runs.
 * @property {object} env
 * @property {(hasAdvanced: boolean) => boolean} isTimeToStop Whether the next step is to be left to a new call.
 * @property {(response: Response, onError?: (error: unknown) => void) => Response} forReading
 */

const COMPLETED = JSON.stringify({ state: "completed" });
const NO_REPLY = { state: "failed", text: "The agent's function returned nothing." };

export class Execution {
  #agent;
  #place;
  #outbox = new Outbox();
  #aborter = new AbortController();
  #journal = new Journal();

  /** @param {Pick<JavaScriptAgent<any>, "run">} agent @param {Place} place */
  constructor(agent, place) {
    this.#agent = agent;
    this.#place = place;
  }

  /** @param {string} json */
  addStep(json) {
    this.#journal.add(json);
  }

  /** @param {string} turn @param {string} headers Both are JSON. */
  start(turn, headers) {
    const given = JSON.parse(headers);
    const call = { idempotencyKey: given["idempotency-key"], signal: this.#aborter.signal };
    const { env, isTimeToStop, forReading } = this.#place;
    const steps = new Steps(this.#outbox, this.#journal, call, isTimeToStop);
    /** @type {Context<any>} */
    const context = {
      ...call,
      env,
      headers: new Headers(given),
      step: (name, work, options) => /** @type {Promise<any>} */ (steps.step(name, work, options)),
      ask: (question) => /** @type {Promise<any>} */ (steps.ask(question)),
      sleep: (seconds) => steps.sleep(seconds),
      write: (text) => steps.write(text),
      progress: (text) => steps.progress(text),
      usage: (counts) => steps.usage(counts),
      upload: async (body, options) => {
        steps.requireUnreturned("`upload`");
        const { name, response } = describeUpload(body, options);
        const { promise, resolve, reject } = Promise.withResolvers();
        this.#outbox.add({ kind: "upload", name, response: forReading(response, reject), resolve, reject });
        return promise.then(JSON.parse, (cause) => {
          throw cause instanceof Error ? cause : new Error(`The upload failed: ${cause}`);
        });
      },
      conversation: async () => JSON.parse(String(await this.#outbox.send({ kind: "conversation" }))),
    };
    // Not at once, since the wasm is on the stack. No closure has the turn, which may be megabytes.
    Promise.resolve(turn)
      .then((json) => this.#agent.run(/** @type {Turn} */ (JSON.parse(json)), context))
      .then((reply) =>
        steps.end(reply instanceof Response ? { kind: "response", response: forReading(reply) } : ending(reply)),
      )
      .catch((error) => steps.end({ kind: "throw", text: describe(error) }));
  }

  /** @param {string} [reply] */
  next(reply) {
    return this.#outbox.next(reply);
  }

  stop() {
    this.#outbox.abandon();
    Promise.resolve().then(() => this.#aborter.abort());
  }
}

/** @param {unknown} reply @returns {Said} */
function ending(reply) {
  if (reply === undefined || reply === null)
    return { kind: "return", text: JSON.stringify(NO_REPLY), ifWritten: COMPLETED };
  const text = JSON.stringify(typeof reply === "string" ? { text: reply } : reply);
  return { kind: "return", text, ifWritten: reply === "" ? COMPLETED : undefined };
}
