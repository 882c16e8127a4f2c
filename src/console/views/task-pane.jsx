// The pane for a task: what can be done to it, its conversation, and its draft.

/** @import { Summary } from "../types.js" */
/** @import { Address } from "../api/tasks.js" */
import { batch } from "@preact/signals";
import { moment } from "../model/format.js";
import { statusOfTask, titleOf } from "../model/status.js";
import { askToDelete, cancel, retry } from "../state/actions.js";
import { nameOf } from "../state/customers.js";
import { draftIds, moveDraft, NEW } from "../state/drafts.js";
import { go } from "../state/route.js";
import { takeBack } from "../state/sending.js";
import { canManage, canRun } from "../state/session.js";
import { taskOf } from "../state/tasks.js";
import { Composer } from "./composer.jsx";
import { focusTitle } from "./focus.js";
import { Interruption, Loading, Problem } from "./notices.jsx";
import { PaneHeader } from "./pane-header.jsx";
import { StatusName } from "./status.jsx";
import { Thread } from "./thread.jsx";

/** @param {{address: Address, task: Summary}} props */
function Actions({ address, task }) {
  const { name, phase } = statusOfTask(task);
  const action = taskOf(task.id).action.value;
  const canRetry = (name === "failed" || name === "cancelled") && (address.owner || canRun(task.agent));
  const manages = address.owner || canManage(task.agent);

  function cancelTask() {
    // The button goes when the task ends.
    focusTitle();
    cancel(address);
  }
  return (
    <>
      <span role="status">
        <StatusName task={task} />
      </span>
      {manages && phase !== "ended" && (
        <button aria-disabled={action !== ""} onClick={cancelTask}>
          {action ? "Cancelling…" : "Cancel task"}
        </button>
      )}
      {canRetry && (
        <button aria-disabled={action !== ""} onClick={() => retry(address, task)}>
          Retry
        </button>
      )}
      {manages && phase === "ended" && <button onClick={() => askToDelete(address, task)}>Delete</button>}
    </>
  );
}

/** A task that cannot be shown. What was written for it is not lost with it. @param {{id: string, why: string}} props */
function Missing({ id, why }) {
  function rescueDraft() {
    batch(() => {
      takeBack(id);
      moveDraft(id, NEW);
      go({ view: "new", task: "" });
    });
  }
  return (
    <div class="stage">
      <div class="empty">
        <b role="alert">{why}</b>
        <p>A task is gone once it is deleted or has expired, and only its owner can open it.</p>
        <code>{id}</code>
        {draftIds.value.has(id) && <button onClick={rescueDraft}>Move my draft to a new task</button>}
      </div>
    </div>
  );
}

/** @param {{id: string, owner: string}} props */
export function TaskPane({ id, owner }) {
  const task = taskOf(id).summary.value;
  const trouble = taskOf(id).trouble.value;
  const isLost = trouble?.isFinal && !task;
  const subtitle =
    task && [owner && nameOf(owner).value, task.agent, moment(task.updated_at)].filter(Boolean).join(" · ");
  const problem = taskOf(id).actionProblem.value;
  // Only the reply was lost.
  const isOvertaken = problem?.verb === "cancel" && task?.status === "cancelled";
  const isReadOnly = task && !canRun(task.agent);
  const takesWriting = !owner && ((!isLost && !isReadOnly) || draftIds.value.has(id));
  return (
    <main class="pane">
      <PaneHeader title={task ? titleOf(task) : "Task"} subtitle={subtitle} hasBack>
        {task && <Actions address={{ id, owner }} task={task} />}
      </PaneHeader>
      <div class="banners">
        {trouble && !trouble.isFinal && <Interruption text={`${trouble.message} Reconnecting…`} />}
        {!isOvertaken && <Problem text={problem?.text} />}
        {taskOf(id).isOldRetry.value && (
          <Problem text="That task had been retried already, so nothing new was started. This is its retry: if it has failed too, retry it from here." />
        )}
      </div>
      {task && <Thread />}
      {isLost && <Missing id={id} why={trouble.message} />}
      {!task && !isLost && <div class="stage">{!trouble && <Loading what="the task" />}</div>}
      {takesWriting && <Composer key={id} id={id} />}
      {!owner && !takesWriting && isReadOnly && <p class="composer hint">This token may not run {task.agent}.</p>}
    </main>
  );
}
