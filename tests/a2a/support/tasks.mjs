// Builds and reads A2A 1.0 messages, tasks and events.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";

/** A user's message, from its text or its parts. */
export function message(content, fields) {
  const parts = typeof content === "string" ? [{ text: content }] : content;
  return { messageId: randomUUID(), role: "ROLE_USER", parts, ...fields };
}

/** The state of a task, a status update or an event that holds one, as in "input-required". */
export function stateOf(value) {
  const { status } = value.task ?? value.statusUpdate ?? value;
  return status?.state.replace("TASK_STATE_", "").toLowerCase().replace("_", "-");
}

export const textOf = ({ parts }) => parts.map((part) => part.text ?? "").join("");

export const answerOf = ({ artifacts = [] }) => artifacts.map(textOf).join("");

/** What `/count N` answers. */
export const counted = (count) => Array.from({ length: count }, (_, index) => `${index + 1} `).join("");

/** The status and artifacts that a client has after it applies `events` to the opening Task. */
export function fold([{ task }, ...events]) {
  assert.ok(task, "a stream opens with the Task");
  const artifacts = new Map(task.artifacts?.map((artifact) => [artifact.artifactId, structuredClone(artifact)]));
  let { status } = task;
  for (const { statusUpdate, artifactUpdate } of events) {
    assert.equal((statusUpdate ?? artifactUpdate)?.taskId, task.id, "only updates follow the Task");
    if (statusUpdate) {
      status = statusUpdate.status;
      continue;
    }
    const { parts, metadata, ...fields } = artifactUpdate.artifact;
    if (!artifactUpdate.append || !artifacts.has(fields.artifactId)) artifacts.set(fields.artifactId, { parts: [] });
    const artifact = Object.assign(artifacts.get(fields.artifactId), fields);
    artifact.parts.push(...parts);
    if (metadata) artifact.metadata = { ...artifact.metadata, ...metadata };
  }
  return { status, artifacts: [...artifacts.values()] };
}

/** Reads events up to and including the first that `accept` takes, and leaves the stream open. */
export async function readUntil(events, accept) {
  const seen = [];
  for (;;) {
    const { done, value } = await events.next();
    assert.ok(!done, `The stream ended early, after ${JSON.stringify(seen.at(-1))}`);
    seen.push(value);
    if (accept(value, seen)) return seen;
  }
}
