// The mock agents, which play each job's part: slow, flaky, repetitive, late or never answering.

import { setTimeout as sleep } from "node:timers/promises";
import { startHandler } from "../../agents/mocks/handler.mjs";
import { startModel } from "../../agents/mocks/model.mjs";
import { startUpstream } from "../../agents/mocks/upstream.mjs";
import { readPrompt, wordsOf } from "../plan.mjs";

const HASTY_DEADLINE_SECONDS = 2;
const QUESTION = "Which one?";

// Writes to a call are never awaited: one to a killed server may never finish.
const PARTS = {
  openai: {
    read: ({ body, headers }) => [JSON.stringify(body.messages.at(-1)), headers["idempotency-key"]],
    async perform(call, { words }) {
      for await (const word of words) call.say(word);
      call.finish();
    },
  },
  a2a: {
    read: ({ message }) => [message.parts[0].text, message.messageId],
    async perform(call, { asks, words }) {
      const task = call.open();
      if (!asks) for await (const word of words) task.write(word);
      task.become(asks ? "INPUT_REQUIRED" : "COMPLETED", asks ? QUESTION : undefined);
    },
  },
  http: {
    read: ({ body, key }) => [body.message.parts[0].text, key],
    async perform(call, part) {
      if (part.job.callsBack) return callBack(call, part);
      if (part.asks) return call.reply(200, { state: "input-required", text: QUESTION });
      call.answer((await Array.fromAsync(part.words)).join(""));
    },
  },
};

/** Posts the turn's updates. A second call for the turn posts them all again, under the same keys. */
async function callBack(call, { job, asks, words, signal, late }) {
  const overtakes = job.plot === "overtaken";
  if (!overtakes) call.reply(202);
  const post = async (update, key) => {
    while (!signal.aborted && (await call.callback(update, { key }).catch(() => 503)) >= 500) await sleep(250);
  };
  let count = 0;
  for await (const text of asks ? [] : words) {
    const update = { artifacts: [{ artifactId: "answer", parts: [{ text }], append: true }] };
    await post(update, `word-${++count}`);
    if (count === 1) await post(update, "word-1");
  }
  await post(asks ? { state: "input-required", text: QUESTION } : { state: "completed" }, "last");
  if (!overtakes || signal.aborted) return;
  late();
  call.answer("This reply was overtaken, and must be dropped.");
}

export async function startAgents({ jobs, history, signal }) {
  const calls = new Map(jobs.map((job) => [job.number, []]));
  const calm = Promise.withResolvers();

  async function* speak(job, late) {
    const words = wordsOf(job);
    for (const [place, word] of words.entries()) {
      if (place === words.length - 1 && ["cancelled", "overdue"].includes(job.plot)) {
        await history.ended(job.number);
        late();
      }
      yield word;
      await sleep(job.cuts > 0 ? 10 : job.pause);
    }
  }

  const serve = (kind) => async (call) => {
    const [prompt, key] = PARTS[kind].read(call);
    const { number, turn } = readPrompt(prompt);
    const job = jobs[number];
    const count = calls.get(number).push(call);
    const fails = count <= job.failures;
    history.add("call", { job: number, turn, key, fails });
    if (fails) return stumble(kind, call, job, count);
    if (job.plot === "failing") return call.reply(400, {});
    if (count <= job.cuts) {
      await calm.promise;
      if (call.closed) return;
    }
    const late = () => history.add("late", { job: number });
    return PARTS[kind].perform(call, { job, asks: turn <= job.questions, words: speak(job, late), signal, late });
  };

  const mocks = {
    openai: await startModel({ fallback: serve("openai") }),
    "a2a-10": await startUpstream({ fallback: serve("a2a") }),
    "a2a-03": await startUpstream({ fallback: serve("a2a"), version: "0.3", streaming: false }),
    http: await startHandler({ fallback: serve("http") }),
  };
  const settings = [["echo", { kind: "echo" }], ...Object.entries(mocks).map(([id, mock]) => [id, mock.settings])];
  const hasty = settings.map(([id, each]) => [`${id}-hasty`, { ...each, deadline_seconds: HASTY_DEADLINE_SECONDS }]);
  return {
    settings: Object.fromEntries([...settings, ...hasty]),
    /** Whether a call for the job is open now. */
    holds: (job) => calls.get(job.number).some((call) => !call.closed),
    callCount: (job) => calls.get(job.number).length,
    /** No more faults are coming, so calls that wait to be cut off are answered. */
    release: calm.resolve,
    close: () => Promise.all(Object.values(mocks).map((mock) => mock.close())),
  };
}

/** A failure that deserves a retry. A model's comes after some output, which the retry must replace. */
async function stumble(kind, call, job, count) {
  if ((job.number + count) % 2 === 0) return call.reply(503, {});
  if (kind === "openai") call.say(wordsOf(job)[0]);
  await sleep(job.pause);
  call.drop();
}
