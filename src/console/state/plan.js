// What Send would do now. The composer says it, and sending does just that.

/** @import { Aim, Content, Draft, Outgoing } from "../types.js" */
import { turnOf } from "../model/content.js";
import { statusOfTask } from "../model/status.js";
import { draftOf, isBlank, NEW } from "./drafts.js";
import { thread } from "./live.js";
import { account, canRun, runnableAgents } from "./session.js";
import { taskOf } from "./tasks.js";
import { uploadsFor } from "./uploads.js";

/**
 * @typedef {object} Plan
 * @property {string} label The button's.
 * @property {string} hint
 * @property {Aim} [aim] Absent while nothing can be sent.
 * @property {Outgoing} [again] The message that would be sent a second time.
 * @property {boolean} [isChanged] It is not what the draft was begun for, so Enter alone does not send.
 */

/** The agent that a new task would go to. */
export function chosenAgent() {
  const offered = runnableAgents.value;
  const named = (/** @type {unknown} */ id) => offered.find((agent) => agent.id === id);
  const { outgoing, agent } = draftOf(NEW).value;
  return named(outgoing?.aim.agent) ?? named(agent) ?? named(account.value?.default) ?? offered.at(0);
}

/** @param {Draft} draft */
function repeatOf({ outgoing, withdrawn, text, data, files }) {
  if (outgoing || !withdrawn) return outgoing;
  const hasSameFiles = String(files.map(({ id }) => id)) === String(withdrawn.files.map(({ id }) => id));
  return text === withdrawn.text && data === withdrawn.data && hasSameFiles ? withdrawn : undefined;
}

/** @returns {Plan} */
function planForNew() {
  const agent = chosenAgent();
  if (!agent) return { label: "Send", hint: "This token may not run any agent." };
  return { label: "Send", hint: `Starts a task with ${agent.name}.`, aim: { agent: agent.id } };
}

/** @param {Aim} aim @param {Content} content @returns {Plan} */
function planForFollowUp(aim, content) {
  const last = thread.value.at(-1);
  if (last && statusOfTask(last).phase === "waiting") {
    const hint = "A later task is waiting for an answer. Open that one to give it: from here, this is a new task.";
    return { label: "Send as new task", hint, aim, isChanged: true };
  }
  const isOwn = content.sender === account.value?.caller.sender;
  const hint = isOwn
    ? "Starts a new task in this conversation."
    : "Starts a new task. This one is a colleague's, so the agent will be given none of it.";
  return { label: "Send follow-up", hint, aim };
}

/** @param {string} id @param {Draft} draft @returns {Plan} */
function planForTask(id, draft) {
  const { answering } = draft;
  const task = taskOf(id).summary.value;
  const content = taskOf(id).content.value;
  if (taskOf(id).trouble.value?.isFinal) return { label: "Send", hint: "Nothing can be sent to this task." };
  if (!task || !content) return { label: "Send", hint: "What you write here stays with this task." };
  if (!canRun(task.agent)) return { label: "Send", hint: `This token may not run ${task.agent}.` };
  const { phase } = statusOfTask(task);
  const aim = { agent: task.agent, contextId: task.context_id };

  if (phase === "ended" && answering !== undefined) {
    const hint = "This task ended before your answer was sent. It can only start a new task now.";
    return { label: "Send as new task", hint, aim, isChanged: true };
  }
  if (phase === "ended") return planForFollowUp(aim, content);
  // The list can learn of a question before the pane has shown it.
  if (phase === "running" || content.asOf < task.updated_at) {
    const hint = answering === undefined ? "It is the agent's turn." : "The question has been answered.";
    return { label: "Send", hint: `${hint} What you write is kept until you can send it.` };
  }
  const answer = { ...aim, taskId: id, turn: turnOf(content), seen: content.readUpTo };
  if (answering !== undefined && answering !== answer.turn) {
    const hint = "The question was answered, and the agent has asked another since you began this.";
    return { label: "Answer new question", hint, aim: answer, isChanged: true };
  }
  if (answering === undefined && !isBlank(draft)) {
    const hint = "The agent has asked a question since you began this. Read it, and then press the button.";
    return { label: "Send answer", hint, aim: answer, isChanged: true };
  }
  return { label: "Send answer", hint: "Answers the agent's question.", aim: answer };
}

/** @param {string} id @returns {Plan} */
export function planOf(id) {
  const draft = draftOf(id).value;
  const plan = id === NEW ? planForNew() : planForTask(id, draft);
  if (!draft.outgoing && uploadsFor(id).length > 0) {
    return { label: plan.label, hint: "It can be sent once its files are uploaded." };
  }
  const again = repeatOf(draft);
  if (!again || (!draft.outgoing && plan.aim?.agent !== again.aim.agent)) return plan;
  const hint = "Sends the same message again. It will not run twice.";
  return { label: "Send again", hint, aim: again.aim, again };
}
