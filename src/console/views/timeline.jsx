// Where a task's time went: its waits, attempts and steps, as bars on one scale.

/** @import { Stretch, Summary } from "../types.js" */
import { useState } from "preact/hooks";
import { getTimeline } from "../api/tasks.js";
import { count, duration } from "../model/format.js";
import { statusNamed } from "../model/status.js";
import { openOwner } from "../state/route.js";
import { Reported, useLiveList } from "./reported.jsx";

/** @param {Stretch} stretch */
function titleOf({ kind, name, status = "", code, count: omitted = 0, for: awaited }) {
  const titles = {
    wait: awaited === "sleep" ? "Sleep" : "Wait",
    attempt: "Attempt",
    step: name,
    question: "Question to the caller",
    ending: [statusNamed(status)?.label, code].filter(Boolean).join(": "),
    omitted: `${count(omitted)} waits and attempts left out`,
  };
  return titles[kind];
}

/** @param {{stretches: Stretch[]}} props */
function Bars({ stretches }) {
  const startOf = (/** @type {Stretch} */ { at }) => (Date.parse(at) - Date.parse(stretches[0].at)) / 1000;
  const whole = Math.max(0.001, ...stretches.map((stretch) => startOf(stretch) + stretch.seconds));
  const share = (/** @type {number} */ seconds) => `${(100 * seconds) / whole}%`;
  return (
    <ol class="timeline" aria-label="Timeline">
      {stretches.map((stretch) => (
        <li class={`is-${stretch.kind} ${stretch.cause && stretch.kind !== "wait" ? "has-failed" : ""}`}>
          <b>{titleOf(stretch)}</b>
          <div class="track">
            <i style={{ left: share(startOf(stretch)), width: share(stretch.seconds) }} />
          </div>
          <time>{stretch.kind !== "ending" && duration(stretch.seconds) + (stretch.open ? " so far" : "")}</time>
          {stretch.cause && <small>{stretch.cause}</small>}
          {stretch.omitted_before && <small>After {count(stretch.omitted_before)} steps that are left out.</small>}
        </li>
      ))}
    </ol>
  );
}

/** @param {{task: Summary}} props */
function LiveTimeline({ task }) {
  const address = { id: task.id, owner: openOwner.value };
  const report = useLiveList(
    async (_cursor, stop) => ({ rows: await getTimeline(address, stop), cursor: "" }),
    [address, task.status],
  );
  return (
    <Reported report={report} what="the timeline" empty={<small>This task is older than timelines.</small>}>
      {(stretches) => <Bars stretches={stretches} />}
    </Reported>
  );
}

/** It is read only while it is unfolded. @param {{task: Summary}} props */
export function Timeline({ task }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>Timeline</summary>
      {isOpen && <LiveTimeline task={task} />}
    </details>
  );
}
