// A function hears of its steps' ends in the journal's order, on every call. So branches that run side by
// side start their next steps in the same order each time, and a name that they share gets the same numbers.

export class Order {
  /** Earliest first. @type {{place: number, resume: (nothing?: unknown) => void}[]} */
  #waiting = [];
  #isTaken = false;

  /**
   * Ends one step at a time, each once all that followed at once from the last has run.
   *
   * @param {number} place In the journal.
   * @param {() => unknown} end
   */
  async inTurn(place, end) {
    await new Promise((resume) => {
      const before = this.#waiting.findLastIndex((other) => other.place <= place);
      this.#waiting.splice(before + 1, 0, { place, resume });
      this.#passOn();
    });
    try {
      return await end();
    } finally {
      this.#isTaken = false;
      this.#passOn();
    }
  }

  #passOn() {
    if (this.#isTaken || this.#waiting.length === 0) return;
    this.#isTaken = true;
    setTimeout(() => this.#waiting.shift()?.resume(), 0);
  }
}
