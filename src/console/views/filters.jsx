// Ways to find a task: by its id, its status or its agent.

import { useSignal } from "@preact/signals";
import { uuidIn } from "../model/ids.js";
import { statusNamed, STATUSES } from "../model/status.js";
import { agentFilter, go, statusFilter } from "../state/route.js";
import { agents } from "../state/session.js";
import { Icon } from "./icon.jsx";
import { Problem } from "./notices.jsx";

function OpenById() {
  const typed = useSignal("");
  const problem = useSignal("");

  /** Says whether the text had an id. @param {string} text */
  function open(text) {
    const task = uuidIn(text);
    if (!task) return false;
    typed.value = "";
    go({ task, view: "", owner: "" });
    return true;
  }

  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    if (!open(typed.value)) problem.value = "That is not a task's id, which has 36 characters.";
  }

  /** @param {string} text */
  function change(text) {
    problem.value = "";
    typed.value = text;
  }

  return (
    <form class="by-id" onSubmit={submit}>
      <Icon name="search" />
      <input
        aria-label="Open a task by its id"
        placeholder="Paste a task's id"
        autocomplete="off"
        spellcheck={false}
        value={typed.value}
        onInput={(event) => change(event.currentTarget.value)}
        onPaste={(event) => {
          problem.value = "";
          if (open(event.clipboardData?.getData("text") ?? "")) event.preventDefault();
        }}
      />
      <Problem text={problem.value} />
    </form>
  );
}

/** @param {{offered: {id: string, name: string}[]}} props */
export function AgentFilter({ offered }) {
  const chosen = agentFilter.value;
  // An agent that is gone from the settings still has its tasks.
  const isOffered = !chosen || offered.some(({ id }) => id === chosen);
  return (
    <select aria-label="Filter by agent" value={chosen} onChange={(event) => go({ agent: event.currentTarget.value })}>
      <option value="">Any agent</option>
      {offered.map(({ id, name }) => (
        <option value={id}>{name}</option>
      ))}
      {!isOffered && <option value={chosen}>{chosen}</option>}
    </select>
  );
}

export function StatusFilter() {
  return (
    <select
      aria-label="Filter by status"
      value={statusNamed(statusFilter.value)?.name ?? ""}
      onChange={(event) => go({ status: event.currentTarget.value })}
    >
      <option value="">Any status</option>
      {STATUSES.map(({ name, label }) => (
        <option value={name}>{label}</option>
      ))}
    </select>
  );
}

export function Filters() {
  return (
    <div class="filters">
      <OpenById />
      <StatusFilter />
      <AgentFilter offered={agents.value.filter((agent) => agent.can_read)} />
    </div>
  );
}
