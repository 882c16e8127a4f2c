// Names the steps of one call of a function, and finds those that earlier calls have finished.

/** @typedef {{name: string, place: number, result?: unknown, text?: string}} Finished */

export class Journal {
  /** Those that the function has not come to yet. @type {Map<string, Finished>} */
  #finished = new Map();
  /** @type {Map<string, number>} */
  #counts = new Map();
  /** @type {Set<string>} */
  #names = new Set();

  /** In the order in which they were stored. @param {string} json */
  add(json) {
    const step = JSON.parse(json);
    if (!this.#finished.has(step.name)) this.#finished.set(step.name, { ...step, place: this.#finished.size });
  }

  get isEmpty() {
    return this.#finished.size === 0;
  }

  /** `name`, then `name#2`, and so on. @param {string} base */
  number(base) {
    let count = this.#counts.get(base) ?? 0;
    let name;
    do name = ++count === 1 ? base : `${base}#${count}`;
    while (this.#names.has(name));
    this.#counts.set(base, count);
    this.#names.add(name);
    return name;
  }

  /** @param {string} name */
  take(name) {
    const finished = this.#finished.get(name);
    this.#finished.delete(name);
    return finished;
  }
}
