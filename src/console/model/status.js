// A task's status, under the one name that it has everywhere in the console.

/** @import { Summary } from "../types.js" */

/**
 * @typedef {object} Status
 * @property {string} name As in the address, and as a class.
 * @property {string} label
 * @property {"running" | "waiting" | "ended"} phase
 * @property {{status: string, waiting_for?: string}} rest How REST says it, in a task and in a query.
 */

/** @type {Status[]} */
export const STATUSES = [
  { name: "input", label: "Needs input", phase: "waiting", rest: { status: "working", waiting_for: "input" } },
  { name: "auth", label: "Needs sign-in", phase: "waiting", rest: { status: "working", waiting_for: "auth" } },
  { name: "submitted", label: "Submitted", phase: "running", rest: { status: "submitted" } },
  { name: "working", label: "Working", phase: "running", rest: { status: "working" } },
  { name: "completed", label: "Completed", phase: "ended", rest: { status: "completed" } },
  { name: "failed", label: "Failed", phase: "ended", rest: { status: "failed" } },
  { name: "cancelled", label: "Cancelled", phase: "ended", rest: { status: "cancelled" } },
];

/** @param {string} name */
export const statusNamed = (name) => STATUSES.find((status) => status.name === name);

/** @param {Summary} task */
export const statusOfTask = (task) => /** @type {Status} */ (statusNamed(task.waiting_for ?? task.status));

/** The REST status for each of A2A's states in which the agent has the turn. */
export const RUNNING_STATES = new Map([
  ["TASK_STATE_SUBMITTED", "submitted"],
  ["TASK_STATE_WORKING", "working"],
]);

/** @param {Summary} task */
export const titleOf = (task) => task.title ?? "Task without text";
