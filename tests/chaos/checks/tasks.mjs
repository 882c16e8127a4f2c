// Promises 1 and 2: an accepted task is never lost and always ends, and a retry starts nothing new.

import { isDeepStrictEqual } from "node:util";
import { textOf } from "../../harness/index.mjs";
import { IN_FLIGHT } from "../history.mjs";
import { answerFor, promptOf } from "../plan.mjs";
import { hasEnded } from "../view.mjs";
import { mayBeInterrupted } from "./steps.mjs";

const distinct = (records, field) => new Set(records.map((record) => record[field])).size;
const userTexts = ({ history }) => history.filter(({ role }) => role === "ROLE_USER").map(textOf);

export function* lost({ job, id, task, of }) {
  if (id && !task) yield `task ${id} was accepted, and cannot be read`;
  if (!task) return;
  for (const turn of new Set(of("accepted").map(({ turn }) => turn))) {
    if (!userTexts(task).includes(promptOf(job, turn))) yield `turn ${turn} was accepted, and is not in the history`;
  }
}

export function* stuck({ job, id, final, of }) {
  if (final && !hasEnded(final.state)) yield `task ${id} is still ${final.state}`;
  else if (of("abandoned").length > 0) yield job.quiet ? "it did not end by itself" : "its caller was left waiting";
}

export function* doubled({ task, of }) {
  const tasks = distinct(of("accepted"), "id");
  if (tasks > 1) yield `one message made ${tasks} tasks`;
  const texts = task ? userTexts(task) : [];
  if (new Set(texts).size < texts.length) yield `the history repeats a message: ${JSON.stringify(texts)}`;
  const turns = Map.groupBy(of("call"), ({ turn }) => turn);
  for (const [turn, calls] of turns) {
    if (distinct(calls, "key") > 1) yield `turn ${turn} reached the agent under ${distinct(calls, "key")} keys`;
  }
  if (distinct(of("call"), "key") < turns.size) yield "two turns reached the agent under one key";
}

export function* needlessCall({ of, faults }) {
  for (const [turn, calls] of Map.groupBy(of("call"), ({ turn }) => turn)) {
    // Each fault excuses one call of the turn, and no more.
    const unused = new Set(faults);
    for (const [place, call] of calls.slice(1).entries()) {
      const before = calls[place];
      if (before.fails) continue;
      const excuse = unused.values().find(({ began, at }) => began < call.at && at + IN_FLIGHT > before.at);
      if (!unused.delete(excuse)) yield `call ${place + 2} of turn ${turn} followed no failure and no fault`;
    }
  }
}

/** The task ended as its plot says, and no late answer changed that. */
export function* wrongEnding({ job, task, final, log, sightings, faults, of }) {
  if (!final || !hasEnded(final.state)) return;
  const ending = [final.state, task.status.message?.metadata?.code].filter(Boolean).join(" ");
  const allowed = of("cancelled").length > 0 ? ["canceled"] : endingsOf(job);
  if (ending === "failed STEP_INTERRUPTED" && mayBeInterrupted({ job, final, sightings, faults, of }))
    allowed.push(ending);
  if (!allowed.includes(ending)) yield `it ended as ${ending}, not ${allowed.join(" or ")}: ${final.said}`;
  const answer = final.text + final.said;
  if (ending === "completed" && !job.script && answer !== answerFor(job))
    yield `its answer is ${JSON.stringify(answer)}`;
  const first = sightings.find(({ state }) => hasEnded(state));
  if (first && first.state !== final.state) yield `it was seen ${first.state}, and is now ${final.state}`;
  const ended = log.values().find(({ state }) => hasEnded(state));
  if (ended && !isDeepStrictEqual(ended, final)) yield "it changed after its ending";
}

function endingsOf({ plot }) {
  const endings = {
    failing: ["failed AGENT_ERROR"],
    overdue: ["failed DEADLINE_EXCEEDED"],
    cancelled: ["canceled"],
    // A cancel whose reply was lost is declined when it is repeated.
    racing: ["completed", "canceled"],
  };
  return endings[plot] ?? ["completed"];
}

export function* refused({ of }) {
  for (const { action, status, body } of of("refused")) yield `${action} got ${status} ${body.slice(0, 200)}`;
}
