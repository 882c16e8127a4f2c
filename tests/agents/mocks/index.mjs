// One mock of each kind that calls out. All have `settings`, `script(...steps)` and `requests`, and
// their calls have `answer(text)`, so a case can be written once for every kind.

import { startHandler } from "./handler.mjs";
import { startModel } from "./model.mjs";
import { startUpstream } from "./upstream.mjs";

export const KINDS = ["openai", "a2a", "http"];

/** A step that answers with `text`, in whatever way its kind does. */
export const answerWith = (text) => (call) => call.answer(text);

/** `options.fallback` is the step for messages that belong to no scripted job. */
export async function startMocks(options) {
  const mocks = {
    openai: await startModel(options),
    a2a: await startUpstream(options),
    http: await startHandler(options),
  };
  return {
    ...mocks,
    /** An AGENTS table with one agent for each kind, named `<kind><suffix>`. */
    agents: (suffix = "", extra = {}) =>
      Object.fromEntries(KINDS.map((kind) => [kind + suffix, { ...mocks[kind].settings, ...extra }])),
    close: () => Promise.all(KINDS.map((kind) => mocks[kind].close())),
  };
}
