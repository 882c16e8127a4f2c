// Ties the loops to the address: what is on the screen is kept current, and the rest is let go.

import { computed, effect, untracked } from "@preact/signals";
import { Conversation } from "./conversation.js";
import { follow } from "./follow.js";
import { Listing } from "./listing.js";
import { start } from "./pace.js";
import { agentFilter, openId, openOwner, route, statusFilter } from "./route.js";
import { agents, canOperate } from "./session.js";
import { keepOnly, taskOf } from "./tasks.js";

export const canList = computed(() => agents.value.some((agent) => agent.can_read));

/** The operator's screen that the address names. A token that can do nothing else starts on one. */
export const operatorScreen = computed(() => {
  const { view, task } = route.value;
  if (!canOperate.value || view === "new" || view === "tasks") return "";
  const isCaller = agents.value.some((agent) => agent.can_read || agent.can_run);
  return view || (task || isCaller ? "" : "agents");
});

export const listing = computed(() => new Listing(statusFilter.value, agentFilter.value));

const openContext = computed(() => {
  if (!openId.value || openOwner.value) return undefined;
  return taskOf(openId.value).summary.value?.context_id;
});

export const conversation = computed(() => (openContext.value ? new Conversation(openContext.value) : undefined));

/** The tasks in the pane, oldest first. */
export const thread = computed(() => {
  const ids = new Set([...(conversation.value?.ids.value ?? []), openId.value]);
  const tasks = [...ids].flatMap((id) => taskOf(id).summary.value ?? []);
  return tasks.sort((a, b) => a.created_at.localeCompare(b.created_at) || a.id.localeCompare(b.id));
});

export function keepLive() {
  effect(() => {
    if (!canList.value || operatorScreen.value) return undefined;
    const shown = listing.value;
    return start((stop) => shown.keepLive(stop));
  });
  effect(() => {
    if (!openId.value) return undefined;
    const address = { id: openId.value, owner: openOwner.value };
    void taskOf(address.id).reading.value;
    return start((stop) => follow(address, stop));
  });
  effect(() => {
    const shown = conversation.value;
    return shown && start((stop) => shown.keepLive(stop));
  });
  effect(() => conversation.value?.add(openId.value));
  effect(() => {
    const listed = listing.value.ids;
    const open = new Set([...(conversation.value?.ids.value ?? []), openId.value]);
    untracked(() => keepOnly(listed, open));
  });
}
