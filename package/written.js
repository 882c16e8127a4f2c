// Passes on the answer that one call of a function writes.

/** @import { Outbox } from "./outbox.js" */

export class Written {
  #outbox;
  /** Text that is written again is handed over in one piece, which the task compares with its own. @type {string | undefined} */
  #held;
  /** The first half of a character, whose second half is in the next write. */
  #half = "";
  isEmpty = true;

  /** @param {Outbox} outbox @param {boolean} isWrittenAgain */
  constructor(outbox, isWrittenAgain) {
    this.#outbox = outbox;
    if (isWrittenAgain) this.#held = "";
  }

  /** @param {string} text */
  add(text) {
    if (text === "") return;
    this.isEmpty = false;
    if (this.#held === undefined) this.#send("write", this.#half + text);
    else this.#held += text;
  }

  release() {
    if (this.#held !== undefined) this.#send("rewrite", this.#held);
    this.#held = undefined;
  }

  /** @param {"write" | "rewrite"} kind @param {string} text */
  #send(kind, text) {
    this.#half = /[\ud800-\udbff]$/.test(text.slice(-1)) ? text.slice(-1) : "";
    this.#outbox.add({ kind, text: this.#half ? text.slice(0, -1) : text });
  }
}
