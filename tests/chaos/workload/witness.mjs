// The backend that each step of the JavaScript agent calls. It gives every run a result of its own.

import { listen } from "../../harness/index.mjs";
import { readPrompt } from "../plan.mjs";
import { stepsOf } from "../script.mjs";

export async function startWitness({ jobs, history }) {
  const calm = Promise.withResolvers();
  const started = new Set();
  let runs = 0;
  const server = await listen(async ({ json: { label, step, key, results } }, response) => {
    const job = readPrompt(label).number;
    const planned = stepsOf(jobs[job].script).find(({ id }) => id === step);
    const serial = ++runs;
    history.add("step", { job, step, key, serial, results });
    const isFirst = !started.has(`${job} ${step}`);
    started.add(`${job} ${step}`);
    if (isFirst && planned.held) await calm.promise;
    response.end(String(serial));
  });
  /** `release` says that no more faults are coming, so steps that wait to be cut off are answered. */
  return { url: server.url, release: calm.resolve, close: server.close };
}
