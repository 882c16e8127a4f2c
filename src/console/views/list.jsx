// The list of tasks. It is one stop for the Tab key, and the arrow keys move within it.

/** @import { ReadonlySignal } from "@preact/signals" */
/** @import { Summary } from "../types.js" */
import { useComputed, useSignal, useSignalEffect } from "@preact/signals";
import { useRef } from "preact/hooks";
import { age } from "../model/format.js";
import { titleOf } from "../model/status.js";
import { draftIds } from "../state/drafts.js";
import { canList, listing } from "../state/live.js";
import { now } from "../state/pace.js";
import { agentFilter, filteredHref, hrefOf, openId, statusFilter } from "../state/route.js";
import { Empty, Interruption, Loading } from "./notices.jsx";
import { StatusName } from "./status.jsx";
import { StrayDrafts } from "./stray-drafts.jsx";

/** @param {{time: string}} props */
function Age({ time }) {
  return <small>{age(time, now.value)}</small>;
}

/** Drawn again only when its own task changes. @param {{task: Summary, stop: ReadonlySignal<string>}} props */
function Row({ task, stop }) {
  const isOpen = useComputed(() => openId.value === task.id);
  const isStop = useComputed(() => stop.value === task.id);
  const hasDraft = useComputed(() => draftIds.value.has(task.id));
  return (
    <li>
      <a
        href={filteredHref({ task: task.id })}
        data-task={task.id}
        tabindex={isStop.value ? 0 : -1}
        aria-current={isOpen.value ? "page" : undefined}
      >
        <b>{titleOf(task)}</b>
        <Age time={task.updated_at} />
        <span>
          <StatusName task={task} />
          {hasDraft.value && <em>Draft</em>}
        </span>
        <small>{task.agent}</small>
      </a>
    </li>
  );
}

/** @param {KeyboardEvent} event */
function moveByKey(event) {
  const row = /** @type {Element} */ (event.target).closest("li");
  const target = new Map([
    ["ArrowDown", row?.nextElementSibling],
    ["ArrowUp", row?.previousElementSibling],
    ["Home", row?.parentElement?.firstElementChild],
    ["End", row?.parentElement?.lastElementChild],
  ]).get(event.key);
  if (!target) return;
  event.preventDefault();
  target.querySelector("a")?.focus();
}

/** @param {Event} event */
function noteWhatIsVisible(event) {
  const { scrollTop, clientHeight, firstElementChild } = /** @type {Element} */ (event.currentTarget);
  const rowHeight = firstElementChild?.firstElementChild?.clientHeight;
  if (!rowHeight) return;
  listing.peek().onScreen = {
    first: Math.max(0, Math.floor(scrollTop / rowHeight) - 1),
    last: Math.ceil((scrollTop + clientHeight) / rowHeight),
  };
}

/** The row that Tab lands on: the last one used, or the one that has taken its place. */
function useTabStop() {
  const used = useSignal("");
  const place = useRef(0);
  useSignalEffect(() => {
    if (openId.value) used.value = openId.value;
  });
  const stop = useComputed(() => {
    const rows = listing.value.rows.value;
    const found = rows.findIndex((task) => task.id === used.value);
    if (found >= 0) place.current = found;
    return rows.at(Math.min(place.current, rows.length - 1))?.id ?? "";
  });
  return { used, stop };
}

function NoTasks() {
  if (!statusFilter.value && !agentFilter.value) return <Empty title="No tasks yet">Those you send appear here.</Empty>;
  return (
    <Empty title="No tasks match">
      <a href={hrefOf({ task: openId.value })}>Clear the filters</a>
    </Empty>
  );
}

function Ending() {
  const { rows, older, isLoaded, isLoadingOlder, problem } = listing.value;
  if (!canList.value) return <Empty title="No list">This token may not read tasks.</Empty>;
  if (!isLoaded.value) return problem.value ? null : <Loading what="tasks" />;
  if (!older.value) return rows.value.length === 0 ? <NoTasks /> : null;

  /** @param {Element} button */
  async function showOlder(button) {
    const last = button.previousElementSibling?.lastElementChild;
    await listing.value.showOlder();
    // The last page takes the button away.
    requestAnimationFrame(() => {
      const isLost = document.activeElement === document.body;
      if (isLost) (last?.nextElementSibling ?? last)?.querySelector("a")?.focus();
    });
  }
  return (
    <button class="more" aria-disabled={isLoadingOlder.value} onClick={(event) => showOlder(event.currentTarget)}>
      Show older
    </button>
  );
}

function ListProblem() {
  const problem = listing.value.problem.value;
  return <Interruption text={problem && `${problem} This list may be out of date.`} />;
}

export function TaskList() {
  const { used, stop } = useTabStop();
  return (
    <>
      <ListProblem />
      <StrayDrafts />
      <div class="scroller" onScroll={noteWhatIsVisible}>
        <ul
          class="rows"
          onKeyDown={moveByKey}
          onFocusIn={(event) => (used.value = /** @type {HTMLElement} */ (event.target).dataset.task ?? "")}
        >
          {listing.value.rows.value.map((task) => (
            <Row key={task.id} task={task} stop={stop} />
          ))}
        </ul>
        <Ending />
      </div>
    </>
  );
}
