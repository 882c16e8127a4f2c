// Steps: finished work is never done again, and the answer has each write once.
//
// No one sees a step being stored. But one that waited for it starts only afterwards, and says so to the witness.

import { IN_FLIGHT } from "../history.mjs";
import { follows, partsOf, stepsOf } from "../script.mjs";
import { hasEnded } from "../view.mjs";

const named = ({ id, name }) => `step ${id} (${name})`;

/** The job's steps, each with the records of its runs. */
function withRuns({ job, of }) {
  return stepsOf(job.script).map((step) => ({ ...step, runs: of("step").filter((run) => run.step === step.id) }));
}

/** Only a step in flight runs again, and only after a fault. */
export function* repeatedStep({ job, of, faults }) {
  const steps = withRuns({ job, of });
  for (const step of steps) {
    const later = steps.find((other) => follows(other, step) && other.runs[0]?.at < step.runs.at(-1)?.at);
    if (later) yield `${named(step)} ran after ${named(later)} had started`;
    for (const [place, run] of step.runs.slice(1).entries()) {
      const isExcused = faults.some(({ began, at }) => began < run.at && at + IN_FLIGHT > step.runs[place].at);
      if (!isExcused) yield `run ${place + 2} of ${named(step)} followed no fault`;
    }
  }
}

/** A step has one key, which is its alone, and the function is only ever given the result of its last run. */
export function* changedStep({ job, of }) {
  for (const step of withRuns({ job, of })) {
    const keys = new Set(step.runs.map(({ key }) => key));
    if (keys.size > 1) yield `${named(step)} ran under ${keys.size} keys`;
    if (of("step").some((run) => run.step !== step.id && keys.has(run.key))) yield `${named(step)} shares its key`;
    const last = step.runs.at(-1)?.serial;
    const other = of("step").find(({ results }) => step.id in results && results[step.id] !== last);
    if (other) yield `${named(step)} gave the function ${other.results[step.id]}, and its last run gave ${last}`;
  }
}

export function* repeatedOnce({ job, of }) {
  for (const step of withRuns({ job, of })) {
    if (step.once && step.runs.length > 1) yield `${named(step)} started ${step.runs.length} times`;
  }
}

/**
 * Whether a fault can have found the step that the failure names in flight. That step is noted before it
 * starts, so the witness need not have heard of it.
 */
export function mayBeInterrupted({ job, final, sightings, faults, of }) {
  if (!job.script) return false;
  const steps = withRuns({ job, of });
  const step = steps.find(({ name, once }) => once && final.said.includes(`"${name}"`));
  if (!step || steps.some((other) => follows(other, step) && other.runs.length > 0)) return false;
  const leading = steps.filter((other) => follows(step, other));
  if (leading.some(({ runs }) => runs.length === 0)) return false;
  const from = Math.max(...[...leading, step].flatMap(({ runs }) => runs.map(({ at }) => at)));
  const to = sightings.find(({ state }) => hasEnded(state))?.at ?? Infinity;
  return faults.some(({ began, at }) => began < to && at + IN_FLIGHT > from);
}

/** Steps that run side by side may mix their words. All others are in order. */
export function* wrongWrites({ job, final }) {
  if (final?.state !== "completed") return;
  const answer = final.text + final.said;
  const written = answer.split(/(?<= )/);
  const parts = partsOf(job.script);
  const planned = parts.flatMap(({ words }) => words);
  if (written.toSorted().join("") !== planned.toSorted().join("")) {
    return yield `its answer is ${JSON.stringify(answer)}, and it wrote ${JSON.stringify(planned.join(""))}`;
  }
  const isInOrder = (words) => written.filter((word) => words.includes(word)).join("") === words.join("");
  const keepsOrder = (part) =>
    isInOrder(part.words) &&
    parts.every((later) => !follows(later, part) || isInOrder([...part.words, ...later.words]));
  if (!parts.every(keepsOrder)) yield `its answer is out of order: ${JSON.stringify(answer)}`;
}
