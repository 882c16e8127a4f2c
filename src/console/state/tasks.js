// All that the console knows of each task, by its id. The list and the pane both draw from here, so
// they cannot disagree.

/** @import { Content, Summary, Transcript } from "../types.js" */
import { batch, signal } from "@preact/signals";
import { contentOf } from "../model/content.js";
import { statusOfTask } from "../model/status.js";

/** The server's lists trail a change by up to a second. */
const LIST_LAG_MS = 2000;

class Task {
  summary = signal(/** @type {Summary | undefined} */ (undefined));
  /** Held only while the task is on the screen. */
  content = signal(/** @type {Content | undefined} */ (undefined));
  /** Why it cannot be read, and whether the console is still trying. */
  trouble = signal(/** @type {{message: string, isFinal: boolean} | undefined} */ (undefined));
  /** The cancel or retry that is under way. */
  action = signal("");
  /** Why the last of those failed. */
  actionProblem = signal(/** @type {{verb: string, text: string} | undefined} */ (undefined));
  /** A press of Retry has led here, to a retry that was there already. */
  isOldRetry = signal(false);
  /** Raised to have it read afresh. */
  reading = signal(0);
  heardAt = 0;
}

/** @type {Map<string, Task>} */
const tasks = new Map();
/** Deleted from here. A reply that was already on its way must not bring one back. @type {Set<string>} */
const erased = new Set();

/** @param {string} id */
export function taskOf(id) {
  const task = tasks.get(id) ?? new Task();
  tasks.set(id, task);
  return task;
}

/** Replies overtake each other, and two changes can have one time. @param {Summary} heard @param {Summary} known */
function isStale(heard, known) {
  if (heard.updated_at !== known.updated_at) return heard.updated_at < known.updated_at;
  return statusOfTask(heard).phase === "running" && statusOfTask(known).phase !== "running";
}

/** @param {Summary} heard */
export function learn(heard) {
  if (erased.has(heard.id)) return;
  const task = taskOf(heard.id);
  const known = task.summary.peek();
  task.heardAt = performance.now();
  if (known && (isStale(heard, known) || JSON.stringify(heard) === JSON.stringify(known))) return;
  task.summary.value = heard;
}

/** @param {Transcript} heard */
export function learnWhole(heard) {
  if (erased.has(heard.id)) return;
  const {
    transcript: _transcript,
    metadata: _metadata,
    last_event_id: _lastEventId,
    sender: _sender,
    ...summary
  } = heard;
  batch(() => {
    learn(summary);
    taskOf(heard.id).content.value = contentOf(heard);
    taskOf(heard.id).trouble.value = undefined;
  });
}

/**
 * Whether a list that lacks a task shows that it has left, and is not just behind.
 * @param {string} id @param {number} askedAt
 */
export const shouldBeListed = (id, askedAt) => taskOf(id).heardAt < askedAt - LIST_LAG_MS;

/** @param {string} id */
export function readAgain(id) {
  taskOf(id).reading.value += 1;
}

/** For a task that the server no longer has, or will not show. @param {string} id @param {string} message */
export function lose(id, message) {
  const task = taskOf(id);
  batch(() => {
    task.summary.value = undefined;
    task.content.value = undefined;
    task.trouble.value = { message, isFinal: true };
  });
}

/** @param {string} id */
export function erase(id) {
  erased.add(id);
  lose(id, "This task was deleted.");
}

/**
 * Stands in for a task that was just made, until it is read.
 * @param {Omit<Summary, "status" | "updated_at">} made
 */
export function expect(made) {
  // A retry that was deleted can be made again under the same id.
  erased.delete(made.id);
  const { summary, trouble } = taskOf(made.id);
  trouble.value = undefined;
  if (summary.peek()) return;
  learn({ ...made, status: "submitted", updated_at: made.created_at });
}

/** Lets go of what is no longer shown. @param {Set<string>} listed @param {Set<string>} open */
export function keepOnly(listed, open) {
  for (const [id, task] of tasks) {
    if (open.has(id)) continue;
    task.content.value = undefined;
    if (!listed.has(id)) tasks.delete(id);
  }
}
