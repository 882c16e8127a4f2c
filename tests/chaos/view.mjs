// What all dialects agree on about a task, so that sightings of it can be compared.

import { answerOf, foldArtifact, stateOf, textOf } from "../harness/index.mjs";

export const hasEnded = (state) => ["completed", "failed", "canceled", "rejected"].includes(state);

export const isAtRest = (state) => hasEnded(state) || state === "input-required";

/**
 * The state, the artifacts' text and the status message's text of an A2A 1.0 Task.
 * A closing message that is exactly the artifacts' text, under an artifact's id, says nothing more.
 */
export function viewOf(task) {
  const { message } = task.status;
  // A 0.3 stream gives the reason for a wait as data.
  const [text, said] = [answerOf(task), message?.parts[0]?.data?.waiting ?? textOf(message)];
  const recaps = said === text && task.artifacts?.some(({ artifactId }) => artifactId === message?.messageId);
  return { state: stateOf(task), text, said: recaps ? "" : said };
}

/** The view that a client has after each event of a stream that opens with the Task. */
export function viewsAlong(events) {
  let status;
  let artifacts = [];
  return events.map(({ task, statusUpdate, artifactUpdate }) => {
    if (task) artifacts = [...(task.artifacts ?? [])];
    if (artifactUpdate) foldArtifact(artifacts, artifactUpdate);
    status = (task ?? statusUpdate)?.status ?? status;
    return status && viewOf({ status, artifacts });
  });
}
