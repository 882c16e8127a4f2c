// Cancel, retry and delete. Each is given its task, and none waits for another task's action or a send.

/** @import { Summary } from "../types.js" */
/** @import { Address } from "../api/tasks.js" */
import { batch, signal } from "@preact/signals";
import { explain, statusOf } from "../api/http.js";
import { cancelTask, deleteTask, retryTask } from "../api/tasks.js";
import { titleOf } from "../model/status.js";
import { nameOf } from "./customers.js";
import { draftIds, dropDraft } from "./drafts.js";
import { conversation, listing } from "./live.js";
import { question } from "./question.js";
import { go, openId, openTask } from "./route.js";
import { erase, expect, readAgain, taskOf } from "./tasks.js";

/** What an operator has done to customers' tasks here. The list of failures is slower to say, and keeps deleted ones. */
export const deeds = signal(/** @type {Map<string, "Retried" | "Deleted">} */ (new Map()));

/** @param {Address} address @param {"Retried" | "Deleted"} deed */
function noteDeed({ id, owner }, deed) {
  if (owner) deeds.value = new Map(deeds.peek()).set(id, deed);
}

/** @param {string} id @param {string} verb @param {() => Promise<void>} job */
async function act(id, verb, job) {
  const { action, actionProblem } = taskOf(id);
  if (action.peek()) return;
  action.value = verb;
  actionProblem.value = undefined;
  try {
    await job();
  } catch (error) {
    actionProblem.value = { verb, text: `Could not ${verb} this task. ${explain(error)}` };
  }
  action.value = "";
}

/** @param {Address} address */
export function cancel(address) {
  return act(address.id, "cancel", () => cancelTask(address).finally(() => readAgain(address.id)));
}

/** @param {Address} address @param {Summary} task */
export function retry(address, { agent, context_id, title }) {
  return act(address.id, "retry", async () => {
    const { id, created_at, isRepeat } = await retryTask(address);
    batch(() => {
      expect({ id, agent, context_id, title, created_at });
      taskOf(id).isOldRetry.value = isRepeat;
      noteDeed(address, "Retried");
      if (!address.owner) listing.peek().add(id);
      if (openId.peek() !== address.id) return;
      conversation.peek()?.add(id);
      openTask(id);
    });
  });
}

/** @param {Address} address */
async function remove(address) {
  try {
    await deleteTask(address);
  } catch (error) {
    // Gone is what was asked for, perhaps by a try whose reply was lost.
    if (statusOf(error) !== 404) throw error;
  }
  batch(() => {
    erase(address.id);
    noteDeed(address, "Deleted");
    dropDraft(address.id);
    if (openId.peek() === address.id) go({ task: "", owner: "" }, { replace: true });
  });
}

/** @param {Address} address @param {Summary} task */
export function askToDelete(address, task) {
  const draft = draftIds.peek().has(address.id) ? ", and so is your draft" : "";
  const whose = address.owner ? `It belongs to ${nameOf(address.owner).peek()}. ` : "";
  question.value = {
    title: "Delete this task?",
    subject: titleOf(task),
    consequence: `${whose}Its messages and artifacts are erased for good${draft}.`,
    verb: "Delete task",
    act: () => remove(address),
  };
}
