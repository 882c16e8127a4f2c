// One job's updates, in their order. Text and notes go in batches, since each callback is a row.

import { insist } from "./wire.js";

const BATCH_MS = 100;

export class Callbacks {
  #callback;
  #answerId;
  #signal;
  #onRefusal;
  #count = 0;
  /** @type {Promise<unknown>} */
  #sent = Promise.resolve();
  #isFlushDue = false;
  #text = "";
  /** @type {string | undefined} */
  #note;
  #hasWritten = false;

  /**
   * @param {{callback: {url: string, token: string}, answerId: string}} job
   * @param {AbortSignal} signal
   * @param {(error: unknown) => void} onRefusal For a batch, which nobody waits for.
   */
  constructor({ callback, answerId }, signal, onRefusal) {
    this.#callback = callback;
    this.#answerId = answerId;
    this.#signal = signal;
    this.#onRefusal = onRefusal;
  }

  /** @param {string} text */
  write(text) {
    this.#text += text;
    this.#flushSoon();
  }

  /** @param {string} note */
  progress(note) {
    this.#note = note;
    this.#flushSoon();
  }

  /** With the text and the note that wait. It resolves once it is stored. @param {object} update */
  send(update) {
    return this.#inTurn(() => ({ text: this.#takeNote(), ...update, artifacts: this.#takeText(false) }));
  }

  /** The job's last. Text that only an earlier runner wrote is taken back. @param {object} update */
  end(update) {
    return this.#inTurn(() => {
      this.#note = undefined;
      const withdrawal = { artifactId: this.#answerId, parts: [], lastChunk: true };
      return { ...update, artifacts: this.#takeText("reply" in update) ?? (this.#hasWritten ? [] : [withdrawal]) };
    });
  }

  /** Whatever waits is dropped. @param {object} update */
  endWith(update) {
    return this.#inTurn(() => {
      this.#text = "";
      this.#note = undefined;
      return update;
    });
  }

  #flushSoon() {
    const flush = () => {
      this.#isFlushDue = false;
      return this.#text === "" && this.#note === undefined
        ? undefined
        : { text: this.#takeNote(), artifacts: this.#takeText(false) };
    };
    if (this.#isFlushDue) return;
    this.#isFlushDue = true;
    setTimeout(() => this.#inTurn(flush).catch(this.#onRefusal), BATCH_MS).unref();
  }

  #takeNote() {
    const note = this.#note;
    this.#note = undefined;
    return note;
  }

  /** The first replaces all that earlier runners wrote. @param {boolean} lastChunk */
  #takeText(lastChunk) {
    if (this.#text === "" && !(lastChunk && this.#hasWritten)) return undefined;
    const chunk = { artifactId: this.#answerId, parts: [{ text: this.#text }], append: this.#hasWritten, lastChunk };
    this.#text = "";
    this.#hasWritten = true;
    return [chunk];
  }

  /** The update is made only when its turn has come. @param {() => object | undefined} make */
  #inTurn(make) {
    const post = () => {
      const update = make();
      const headers = { "idempotency-key": String(++this.#count) };
      return update && insist({ ...this.#callback, headers, body: JSON.stringify(update) }, this.#signal);
    };
    const sent = this.#sent.then(post);
    this.#sent = sent.catch(() => {});
    return sent;
  }
}
