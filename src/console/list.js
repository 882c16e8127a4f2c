// The task list: its filters, its pages and keeping it fresh.

import { byId, control, element, explain, setChildren } from "./dom.js";
import { STATES, stateOf, titleOf, toneOf } from "./task.js";

/**
 * @typedef {{id: string, agent: string, title: string, state: import("./task.js").State,
 *   updated: number}} Row
 */

const PAGE_SIZE = "25";
const REFRESH_MS = 5000;
/** The server's list trails a change by up to a second. This long, what the console saw wins. */
const TRUST_OWN_MS = 3000;

/** @param {import("./api.js").ListedTask} task @returns {Row} */
function listedRow({ id, agent, status, waiting_for, messages, updated_at }) {
  const name = waiting_for ? `${waiting_for}_required` : status.replace("cancelled", "canceled");
  const state = STATES[`TASK_STATE_${name.toUpperCase()}`];
  return { id, agent, state, title: titleOf(messages[0]?.parts), updated: Date.parse(updated_at) };
}

/** @param {number} time */
function age(time) {
  const minutes = Math.floor((Date.now() - time) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes} min`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h`;
  return new Date(time).toLocaleDateString(undefined, { month: "short", day: "numeric" });
}

export class TaskList {
  #api;
  /** @type {Map<string, Row>} */
  #rows = new Map();
  /** Changes seen here lately. One with no row is a deletion. @type {Map<string, {row?: Row}>} */
  #seen = new Map();
  /** @type {Map<string, HTMLElement>} */
  #items = new Map();
  #cursor = "";
  #pagedOn = false;
  #latestLoad = 0;
  #loading = false;
  #selected = "";

  /** @param {import("./api.js").Api} api @param {import("./api.js").Agent[]} agents */
  constructor(api, agents) {
    this.#api = api;
    const options = agents.map(({ id, name }) => new Option(name, id));
    byId("agent-filter").replaceChildren(new Option("Any agent", ""), ...options);
    byId("filters").onchange = () => this.#load("");
    byId("more").onclick = () => this.#load(this.#cursor);
    // Someone who has paged on is reading: a refresh would take their place away.
    setInterval(() => {
      if (!document.hidden && !this.#pagedOn && !this.#loading) this.#load("");
    }, REFRESH_MS);
    this.#load("");
  }

  /** @param {string} id */
  select(id) {
    this.#selected = id;
    this.#draw();
  }

  /** @param {string} agent @param {import("./task.js").Task} task */
  update(agent, task) {
    const title = titleOf(task.history?.[0]?.parts);
    const updated = Date.parse(task.status.timestamp);
    this.#see(task.id, { row: { id: task.id, agent, title, state: stateOf(task), updated } });
  }

  /** @param {string} id */
  remove(id) {
    this.#see(id, {});
  }

  /** @param {string} id @param {{row?: Row}} change */
  #see(id, change) {
    this.#seen.set(id, change);
    setTimeout(() => this.#seen.get(id) === change && this.#seen.delete(id), TRUST_OWN_MS);
    this.#draw();
  }

  #filters() {
    return { status: control("status-filter").value, agent: control("agent-filter").value };
  }

  /** @param {string} cursor Empty for the first page, which replaces all that is shown. */
  async #load(cursor) {
    const load = ++this.#latestLoad;
    this.#loading = true;
    this.#pagedOn = cursor !== "";
    try {
      const page = await this.#api.list({ ...this.#filters(), limit: PAGE_SIZE, cursor });
      if (load !== this.#latestLoad) return;
      if (!cursor) this.#rows.clear();
      for (const task of page.tasks) this.#rows.set(task.id, listedRow(task));
      this.#cursor = page.next_cursor ?? "";
      this.#draw();
      byId("list-note").textContent = this.#rows.size ? "" : "No tasks to show.";
    } catch (error) {
      byId("list-note").textContent = explain(error);
    } finally {
      if (load === this.#latestLoad) this.#loading = false;
    }
  }

  #draw() {
    for (const [id, { row }] of this.#seen) {
      if (!row) this.#rows.delete(id);
      else if (row.updated >= (this.#rows.get(id)?.updated ?? 0)) this.#rows.set(id, row);
    }
    const { status, agent } = this.#filters();
    const rows = [...this.#rows.values()]
      .filter((row) => (!status || row.state.rest === status) && (!agent || row.agent === agent))
      .sort((a, b) => b.updated - a.updated);
    this.#items = new Map(rows.map((row) => [row.id, this.#item(row)]));
    setChildren(byId("rows"), [...this.#items.values()]);
    if (rows.length) byId("list-note").textContent = "";
    byId("more").hidden = !this.#cursor;
  }

  /** @param {Row} row */
  #item({ id, agent, title, state, updated }) {
    const item = this.#items.get(id) ?? element("li", "", element("a", ""));
    const link = /** @type {HTMLAnchorElement} */ (item.firstChild);
    link.href = `#${new URLSearchParams({ agent, task: id })}`;
    link.ariaCurrent = id === this.#selected ? "page" : null;
    link.replaceChildren(
      element("b", "", title),
      element("small", "", age(updated)),
      element("span", `state ${toneOf(state)}`, state.label),
      element("small", "", agent),
    );
    return item;
  }
}
