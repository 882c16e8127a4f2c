// Takes a draft to the server. A message leaves the composer with a key and an aim, and keeps both until
// the server has said yes or no. So whatever is lost on the way, it runs once, where it was meant to.

/** @import { Outgoing, Part, Writing } from "../types.js" */
import { batch, effect, signal, untracked } from "@preact/signals";
import { explain, isRejection, statusOf } from "../api/http.js";
import { parse } from "../api/json.js";
import { sendMessage } from "../api/tasks.js";
import { turnOf } from "../model/content.js";
import { randomId } from "../model/ids.js";
import { BLANK, draftOf, isBlank, joined, moveDraft, NEW, revise } from "./drafts.js";
import { contentOfFile, dropFile } from "./files.js";
import { conversation, listing, operatorScreen } from "./live.js";
import { planOf } from "./plan.js";
import { openId, openTask } from "./route.js";
import { expect, learn, readAgain, taskOf } from "./tasks.js";
import { uploadsFor } from "./uploads.js";

/** These refuse one try, and say nothing of an earlier one. */
const PASSING_REFUSALS = [401, 403, 408, 429];

/** The keys of the messages that are on their way. */
export const underWay = signal(/** @type {Set<string>} */ (new Set()));

/** Throws what a person must mend first. @param {Writing} writing */
function partsOf({ text, data, files }) {
  /** @type {Part[]} */
  const parts = text.trim() ? [{ text }] : [];
  if (data?.trim()) {
    try {
      parts.push({ data: parse(data.trim()), mediaType: "application/json" });
    } catch (error) {
      throw new Error(`The data is not JSON. ${explain(error)}`, { cause: error });
    }
  }
  for (const file of files) {
    if (file.url) {
      parts.push({ url: file.url, filename: file.name, mediaType: file.type });
      continue;
    }
    const raw = contentOfFile(file);
    if (raw === undefined) throw new Error(`${file.name} did not outlast the reload. Remove it, and attach it again.`);
    parts.push({ raw, filename: file.name, mediaType: file.type });
  }
  return parts;
}

/** @param {string} id The task whose draft it is. */
export async function send(id) {
  const { aim, again } = planOf(id);
  const draft = draftOf(id).peek();
  if (!aim || (again ? underWay.peek().has(again.key) : isBlank(draft))) return;
  const outgoing = again ?? { text: draft.text, data: draft.data, files: draft.files, key: randomId(), aim };
  let parts;
  try {
    parts = partsOf(outgoing);
  } catch (error) {
    return revise(id, { problem: explain(error) });
  }

  batch(() => {
    revise(id, { ...(draft.outgoing ? {} : BLANK), outgoing, withdrawn: undefined, problem: undefined });
    underWay.value = new Set(underWay.peek()).add(outgoing.key);
  });
  const isPending = () => draftOf(id).peek().outgoing?.key === outgoing.key;
  try {
    const task = await sendMessage(aim, outgoing.key, parts);
    if (isPending()) batch(() => accept(id, outgoing, task));
  } catch (error) {
    if (isPending()) fail(id, outgoing, error, again !== undefined);
  } finally {
    underWay.value = underWay.peek().difference(new Set([outgoing.key]));
  }
}

/** @param {string} id @param {Outgoing} outgoing */
function settle(id, outgoing) {
  outgoing.files.forEach(dropFile);
  // What was typed meanwhile was not meant for the question that this has answered.
  revise(id, { outgoing: undefined, answering: undefined });
}

/** @param {string} id @param {Outgoing} outgoing @param {{id: string, contextId: string, status: {timestamp: string}}} task */
function accept(id, outgoing, task) {
  settle(id, outgoing);
  const known = taskOf(task.id).summary.peek();
  if (known && task.id === id) {
    // Its question is closed from now on, and not only once the task has been read again.
    const closed = { status: "working", waiting_for: undefined, status_message: undefined };
    learn({ ...known, ...closed, updated_at: task.status.timestamp });
  }
  if (task.id === id) return readAgain(id);

  const title = outgoing.text.trim() || outgoing.files.at(0)?.name;
  const { agent } = outgoing.aim;
  expect({ id: task.id, agent, context_id: task.contextId, title, created_at: task.status.timestamp });
  listing.peek().add(task.id);
  const isStillHere = !operatorScreen.peek() && (openId.peek() || NEW) === id;
  // A file on its way belongs with what has been typed beside it.
  if (!isStillHere || uploadsFor(id).length > 0) return;
  conversation.peek()?.add(task.id);
  // Someone who has typed on is in the middle of a sentence, which goes where they go.
  moveDraft(id, task.id);
  openTask(task.id);
}

/** @param {string} id @param {Outgoing} outgoing @param {unknown} error @param {boolean} wasSentBefore */
function fail(id, outgoing, error, wasSentBefore) {
  const isRefused = isRejection(error) && !(wasSentBefore && PASSING_REFUSALS.includes(statusOf(error)));
  if (!isRefused) return revise(id, { outgoing: { ...outgoing, setback: explain(error) } });
  takeBack(id);
  revise(id, { withdrawn: undefined, problem: `Not sent. ${explain(error)}` });
  // The task may have moved on unnoticed.
  if (outgoing.aim.taskId) readAgain(id);
}

/** Puts a message back in the composer, before anything that was typed since. @param {string} id */
export function takeBack(id) {
  const draft = draftOf(id).peek();
  const { outgoing } = draft;
  if (!outgoing) return;
  const answering = outgoing.aim.turn;
  revise(id, { ...joined(outgoing, draft), answering, outgoing: undefined, withdrawn: outgoing, problem: undefined });
}

/** The open task shows what became of an answer, also when the reply to it was lost. */
export function settleAnswers() {
  effect(() => {
    const id = openId.value;
    const { outgoing, withdrawn } = draftOf(id).value;
    const answer = outgoing ?? withdrawn;
    if (answer?.aim.turn === undefined) return;
    const content = taskOf(id).content.value;
    if (!content || turnOf(content) <= answer.aim.turn) return;
    const hasArrived = content.entries.some((entry) => entry.message?.messageId === answer.key);
    untracked(() => closeAnswer(id, hasArrived));
  });
}

/** Its question is closed. Sent again, an answer that never arrived would go to the next. @param {string} id @param {boolean} hasArrived */
function closeAnswer(id, hasArrived) {
  const { outgoing } = draftOf(id).peek();
  if (outgoing && hasArrived) return settle(id, outgoing);
  takeBack(id);
  const problem = hasArrived
    ? "Your answer did arrive, as it was before you pressed Edit."
    : "Not sent. Someone else answered first.";
  revise(id, { withdrawn: undefined, problem });
}
