// The address, which says what is on the screen and how it is filtered.

import { computed, signal } from "@preact/signals";
import { uuidIn } from "../model/ids.js";

/**
 * @typedef {object} Route A field that the address lacks is empty.
 * @property {string} view `tasks`, `new`, or one of the operator's screens.
 * @property {string} task
 * @property {string} owner Whose task it is, if an operator has opened a customer's.
 * @property {string} status
 * @property {string} agent
 * @property {string} customer The one that an operator's screen is about.
 * @property {string} org Part of the name of a customer who is yet to be picked.
 * @property {string} from
 * @property {string} to
 */

/** @returns {Route} */
function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const field = (/** @type {string} */ name) => fields.get(name) ?? "";
  return {
    view: field("view"),
    // These go into a path and a header, and anyone can write a link.
    task: uuidIn(field("task")) ?? "",
    owner: uuidIn(field("owner")) ?? "",
    status: field("status"),
    agent: field("agent"),
    customer: uuidIn(field("customer")) ?? "",
    org: field("org"),
    from: field("from"),
    to: field("to"),
  };
}

export const route = signal(readAddress());
addEventListener("hashchange", () => (route.value = readAddress()));

/** The address names a task or a customer by less than a whole id. */
export const isLinkCut = computed(() => {
  const { task, customer } = route.value;
  const fields = new URLSearchParams(location.hash.slice(1));
  return Boolean((fields.get("task") && !task) || (fields.get("customer") && !customer));
});

export const openId = computed(() => route.value.task);
export const openOwner = computed(() => route.value.owner);
export const statusFilter = computed(() => route.value.status);
export const agentFilter = computed(() => route.value.agent);

/** Changes when the screen does, and not with a filter. */
export const place = computed(() => `${route.value.view} ${route.value.task} ${route.value.customer}`);

/** @param {Partial<Route>} target */
export function hrefOf(target) {
  return `#${new URLSearchParams(Object.entries(target).filter(([, value]) => value))}`;
}

/** A link among the caller's own tasks, which keeps the list's filters. @param {Partial<Route>} target */
export const filteredHref = (target) => hrefOf({ ...target, status: statusFilter.value, agent: agentFilter.value });

/**
 * Changes some fields of the address. Setting `location.hash` would tell the page only later.
 * @param {Partial<Route>} changes @param {{replace?: boolean}} [options]
 */
export function go(changes, { replace } = {}) {
  const href = hrefOf({ ...route.peek(), ...changes });
  if (replace) history.replaceState(null, "", href);
  else history.pushState(null, "", href);
  route.value = readAddress();
}

/** Shows a task, of the same owner as any that is open. @param {string} task */
export function openTask(task) {
  const { view, owner } = route.peek();
  go({ task, view: owner ? view : "" });
}
