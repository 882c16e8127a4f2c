// One of the operator's lists, kept current as far as it has been read.

/** @import { Rows } from "../api/admin.js" */
import { batch, signal } from "@preact/signals";
import { getPage } from "../api/admin.js";
import { explain } from "../api/http.js";
import { pause, wake } from "./pace.js";

const REFRESH_MS = 5000;

/** @template {keyof Rows} Name */
export class Report {
  #name;
  #query;
  #pages;
  /** Raised when a reading that is under way is already out of date. */
  #changes = 0;

  rows = signal(/** @type {Rows[Name][] | undefined} */ (undefined));
  hasMore = signal(false);
  problem = signal("");

  /** @param {Name} name @param {Record<string, string>} query @param {number} pages How many to read at first. */
  constructor(name, query, pages) {
    this.#name = name;
    this.#query = query;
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
    /** @type {Rows[Name][]} */
    const rows = [];
    let cursor = "";
    let pages = 0;
    do {
      const page = await getPage(this.#name, { ...this.#query, cursor }, stop);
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
