// How replies have changed since each format's were recorded. Nothing else may differ.

export const FIRST_FORMAT = "task-1-index-1";

const ADDED_TO_REST = ["agent", "context_id", "status_message", "attempts"];
/** The artifacts that the recording's agents wrote by appending. */
const APPENDED = ["count", "long"];

/** A recorded reply with each appended text as one part. */
export function withChunksJoined(value) {
  if (Array.isArray(value)) return value.map(withChunksJoined);
  if (value === null || typeof value !== "object") return value;
  if (APPENDED.includes(value.artifactId)) {
    return { ...value, parts: [{ ...value.parts[0], text: value.parts.map(({ text }) => text).join("") }] };
  }
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, withChunksJoined(field)]));
}

/** A recorded reply in which AgentOS's copy of the answer has the metadata of the artifacts' text. */
export function withAnswerMetadata(reply) {
  const copy = structuredClone(reply);
  const { artifacts = [], history = [] } = copy.result ?? {};
  const sources = artifacts.flatMap(({ parts }) => parts).filter(({ text, metadata }) => text && metadata);
  for (const part of history.filter(({ role }) => role === "agent").flatMap(({ parts }) => parts)) {
    const source = sources.find(({ text }) => text === part.text);
    if (source) part.metadata = source.metadata;
  }
  return copy;
}

/** A reply without the fields that the REST dialect has gained since `recorded`. */
export function withoutAdditions(reply, recorded) {
  if (reply.tasks) {
    return { ...reply, tasks: reply.tasks.map((task, place) => withoutAdditions(task, recorded.tasks?.[place] ?? {})) };
  }
  if (!reply.created_at) return reply;
  const isAdded = (name) => ADDED_TO_REST.includes(name) && !(name in recorded);
  return Object.fromEntries(Object.entries(reply).filter(([name]) => !isAdded(name)));
}

/** A reply without a waiting REST task's `last_event_id`, if `recorded` is from before that. */
export function withoutEventId(reply, recorded) {
  if (!reply.waiting_for || "last_event_id" in recorded) return reply;
  const { last_event_id: _lastEventId, ...earlier } = reply;
  return earlier;
}

/** A recorded reply whose Tasks do not repeat their artifacts in `status.message`. */
export function withoutRecaps(value) {
  if (Array.isArray(value)) return value.map(withoutRecaps);
  if (value === null || typeof value !== "object") return value;
  if (APPENDED.includes(value.message?.messageId)) {
    const { message: _recap, ...status } = value;
    return status;
  }
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, withoutRecaps(field)]));
}
