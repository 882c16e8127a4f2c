// The tasks that share a context, which the pane shows as one thread.

/** @import { Summary } from "../types.js" */
import { batch, signal } from "@preact/signals";
import { explain } from "../api/http.js";
import { getTranscript, listTasks } from "../api/tasks.js";
import { statusOfTask } from "../model/status.js";
import { pause, wake } from "./pace.js";
import { openId } from "./route.js";
import { learn, learnWhole, shouldBeListed, taskOf } from "./tasks.js";

const PAGE_SIZE = 20;
const REFRESH_MS = 5000;

export class Conversation {
  #contextId;
  #pages = 1;

  ids = signal(/** @type {Set<string>} */ (new Set()));
  /** Those that the server has listed. The open task may be earlier than all of them. */
  listed = signal(/** @type {Set<string>} */ (new Set()));
  hasEarlier = signal(false);
  problem = signal("");

  /** @param {string} contextId */
  constructor(contextId) {
    this.#contextId = contextId;
  }

  /** @param {string} id */
  add(id) {
    if (!this.ids.peek().has(id)) this.ids.value = new Set(this.ids.peek()).add(id);
  }

  showEarlier() {
    this.#pages += 1;
    wake();
  }

  /** @param {AbortSignal} stop */
  async keepLive(stop) {
    while (!stop.aborted) {
      const pages = this.#pages;
      try {
        await this.#list(stop);
        await Promise.all([...this.ids.peek()].map((id) => this.#catchUp(id, stop)));
        this.problem.value = "";
      } catch (error) {
        this.problem.value = explain(error);
      }
      if (pages === this.#pages) await pause(REFRESH_MS, stop);
    }
  }

  /** @param {AbortSignal} stop */
  async #list(stop) {
    const askedAt = performance.now();
    /** @type {Summary[]} */
    const tasks = [];
    let cursor = "";
    for (let pages = 0; pages < this.#pages; pages += 1) {
      const page = await listTasks({ context_id: this.#contextId, limit: String(PAGE_SIZE), cursor }, stop);
      tasks.push(...page.tasks);
      cursor = page.next_cursor ?? "";
      if (!cursor) break;
    }
    const tooNew = [...this.ids.peek()].filter((id) => !shouldBeListed(id, askedAt));
    batch(() => {
      tasks.forEach(learn);
      this.ids.value = new Set([...tooNew, ...tasks.map((task) => task.id)]);
      this.listed.value = new Set(tasks.map((task) => task.id));
      this.hasEarlier.value = cursor !== "";
    });
  }

  /** The open task has a stream. Each other is read when it may have changed. @param {string} id @param {AbortSignal} stop */
  async #catchUp(id, stop) {
    const summary = taskOf(id).summary.peek();
    if (!summary || id === openId.peek()) return;
    const isCurrent = taskOf(id).content.peek()?.asOf === summary.updated_at;
    if (isCurrent && statusOfTask(summary).phase !== "running") return;
    const task = await getTranscript({ id }, stop);
    if (id !== openId.peek()) learnWhole(task);
  }
}
