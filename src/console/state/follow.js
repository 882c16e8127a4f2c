// Keeps the open task current: reads it whole, follows its stream, and starts over when that breaks.

/** @import { A2aStatus, Transcript } from "../types.js" */
/** @import { Address } from "../api/tasks.js" */
import { batch } from "@preact/signals";
import { explain, statusOf } from "../api/http.js";
import { eventsAfter, getSummary, getTranscript } from "../api/tasks.js";
import { textOf, withChunks } from "../model/content.js";
import { RUNNING_STATES, statusOfTask } from "../model/status.js";
import { pause } from "./pace.js";
import { learn, learnWhole, lose, taskOf } from "./tasks.js";

const RECONNECT_MS = 1500;
const OPERATOR_POLL_MS = 3000;
const ENDED_POLL_MS = 10_000;
/** Asking again would only get the same answer. */
const FINAL_STATUSES = [400, 403, 404];

/** @param {Address} address @param {AbortSignal} stop */
export async function follow(address, stop) {
  while (!stop.aborted) {
    let task;
    try {
      task = await getTranscript(address, stop);
      if (stop.aborted) return;
      learnWhole(task);
      const hasEnded = statusOfTask(task).phase === "ended";
      if (address.owner) {
        // Only REST reaches a customer's task, and the server logs each time that it does.
        if (hasEnded) return;
        await pause(OPERATOR_POLL_MS, stop);
      } else if (hasEnded) {
        await awaitDeletion(address, stop);
      } else {
        await stream(task, stop);
      }
    } catch (error) {
      if (stop.aborted) return;
      // A stream that is refused says nothing sure of the task, so that is left to the next reading.
      const isAboutTask = !task || statusOf(error) === 404;
      if (isAboutTask && FINAL_STATUSES.includes(statusOf(error))) return lose(address.id, explain(error));
      taskOf(address.id).trouble.value = { message: explain(error), isFinal: false };
      await pause(RECONNECT_MS, stop);
    }
  }
}

/** Nothing else can happen to a task that has ended. Leaves by throwing. @param {Address} address @param {AbortSignal} stop */
async function awaitDeletion(address, stop) {
  for (;;) {
    await pause(ENDED_POLL_MS, stop);
    learn(await getSummary(address, stop));
  }
}

/**
 * Applies events until a turn begins or ends, since events do not carry what that adds to the history.
 * @param {Transcript} task @param {AbortSignal} stop
 */
async function stream(task, stop) {
  const { content } = taskOf(task.id);
  const isWaiting = statusOfTask(task).phase === "waiting";
  const readAttempts = attemptsReader(task.id, stop);
  for await (const events of eventsAfter(task, stop)) {
    if (stop.aborted) return;
    const failure = events.find((event) => event.error)?.error;
    if (failure) throw new Error(failure.message);
    const statuses = events.flatMap((event) => event.statusUpdate?.status ?? []);
    if (statuses.some((status) => isWaiting || !RUNNING_STATES.has(status.state))) return;

    const chunks = events.flatMap((event) => event.artifactUpdate ?? []);
    const latest = statuses.at(-1);
    batch(() => {
      if (content.value && chunks.length > 0) content.value = withChunks(content.value, chunks);
      if (latest) noteProgress(task.id, latest);
    });
    if (latest) readAttempts();
  }
  // It closed in the middle of a turn.
  await pause(RECONNECT_MS, stop);
}

/** @param {string} id @param {A2aStatus} status */
function noteProgress(id, { state, timestamp, message }) {
  const { summary, content } = taskOf(id);
  if (!summary.value || !content.value) return;
  const status = RUNNING_STATES.get(state) ?? "working";
  const status_message = textOf(message?.parts ?? []) || undefined;
  learn({ ...summary.value, status, status_message, waiting_for: undefined, updated_at: timestamp });
  content.value = { ...content.value, asOf: timestamp };
}

/**
 * A2A's events do not count attempts. The function that this gives asks REST, but not for every note.
 * @param {string} id @param {AbortSignal} stop
 */
function attemptsReader(id, stop) {
  let isWanted = false;
  let isReading = false;
  return async () => {
    isWanted = true;
    if (isReading) return;
    isReading = true;
    while (isWanted && !stop.aborted) {
      isWanted = false;
      // The stream reports any trouble with the connection.
      await getSummary({ id }, stop).then(learn, () => {});
      await pause(RECONNECT_MS, stop);
    }
    isReading = false;
  };
}
