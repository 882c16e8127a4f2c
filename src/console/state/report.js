// A list that the server gives in pages, kept current as far as it has been read.

import { batch, signal } from "@preact/signals";
import { explain } from "../api/http.js";
import { pause, wake } from "./pace.js";

/** @template Row @typedef {(cursor: string, stop: AbortSignal) => Promise<{rows: Row[], cursor: string}>} ReadPage */

const REFRESH_MS = 5000;

/** @template Row */
export class Report {
  #readPage;
  #pages;
  /** Raised when a reading that is under way is already out of date. */
  #changes = 0;

  rows = signal(/** @type {Row[] | undefined} */ (undefined));
  hasMore = signal(false);
  problem = signal("");

  /** @param {ReadPage<Row>} readPage @param {number} pages How many to read at first. */
  constructor(readPage, pages) {
    this.#readPage = readPage;
    this.#pages = pages;
  }

  showMore() {
    this.#pages += 1;
    this.readAgain();
  }

  readAgain() {
    this.#changes += 1;
    wake();
  }

  /** @param {AbortSignal} stop */
  async keepLive(stop) {
    while (!stop.aborted) {
      const changes = this.#changes;
      let pages = 1;
      try {
        pages = await this.#read(stop);
      } catch (error) {
        this.problem.value = explain(error);
      }
      // A long list is read less often, so that it costs the server no more than a short one.
      if (changes === this.#changes) await pause(REFRESH_MS * pages, stop);
    }
  }

  /** Gives the number of pages. @param {AbortSignal} stop */
  async #read(stop) {
    /** @type {Row[]} */
    const rows = [];
    let cursor = "";
    let pages = 0;
    do {
      const page = await this.#readPage(cursor, stop);
      rows.push(...page.rows);
      cursor = page.cursor;
      pages += 1;
    } while (cursor && (pages < this.#pages || rows.length === 0));
    batch(() => {
      this.rows.value = rows;
      this.hasMore.value = cursor !== "";
      this.problem.value = "";
    });
    return pages;
  }
}
