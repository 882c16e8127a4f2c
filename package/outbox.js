// What a function has to say to its task. The task takes one thing at a time, and asks for the next
// only once it has dealt with the last. `src/agent/javascript.rs` or `runner/job.js` is the other side.

/**
 * @typedef {object} Said
 * @property {"write" | "rewrite" | "progress" | "store" | "replayed" | "conversation" | "upload" | "wait" | "return" | "response" | "misuse" | "throw"} kind
 * @property {string} [text]
 * @property {string} [name] Of the step or the file that it is about, or for a misuse what only the log may show.
 * @property {string} [ifWritten] The text instead, if the function has written by the end of its call.
 * @property {Response} [response]
 * @property {(json: string) => void} [resolve] For an upload, which the task does not wait for.
 * @property {(cause: unknown) => void} [reject]
 *
 * @typedef {Said & {settle?: (reply?: string) => void}} Item
 */

export class Outbox {
  /** @type {Item[]} */
  #items = [];
  /** @type {Item | undefined} */
  #taken;
  /** @type {((said: Said) => void) | undefined} */
  #hand;
  #isClosed = false;

  /** @param {Item} item */
  add(item) {
    if (this.#isClosed) return;
    const last = this.#items.at(-1);
    if (item.kind === "write" && last?.kind === "write") last.text += item.text ?? "";
    else this.#items.push(item);
    this.#handOver();
  }

  /**
   * Resolves once the task has dealt with it, and never if the call ends first.
   *
   * @param {Said} said
   * @returns {Promise<string | undefined>}
   */
  send(said) {
    return new Promise((settle) => this.add({ ...said, settle }));
  }

  /** Nothing that is said afterwards is heard. @param {Said} [last] */
  close(last) {
    if (last) this.add(last);
    this.#isClosed = true;
  }

  get isClosed() {
    return this.#isClosed;
  }

  /** @param {string} [reply] To the last that was taken. @returns {Promise<Said>} */
  next(reply) {
    this.#taken?.settle?.(reply);
    this.#taken = undefined;
    return new Promise((hand) => {
      this.#hand = hand;
      this.#handOver();
    });
  }

  /** The task asks no more. A promise that the wasm awaits is freed only once it has settled. */
  abandon() {
    this.#isClosed = true;
    this.#items = [{ kind: "throw" }];
    this.#handOver();
  }

  #handOver() {
    if (!this.#hand || this.#items.length === 0) return;
    const hand = this.#hand;
    this.#hand = undefined;
    this.#taken = this.#items.shift();
    hand(/** @type {Item} */ (this.#taken));
  }
}
