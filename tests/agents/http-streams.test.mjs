// The `http` kind with a reply that is a stream: which events are the answer, and which endings are whole.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { assertFailed, fold, serve, stateOf, textOf } from "../harness/index.mjs";
import { startHandler } from "./mocks/handler.mjs";
import { hold, reply } from "./mocks/scripted.mjs";

const handler = await startHandler();
after(handler.close);
const server = await serve({ vars: { AGENTS: { agent: { ...handler.settings, attempts: 2 } } } });
const { agent } = await server.callers();

const WHOLE = "The ferry leaves.";
const PIECES = ["The fer", "ry", " leaves."];

const data = (value) => `data: ${typeof value === "string" ? value : JSON.stringify(value)}\n\n`;
const named = (name, value) => `event: ${name}\n${data(value)}`;
const pieces = (shape) => PIECES.map((text) => data(shape(text))).join("");
const events = (...frames) => reply(200, frames.join(""), { "content-type": "text/event-stream" });
const lines = (...values) =>
  reply(200, values.map((value) => `${JSON.stringify(value)}\n`).join(""), { "content-type": "application/x-ndjson" });

const PLAIN = pieces((text) => text);
const TEXTS = pieces((text) => ({ text }));
const CHAT = pieces((content) => ({ choices: [{ index: 0, delta: { content } }] }));
const BLOCKS = pieces((text) => ({ type: "content_block_delta", delta: { type: "text_delta", text } }));
const UNDONE = PIECES.map((response) => ({ response, done: false }));
const finish = (reason) => data({ choices: [{ index: 0, delta: {}, finish_reason: reason }] });
const appended = (text) => ({ artifacts: [{ artifactId: "a", parts: [{ text }], append: true }] });

describe("a stream gives its text once, when it holds", { concurrency: true }, () => {
  for (const [what, step] of [
    ["plain text", events(PLAIN)],
    ["plain text, comments, CRLF and [DONE]", events(": hello\n\n", PLAIN.replaceAll("\n", "\r\n"), data("[DONE]"))],
    ["JSON strings", events(pieces(JSON.stringify))],
    ["objects with `text`", events(TEXTS)],
    ["chat completion chunks", events(CHAT, finish("stop"), data("[DONE]"))],
    ["typed deltas", events(BLOCKS, data({ type: "message_delta", delta: { stop_reason: "end_turn" } }))],
    ["appended updates", events(pieces(appended), data({ state: "completed" }))],
    ["lines of JSON", lines(...UNDONE, { response: "", done: true, done_reason: "stop" })],
    ["asides", events(named("status", "Looking"), data({ type: "reasoning", text: "Hm" }), TEXTS, named("ping", "1"))],
    ["a last update that says it all again", events(TEXTS, data({ state: "completed", text: WHOLE }))],
    ["a `done` event that says it all again", events(TEXTS, named("done", { text: WHOLE }))],
    ["an `end` event that says it all again", events(TEXTS, named("end", { text: WHOLE }))],
    ["a `final` object that says it all again", events(TEXTS, data({ type: "final", text: WHOLE }))],
    ["a `done` flag on an object that says it all again", events(TEXTS, data({ done: true, text: WHOLE }))],
  ]) {
    test(what, async () => {
      const job = handler.script(step);
      assert.equal(await agent.answer(await agent.submit(job.prompt)), WHOLE);
      assert.equal(job.calls.length, 1);
    });
  }
});

describe("a stream never completes its task, when it ends with", { concurrency: true }, () => {
  for (const [what, step, reason] of [
    ["an event named `error`", events(PLAIN, named("error", "Out of paper")), /Out of paper/],
    ["an event named `failed`", events(PLAIN, named("failed", { message: "Out of paper" })), /Out of paper/],
    ["an `error` line and [DONE]", events(PLAIN, 'error: {"message":"Out of paper"}\n\n', data("[DONE]")), /paper/],
    ["an object with `error`", events(TEXTS, data({ error: "Out of paper" })), /Out of paper/],
    ["an object with a failed `status`", events(TEXTS, data({ status: "failed", error: "Out of paper" })), /paper/],
    ["a failed update", events(TEXTS, data({ state: "failed", text: "Out of paper" })), /Out of paper/],
    ["the state still `working`", events(data({ state: "working" }), TEXTS), /working/],
    ["half an event", events(TEXTS, 'data: {"text":" At ni'), /middle/],
    ["chat chunks and no finish reason", events(CHAT), /ended/],
    ["the finish reason `length`", events(CHAT, finish("length")), /limit/],
    ["`done` still false", lines(...UNDONE), /./],
    ["the `done_reason` `length`", lines(...UNDONE, { done: true, done_reason: "length" }), /limit/],
    [
      "the `stop_reason` `max_tokens`",
      events(BLOCKS, data({ type: "message_delta", delta: { stop_reason: "max_tokens" } })),
      /limit/,
    ],
    ["no event", events(": hello\n\n"), /no text/],
    ["only events that cannot be understood", events(data({ rows: 3 })), /rows/],
  ]) {
    test(what, async () => {
      const task = await agent.send(handler.script(step).prompt);
      const codes = ["AGENT_ERROR", "AGENT_UNAVAILABLE", "INVALID_AGENT_RESPONSE", "ANSWER_CUT_SHORT"];
      assert.match(assertFailed(task, ...codes), reason);
    });
  }
});

describe("a stream", { concurrency: true }, () => {
  test("reaches the caller while it is open", async () => {
    const job = handler.script(hold);
    const stream = await agent.watch(job.prompt);
    const call = await job.call(0);
    await call.write(data("The fer"));
    assert.equal(stateOf(await agent.showing(stream.id, "The fer")), "working");
    await call.write(data("ry leaves."));
    call.end();
    assert.equal(textOf(fold(await stream.ended).artifacts[0]), WHOLE);
    assert.deepEqual((await agent.get(stream.id)).artifacts[0].parts, [{ text: WHOLE }]);
  });

  test("of plain text keeps the tokens that happen to be JSON", async () => {
    const job = handler.script(events(...["x = [", "{}", ", ", "1", ", ", "null", "]"].map(data)));
    assert.equal(await agent.answer(await agent.submit(job.prompt)), "x = [{}, 1, null]");
  });

  test("may ask a question", async () => {
    const task = await agent.send(handler.script(events(data({ state: "input-required", text: "Which?" }))).prompt);
    assert.deepEqual([stateOf(task), textOf(task.status.message)], ["input-required", "Which?"]);
  });

  for (const [what, start, retry] of [
    ["text, then a stream", data("Stale"), events(PLAIN)],
    ["text, then a whole reply", data("Stale"), (call) => call.answer(WHOLE)],
    ["updates, then updates", data(appended("Stale")), events(pieces(appended), data({ state: "completed" }))],
    ["updates, then a whole reply", data(appended("Stale")), (call) => call.answer(WHOLE)],
  ]) {
    test(`that breaks leaves nothing beside its retry's answer: ${what}`, async () => {
      const job = handler.script((call) => call.write(start), retry);
      const id = await agent.submit(job.prompt);
      await agent.showing(id, "Stale");
      job.calls[0].drop();
      assert.equal(await agent.answer(id), WHOLE);
    });
  }
});
