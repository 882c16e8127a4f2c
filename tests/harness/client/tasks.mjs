// Builds and reads A2A 1.0 messages and tasks.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";

/** A user's message, from its text or its parts. */
export function userMessage(content, fields) {
  const parts = typeof content === "string" ? [{ text: content }] : content;
  return { messageId: randomUUID(), role: "ROLE_USER", parts, ...fields };
}

/** The state of a task, a status update or an event that holds one, as in "input-required". */
export function stateOf(value) {
  const { status } = value.task ?? value.statusUpdate ?? value;
  return status?.state.replace("TASK_STATE_", "").toLowerCase().replace("_", "-");
}

/** The text of a message or an artifact in any dialect, which is empty if there is none. */
export function textOf(holder) {
  const parts = holder?.parts ?? [];
  return parts.map((part) => part.text ?? "").join("");
}

/** The text of all a task's artifacts. */
export function answerOf({ artifacts = [] }) {
  return artifacts.map(textOf).join("");
}

export function assertCompleted(task, answer) {
  assert.equal(stateOf(task), "completed", JSON.stringify(task.status));
  if (answer !== undefined) assert.equal(answerOf(task), answer);
}

/** Checks that the task failed with one of `codes`, and gives the reason. */
export function assertFailed(task, ...codes) {
  const status = JSON.stringify(task.status);
  assert.equal(stateOf(task), "failed", status);
  assert.ok(codes.includes(task.status.message.metadata.code), `not ${codes}: ${status}`);
  const reason = textOf(task.status.message);
  assert.notEqual(reason, "");
  return reason;
}
