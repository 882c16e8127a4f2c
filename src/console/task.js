// The A2A 1.0 task as the console knows it: its shape, its states and how stream events change it.

/**
 * @typedef {{text?: string, data?: unknown, raw?: string, url?: string, filename?: string,
 *   mediaType?: string, metadata?: object}} Part
 * @typedef {{messageId: string, role: string, parts: Part[], metadata?: {code?: unknown}}} Message
 * @typedef {{artifactId: string, name?: string, description?: string, parts: Part[],
 *   metadata?: object}} Artifact
 * @typedef {{state: string, timestamp: string, message?: Message}} Status
 * @typedef {{id: string, contextId: string, status: Status, history?: Message[],
 *   artifacts?: Artifact[], metadata?: object}} Task
 * @typedef {{task?: Task, statusUpdate?: {status: Status},
 *   artifactUpdate?: {artifact: Artifact, append?: boolean}}} StreamEvent
 * @typedef {{label: string, phase: "running" | "waiting" | "ended", rest: string}} State
 */

/** Each state's label, its phase and the REST status that lists it. @type {Record<string, State>} */
export const STATES = {
  TASK_STATE_SUBMITTED: { label: "Submitted", phase: "running", rest: "submitted" },
  TASK_STATE_WORKING: { label: "Working", phase: "running", rest: "working" },
  TASK_STATE_INPUT_REQUIRED: { label: "Needs input", phase: "waiting", rest: "working" },
  TASK_STATE_AUTH_REQUIRED: { label: "Needs sign-in", phase: "waiting", rest: "working" },
  TASK_STATE_COMPLETED: { label: "Completed", phase: "ended", rest: "completed" },
  TASK_STATE_FAILED: { label: "Failed", phase: "ended", rest: "failed" },
  TASK_STATE_REJECTED: { label: "Rejected", phase: "ended", rest: "failed" },
  TASK_STATE_CANCELED: { label: "Cancelled", phase: "ended", rest: "cancelled" },
};

/** @param {Task} task */
export const stateOf = (task) => STATES[task.status.state];

/** The class that colours a state. @param {State} state */
export const toneOf = (state) => (state.phase === "waiting" ? "waiting" : state.rest);

/** What a task is called: the start of its first text. @param {{text?: string}[]} [parts] */
export const titleOf = (parts) => parts?.find((part) => part.text?.trim())?.text?.slice(0, 200) ?? "Task without text";

/**
 * Gives the task after an event. Whatever the event left alone keeps its identity, which is how
 * the thread knows what not to draw again.
 * @param {Task} task
 * @param {StreamEvent} event
 * @returns {Task}
 */
export function fold(task, event) {
  if (event.task) return event.task;
  if (event.statusUpdate) return { ...task, status: event.statusUpdate.status };
  if (!event.artifactUpdate) return task;

  const { artifact, append } = event.artifactUpdate;
  const artifacts = [...(task.artifacts ?? [])];
  const index = artifacts.findIndex((held) => held.artifactId === artifact.artifactId);
  if (index < 0) {
    artifacts.push(artifact);
  } else {
    const held = artifacts[index];
    artifacts[index] = append ? { ...held, ...artifact, parts: appended(held.parts, artifact.parts) } : artifact;
  }
  return { ...task, artifacts };
}

/**
 * Appended text goes on in the text before it, as it does in the server's Task.
 * @param {Part[]} held
 * @param {Part[]} more
 */
function appended(held, more) {
  const parts = [...held];
  for (const part of more) {
    const last = parts.at(-1);
    const alike = (/** @type {"filename" | "mediaType"} */ field) => !part[field] || part[field] === last?.[field];
    if (last?.text !== undefined && part.text !== undefined && alike("filename") && alike("mediaType")) {
      const metadata = { ...last.metadata, ...part.metadata };
      parts[parts.length - 1] = { ...last, text: last.text + part.text, metadata };
    } else {
      parts.push(part);
    }
  }
  return parts;
}

/** @param {Part} part */
const payloadOf = (part) => part.text ?? part.raw ?? part.url ?? JSON.stringify(part.data);

/**
 * Whether a message only says the artifacts again. The server gives such a one an artifact's id.
 * @param {Task} task
 * @param {Message} message
 */
export function isRecap({ artifacts = [] }, { messageId, parts }) {
  if (!artifacts.some(({ artifactId }) => artifactId === messageId)) return false;
  const shown = artifacts.flatMap((artifact) => artifact.parts.map(payloadOf)).join("");
  return parts.every((part) => shown.includes(payloadOf(part)));
}
