// A task's status, drawn the same in the list and in the pane.

/** @import { Summary } from "../types.js" */
import { statusOfTask } from "../model/status.js";

/** @param {{task: Summary}} props */
export function StatusName({ task }) {
  const { name, label } = statusOfTask(task);
  return <span class={`status ${name}`}>{label}</span>;
}
