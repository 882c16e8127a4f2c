// The list of tasks under one filter, kept live however far back it has been read.
//
// A task that changes moves to the front of the server's list, so reading the first page again finds
// it. One that is deleted, or leaves the filter, only shows by its absence. So the pages behind the
// rows that are on the screen are read again too, and the cost does not grow with the list.

/** @import { Summary } from "../types.js" */
import { batch, computed, signal } from "@preact/signals";
import { explain } from "../api/http.js";
import { listTasks } from "../api/tasks.js";
import { statusNamed, statusOfTask } from "../model/status.js";
import { pause } from "./pace.js";
import { learn, shouldBeListed, taskOf } from "./tasks.js";

/** Where a page starts: its cursor, and the time of the row before it. @typedef {{cursor: string, before: number}} Page */

/** @type {Page} */
const FIRST_PAGE = { cursor: "", before: Infinity };
const PAGE_SIZE = 50;
const REFRESH_MS = 3000;
const MAX_PAGES_AT_ONCE = 4;
/** New tasks push old ones off the end once there are this many more than were asked for. */
const SPARE_ROWS = 200;

/** @param {Summary} task */
const timeOf = (task) => Date.parse(task.updated_at);

export class Listing {
  #status;
  #agent;
  /** Each task that was listed, and the page to look for it on. */
  #members = signal(/** @type {Map<string, Page>} */ (new Map()));
  #wanted = PAGE_SIZE;
  #stop = new AbortController().signal;

  /** The page after the last that was read, unless there is none. */
  older = signal(/** @type {Page | undefined} */ (undefined));
  isLoaded = signal(false);
  isLoadingOlder = signal(false);
  problem = signal("");
  /** The view keeps this to the places of the rows that can be seen. */
  onScreen = { first: 0, last: 20 };

  rows = computed(() => {
    const tasks = [...this.#members.value.keys()].flatMap((id) => taskOf(id).summary.value ?? []);
    return tasks.filter((task) => this.#admits(task)).sort((a, b) => timeOf(b) - timeOf(a));
  });

  /** @param {string} status @param {string} agent */
  constructor(status, agent) {
    this.#status = statusNamed(status);
    this.#agent = agent;
  }

  get ids() {
    return new Set(this.#members.value.keys());
  }

  /** @param {Summary} task */
  #admits(task) {
    if (this.#agent && task.agent !== this.#agent) return false;
    return !this.#status || statusOfTask(task) === this.#status;
  }

  /** Shows a task that was made here, before the server lists it. @param {string} id */
  add(id) {
    this.#members.value = new Map(this.#members.peek()).set(id, FIRST_PAGE);
  }

  /** @param {AbortSignal} stop */
  async keepLive(stop) {
    this.#stop = stop;
    while (!stop.aborted) {
      await this.#reporting(() => this.#refresh());
      await pause(REFRESH_MS, stop);
    }
  }

  async showOlder() {
    if (this.isLoadingOlder.peek()) return;
    this.isLoadingOlder.value = true;
    const shown = this.rows.peek().length;
    await this.#reporting(async () => {
      // The server counts a task that waits as working, so a page may add no row.
      for (let pages = 0; pages < MAX_PAGES_AT_ONCE && this.rows.peek().length <= shown; pages += 1) {
        const page = this.older.peek();
        if (!page) return;
        this.#wanted = this.#members.peek().size + PAGE_SIZE;
        await this.#read(page);
      }
    });
    this.isLoadingOlder.value = false;
  }

  /** @param {() => Promise<void>} job */
  async #reporting(job) {
    const stop = this.#stop;
    try {
      await job();
      this.problem.value = "";
    } catch (error) {
      if (!stop.aborted) this.problem.value = explain(error);
    }
  }

  async #refresh() {
    const second = await this.#read(FIRST_PAGE);
    const visible = this.rows.peek().slice(this.onScreen.first, this.onScreen.last + 1);
    const unchecked = visible.filter((task) => second && timeOf(task) < second.before);
    if (unchecked.length > 0) {
      const oldest = timeOf(unchecked[unchecked.length - 1]);
      let page = this.#members.peek().get(unchecked[0].id);
      for (let pages = 0; page && page.before >= oldest && pages < MAX_PAGES_AT_ONCE; pages += 1) {
        page = await this.#read(page);
      }
    }
    this.#trim();
    // Under "Working", whole pages may be of tasks that wait.
    if (this.older.peek() && this.rows.peek().length < this.onScreen.last) await this.showOlder();
  }

  /** Makes the list agree with one of the server's pages, and gives the next. @param {Page} page */
  async #read(page) {
    const askedAt = performance.now();
    const query = { ...this.#status?.rest, agent: this.#agent, limit: String(PAGE_SIZE), cursor: page.cursor };
    const { tasks, next_cursor } = await listTasks(query, this.#stop);
    const next = next_cursor ? { cursor: next_cursor, before: Math.min(page.before, ...tasks.map(timeOf)) } : undefined;

    const members = new Map(this.#members.peek());
    for (const [id, itsPage] of members) {
      const task = taskOf(id).summary.peek();
      const wasHere = itsPage.cursor === page.cursor;
      if (!task) {
        members.delete(id);
      } else if (next && timeOf(task) <= next.before) {
        if (wasHere) members.set(id, next);
      } else if ((wasHere || timeOf(task) < page.before) && shouldBeListed(id, askedAt)) {
        members.delete(id);
      }
    }
    for (const task of tasks) members.set(task.id, page);

    const older = this.older.peek();
    // With no row beyond this page, nothing else would lead to the next.
    const endsList = !older && members.size === tasks.length;
    const reachesFurther =
      !this.isLoaded.peek() || !next || older === page || endsList || (older && next.before < older.before);
    batch(() => {
      tasks.forEach(learn);
      this.#members.value = members;
      if (reachesFurther) this.older.value = next;
      this.isLoaded.value = true;
    });
    return next;
  }

  #trim() {
    const room = Math.max(this.#wanted, this.onScreen.last) + SPARE_ROWS;
    if (this.#members.peek().size <= room) return;
    const rows = this.rows.peek();
    const kept = new Set(rows.slice(0, room).map((task) => task.id));
    const members = this.#members.peek();
    batch(() => {
      if (rows.length > room) this.older.value = members.get(rows[room].id);
      this.#members.value = new Map([...members].filter(([id]) => kept.has(id)));
    });
  }
}
