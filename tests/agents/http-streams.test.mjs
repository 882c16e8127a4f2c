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
const typed = (type, field = "text") => pieces((text) => ({ type, [field]: text }));
const DONE = data("[DONE]");
const COMPLETED = data({ state: "completed" });
const appended = (text) => ({ artifacts: [{ artifactId: "a", parts: [{ text }], append: true }] });

describe("a stream gives its text once, when it holds", { concurrency: true }, () => {
  for (const [what, step, answer = WHOLE] of [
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
    [
      "the same in other white space",
      events(TEXTS, data({ text: "\n" }), data({ done: true, text: WHOLE })),
      `${WHOLE}\n`,
    ],
    ["a `done` flag on its last piece", lines({ text: "The ferry" }, { text: " leaves.", done: true })],
    ["a `result` that says it all again", events(typed("delta"), data({ type: "result", text: WHOLE }), DONE)],
    [
      "a `message` that says it all again",
      events(...PIECES.map((text) => named("token", text)), named("message", WHOLE)),
    ],
    ["a last piece that says it all again", events(TEXTS, data({ text: WHOLE }))],
    ["text that grows", events(...["The", "The ferry", WHOLE].map((text) => data({ text })), DONE)],
    ["a remark and a `final` event", events(data("Looking it up"), named("final", WHOLE))],
    ["an end with a remark of its own", events(PLAIN, named("end", "Stream ended"))],
    ["an end with no data", events(data({ state: "working" }), TEXTS, "event: done\n\n")],
    [
      "the padding of Workers AI",
      events(
        pieces((response) => ({ response, p: "a" })),
        data({ tool_calls: [], p: "ab" }),
        DONE,
      ),
    ],
    ["a count after its text", events(TEXTS, data({ total_tokens: 5 }), DONE)],
    [
      "a `status` on each piece",
      events(
        pieces((chunk) => ({ chunk, status: "streaming" })),
        DONE,
      ),
    ],
    ["suggestions after its text", events(TEXTS, data({ type: "suggestions", items: ["a"] }), data({ type: "done" }))],
    ["an end object with a remark", events(typed("token"), data({ type: "done", text: "Stream complete" }))],
    [
      "an end that repeats what followed a tool",
      events(
        data({ type: "token", text: "Hm. " }),
        data({ type: "tool_call" }),
        typed("token"),
        data({ type: "done", text: WHOLE }),
      ),
      `Hm. ${WHOLE}`,
    ],
    ["plain tokens that look like JSON", events(...["x =", ' "yes"', " {}"].map(data)), 'x = "yes" {}'],
    ["[END]", events(PLAIN, data("[END]"))],
    ["[DONE] as the text of an object", events(TEXTS, data({ text: "[DONE]" }))],
    ["no blank lines", events(TEXTS.replaceAll("\n\n", "\n"))],
    ["text in `data`", lines(...PIECES.map((text) => ({ event: "token", data: text })))],
    [
      "an unknown event before its text, and usage after",
      events(named("session", "7"), TEXTS, data({ usage: { n: 3 } })),
    ],
    ["a tool that has completed", events(data({ type: "tool", state: "completed" }), TEXTS)],
    ["an error that it gets over", events(data({ state: "working", error: "Busy" }), TEXTS, DONE)],
    [
      "Agno's events",
      events(
        named("RunStarted", { event: "RunStarted" }),
        ...PIECES.map((content) => named("RunContent", { event: "RunContent", content })),
        named("RunCompleted", { event: "RunCompleted", content: WHOLE }),
      ),
    ],
    [
      "AG-UI's events",
      events(
        ...["RUN_STARTED", "THINKING_TEXT_MESSAGE_CONTENT", "TOOL_CALL_ARGS", "TEXT_MESSAGE_CONTENT"].map((type) =>
          typed(type, "delta"),
        ),
        data({ type: "TEXT_MESSAGE_END" }),
        data({ type: "RUN_FINISHED" }),
      ),
    ],
    ["asides in any case", events(typed("Thinking"), typed("log"), typed("thought"), typed("text"))],
  ]) {
    test(what, async () => {
      const job = handler.script(step);
      assert.equal(await agent.answer(await agent.submit(job.prompt)), answer);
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
    ["`completed`, after an answer in an unknown field", events(data({ reply: WHOLE }), COMPLETED), /ferry/],
    [
      "`completed`, after only progress notes",
      events(
        pieces((text) => ({ state: "working", text })),
        COMPLETED,
      ),
      /progress.*leaves/,
    ],
    ["`completed`, after the finish reason `length`", events(CHAT, finish("length"), COMPLETED), /limit/],
    ["typed deltas and no last event", events(BLOCKS), /no last event/],
    ["a framework's deltas and no last event", events(typed("response.output_text.delta", "delta")), /no last event/],
    ["an `abort` and [DONE]", events(TEXTS, data({ type: "abort" }), DONE), /abort/],
    ["an event named `timeout`", events(PLAIN, named("timeout", "Too slow")), /Too slow/],
    ["an `error` event with no data", events(PLAIN, "event: error\n\n"), /error/],
    ["an error beside `working`, and [DONE]", events(TEXTS, data({ state: "working", error: "boom" }), DONE), /boom/],
    [
      "a line whose `event` is `error`",
      lines({ event: "token", text: "The" }, { event: "error", text: "boom" }),
      /boom/,
    ],
    ["an unknown event and [DONE]", events(TEXTS, data({ type: "interrupted" }), DONE), /interrupted/],
    ["an unknown field and [DONE]", events(TEXTS, data({ detail: "boom" }), DONE), /boom/],
    ["an unknown `status`", events(TEXTS, data({ status: "timed_out" })), /timed_out/],
    ["text in another form", events(TEXTS, data("Internal Server Error")), /Internal Server Error/],
    ["a line that lost its `data:`", events(data("The ferry\nleaves."), DONE), /leaves/],
    [
      "bytes that are not UTF-8",
      reply(200, Buffer.from(data("café"), "latin1"), { "content-type": "text/event-stream" }),
      /UTF-8/,
    ],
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

  for (const tokens of [
    ["1", "0", "10"],
    ["*", "**"],
    ["very ", "very "],
  ]) {
    test(`keeps tokens that repeat by chance: ${tokens.join("|")}`, async () => {
      const job = handler.script(events(...tokens.map((text) => data({ text }))));
      assert.equal(await agent.answer(await agent.submit(job.prompt)), tokens.join(""));
    });
  }

  test("may be in Latin-1", async () => {
    const headers = { "content-type": "text/event-stream; charset=iso-8859-1" };
    const job = handler.script(reply(200, Buffer.from(data("café"), "latin1"), headers));
    assert.equal(await agent.answer(await agent.submit(job.prompt)), "café");
  });

  for (const [what, last] of [
    ["`completed`", data({ data: { n: 3 } }) + COMPLETED],
    ["a `done` event", named("done", { artifacts: [{ artifactId: "a", parts: [{ data: { n: 3 } }] }] })],
  ]) {
    test(`that ends with ${what} keeps its text and its data`, async () => {
      const task = await agent.send(handler.script(events(data({ state: "working" }), TEXTS, last)).prompt);
      assert.equal(stateOf(task), "completed");
      assert.deepEqual(
        task.artifacts.flatMap(({ parts }) => parts),
        [{ text: WHOLE }, { data: { n: 3 } }],
      );
    });
  }

  test("may complete with nothing to say", async () => {
    const job = handler.script(events(data({ state: "working" }), named("ping", "1"), COMPLETED));
    assert.equal(await agent.answer(await agent.submit(job.prompt)), "");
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
