// One call of a JavaScript agent's function. `src/platform/function.rs` calls these methods.

import { describe } from "./given.js";
import { Journal } from "./journal.js";
import { Outbox } from "./outbox.js";
import { Steps } from "./steps.js";
import { describeUpload } from "./upload.js";

/**
 * @import { Said } from "./outbox.js"
 * @import { Context, JavaScriptAgent, Turn } from "./types.js"
 */

const COMPLETED = JSON.stringify({ state: "completed" });
const NO_REPLY = { state: "failed", text: "The agent's function returned nothing." };

export class Execution {
  #agent;
  #env;
  #outbox = new Outbox();
  #aborter = new AbortController();
  #journal = new Journal();

  /** @param {JavaScriptAgent<any>} agent @param {object} env */
  constructor(agent, env) {
    this.#agent = agent;
    this.#env = env;
  }

  /** @param {string} json */
  addStep(json) {
    this.#journal.add(json);
  }

  /** @param {string} turn @param {string} headers Both are JSON. */
  start(turn, headers) {
    const given = JSON.parse(headers);
    const call = { idempotencyKey: given["idempotency-key"], signal: this.#aborter.signal };
    const steps = new Steps(this.#outbox, this.#journal, call);
    /** @type {Context<any>} */
    const context = {
      ...call,
      env: this.#env,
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
        const part = new Promise((reply) =>
          this.#outbox.add({ kind: "upload", name, response: asBytes(response), reply }),
        );
        return JSON.parse(await part);
      },
      conversation: async () => JSON.parse(String(await this.#outbox.send({ kind: "conversation" }))),
    };
    // Not at once, since the wasm is on the stack. No closure has the turn, which may be megabytes.
    Promise.resolve(turn)
      .then((json) => this.#agent.run(/** @type {Turn} */ (JSON.parse(json)), context))
      .then((reply) => steps.end(ending(reply)))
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
  if (reply instanceof Response) return { kind: "response", response: asBytes(reply) };
  if (reply === undefined || reply === null)
    return { kind: "return", text: JSON.stringify(NO_REPLY), ifWritten: COMPLETED };
  const text = JSON.stringify(typeof reply === "string" ? { text: reply } : reply);
  return { kind: "return", text, ifWritten: reply === "" ? COMPLETED : undefined };
}

/**
 * A stream that is made in JavaScript may hold anything. This makes it one of bytes, as off the network.
 *
 * @param {Response} response
 */
function asBytes(response) {
  if (!response.body) return response;
  const { IdentityTransformStream } = /** @type {any} */ (globalThis);
  return new Response(response.body.pipeThrough(new IdentityTransformStream()), response);
}
