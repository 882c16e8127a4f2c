// The answer that one call of a function has written, and which of its steps wrote each part.

/** @import { Outbox } from "./outbox.js" */

export class Written {
  #outbox;
  /** @type {{text: string, by?: object}[]} */
  #parts = [];
  /** The first half of a character, whose second half is in the next write. */
  #half = "";
  #isHeld;

  /**
   * @param {Outbox} outbox
   * @param {boolean} isHeld Text that is written again is handed over in one piece, which the task compares with its own.
   */
  constructor(outbox, isHeld) {
    this.#outbox = outbox;
    this.#isHeld = isHeld;
  }

  get isEmpty() {
    return this.#parts.length === 0;
  }

  /** @param {string} text @param {object} [by] */
  add(text, by) {
    if (text === "") return;
    const last = this.#parts.at(-1);
    if (last && last.by === by) last.text += text;
    else this.#parts.push({ text, by });
    if (!this.#isHeld) this.#send("write", this.#half + text);
  }

  /** @param {object} step */
  takeBack(step) {
    this.#parts = this.#parts.filter(({ by }) => by !== step);
    if (!this.#isHeld) this.#sendAll();
  }

  release() {
    if (!this.#isHeld) return;
    this.#isHeld = false;
    this.#sendAll();
  }

  #sendAll() {
    this.#send("rewrite", this.#parts.map(({ text }) => text).join(""));
  }

  /** @param {"write" | "rewrite"} kind @param {string} text */
  #send(kind, text) {
    this.#half = /[\ud800-\udbff]$/.test(text.slice(-1)) ? text.slice(-1) : "";
    this.#outbox.add({ kind, text: this.#half ? text.slice(0, -1) : text });
  }
}
