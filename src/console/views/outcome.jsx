// The end of a task's thread: why it waits or has failed, and how often its agent was tried.

/** @import { Summary } from "../types.js" */
import { count } from "../model/format.js";
import { statusOfTask } from "../model/status.js";

/** @param {{task: Summary}} props */
function Attempts({ task: { attempts, error } }) {
  if (!attempts) return null;
  const isUneventful = attempts.count === 1 && !attempts.last_error;
  if (isUneventful && !error) return null;
  const lastError = attempts.last_error === error?.message ? undefined : attempts.last_error;
  return (
    <dl class="attempts">
      <dt>Tried</dt>
      <dd>{attempts.count === 1 ? "once" : `${count(attempts.count)} times`}</dd>
      {lastError && <dt>Last error</dt>}
      {lastError && <dd>{lastError}</dd>}
    </dl>
  );
}

/** @param {{task: Summary, isBehind: boolean}} props `isBehind`: the status is newer than what is shown above it. */
export function Outcome({ task, isBehind }) {
  const { name, label, phase } = statusOfTask(task);
  if (task.error) {
    return (
      <article class="failure">
        <h2>{task.error.code}</h2>
        <p>{task.error.message}</p>
        <Attempts task={task} />
      </article>
    );
  }
  if (phase === "running") {
    const lastError = task.attempts?.last_error ?? "";
    // Why it waits ends with the last error, which has a line of its own.
    const note = task.status_message?.replace(lastError, "").trim();
    return (
      <div class={lastError ? "progress troubled" : "progress"}>
        <p>{note || `${label}…`}</p>
        <Attempts task={task} />
      </div>
    );
  }
  if (isBehind) {
    return (
      <div class="progress">
        <p>Catching up…</p>
      </div>
    );
  }
  if (name === "completed") return null;
  return (
    <div class="notice">
      <span>{name === "cancelled" ? "This task was cancelled." : "The agent is waiting for the caller."}</span>
      <Attempts task={task} />
    </div>
  );
}
