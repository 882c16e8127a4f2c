// The `http` kind with a reply that is a stream: each is read by its declared format, and by nothing else.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { assertCompleted, assertFailed, fold, serve, stateOf, textOf } from "../harness/index.mjs";
import { startHandler } from "./mocks/handler.mjs";
import { hold, reply } from "./mocks/scripted.mjs";

const handler = await startHandler();
after(handler.close);
const settings = { ...handler.settings, attempts: 2 };
const formats = ["text", "openai", "anthropic"].map((format) => [format, { ...settings, format }]);
const server = await serve({ vars: { AGENTS: { native: settings, ...Object.fromEntries(formats) } } });
const callers = await server.callers();
const agent = callers.native;

const WHOLE = "The ferry leaves.";
const PIECES = ["The fer", "ry", " leaves."];
const EVENTS = { "content-type": "text/event-stream" };

const data = (value) => `data: ${typeof value === "string" ? value : JSON.stringify(value)}\n\n`;
const named = (name, value) => `event: ${name}\n${data(value)}`;
const events = (...frames) => reply(200, frames.flat().join(""), EVENTS);
const lines = (...values) =>
  reply(200, values.map((value) => JSON.stringify(value)).join("\n"), { "content-type": "application/x-ndjson" });

const DONE = data("[DONE]");
const COMPLETED = data({ state: "completed" });
const TEXTS = PIECES.map((text) => data({ text }));
const appended = (text) => ({ artifacts: [{ artifactId: "a", parts: [{ text }], append: true }] });
const finish = (reason) => data({ choices: [{ index: 0, delta: {}, finish_reason: reason }] });
const block = (event) => named(event.type, event);
const stop = (stop_reason) =>
  block({ type: "message_delta", delta: { stop_reason } }) + block({ type: "message_stop" });

/** How each format spells a stream. The AI SDK's is declared by its header. */
const FORMATS = {
  native: { piece: (text) => data({ text }), ending: COMPLETED },
  text: { piece: data, ending: DONE },
  openai: {
    piece: (content) => data({ choices: [{ index: 0, delta: { content } }] }),
    ending: finish("stop") + DONE,
    limit: finish("length") + DONE,
  },
  anthropic: {
    start: block({ type: "message_start", message: { content: [] } }),
    piece: (text) => block({ type: "content_block_delta", index: 0, delta: { type: "text_delta", text } }),
    ending: stop("end_turn"),
    limit: stop("max_tokens"),
  },
  "ai-sdk": {
    headers: { "x-vercel-ai-ui-message-stream": "v1" },
    start: data({ type: "start" }),
    piece: (delta) => data({ type: "text-delta", id: "0", delta }),
    ending: data({ type: "finish", finishReason: "stop" }) + DONE,
    limit: data({ type: "finish", finishReason: "length" }) + DONE,
  },
};

for (const [format, { headers, start = "", piece, ending, limit }] of Object.entries(FORMATS)) {
  const caller = callers[format] ?? agent;
  const stream = (texts, end) => reply(200, start + texts.map(piece).join("") + end, { ...EVENTS, ...headers });
  const run = async (...steps) => {
    const job = handler.script(...steps);
    return { task: await caller.send(job.prompt), calls: job.calls.length };
  };

  describe(`a stream in the format ${format}`, { concurrency: true }, () => {
    for (const texts of [
      PIECES,
      ["10", "1000"],
      ["CA", "TG", "CATG"],
      ["very ", "very "],
      ["The", "The ferry", WHOLE],
      ["x = [", "{}", ", ", "null", ', "yes"]'],
      ['{"state":"failed"}', "[END]", format === "text" ? " [DONE]" : "[DONE]", "and more"],
    ]) {
      test(`gives the pieces ${texts.join("|")} as they are, in one part`, async () => {
        const { task, calls } = await run(stream(texts, ending));
        assertCompleted(task);
        assert.deepEqual(
          [task.artifacts[0].parts, task.status.message, calls],
          [[{ text: texts.join("") }], undefined, 1],
        );
      });
    }

    test(format === "text" ? "may end with a clean close" : "that closes before its ending is a fault", async () => {
      const { task, calls } = await run(stream([WHOLE], ""));
      if (format === "text") return assertCompleted(task, WHOLE);
      assert.match(assertFailed(task, "AGENT_UNAVAILABLE"), /ended before its answer did/);
      assert.equal(calls, 2);
    });

    for (const [what, end, reason] of [
      ["half an event", 'data: {"text":" At ni', /middle of an event/],
      ["an event named `error`", named("error", "Out of paper") + ending, /Out of paper/],
      ["a line that is no event", `Out of paper\n\n${ending}`, /Out of paper/],
    ]) {
      test(`never completes after ${what}`, async () => {
        const { task } = await run(stream(PIECES, end));
        assert.match(assertFailed(task, "AGENT_ERROR", "AGENT_UNAVAILABLE", "INVALID_AGENT_RESPONSE"), reason);
      });
    }

    if (limit) {
      test("that ends at the token limit is cut short", async () => {
        assertFailed((await run(stream(PIECES, limit))).task, "ANSWER_CUT_SHORT");
      });
    }
  });
}

describe("a native stream gives its text once, when it holds", { concurrency: true }, () => {
  for (const [what, step] of [
    ["a bare [DONE]", events(TEXTS, DONE)],
    [
      "a byte order mark, comments, ids and CRLF",
      events("\ufeff: hello\n\nid: 1\n", TEXTS.join("").replaceAll("\n", "\r\n"), DONE),
    ],
    ["appended artifacts", events(PIECES.map(appended).map(data), COMPLETED)],
    ["lines of JSON", lines(...PIECES.map((text) => ({ text })), { state: "completed" })],
    ["progress notes", events(data({ state: "working", text: "Looking" }), TEXTS, DONE)],
    ["heartbeats and usage", events(data({}), TEXTS, data({ usage: { pages: 3 } }), DONE)],
    ["a last update that says it all again", events(TEXTS, data({ state: "completed", text: WHOLE }))],
    ["other fields beside a `state`", events(TEXTS, data({ state: "completed", errors: ["Slow"] }))],
  ]) {
    test(what, async () => {
      const job = handler.script(step);
      assert.equal(await agent.answer(await agent.submit(job.prompt)), WHOLE);
      assert.equal(job.calls.length, 1);
    });
  }
});

describe(
  "a native stream fails at once, quotes what came and names `format`, when it holds",
  { concurrency: true },
  () => {
    for (const [what, frame, came] of [
      ["plain text", data("The ferry"), /The ferry/],
      ["a JSON string", data('"The ferry"'), /The ferry/],
      ["a tool's message", data({ role: "tool", content: "42 rows" }), /42 rows/],
      ["a chat completion's chunk", FORMATS.openai.piece("The ferry"), /choices/],
      ["text with a `type`", data({ type: "reasoning", text: "Hm" }), /reasoning/],
      ["text with a `done` flag", data({ text: "Hm", done: true }), /done/],
      ["text in a named event", named("thinking", { text: "Hm" }), /thinking/],
      ["an `error`", data({ error: "Out of paper" }), /Out of paper/],
    ]) {
      test(what, async () => {
        const job = handler.script(events(TEXTS, frame, DONE));
        const reason = assertFailed(await agent.send(job.prompt), "INVALID_AGENT_RESPONSE");
        assert.match(reason, came);
        assert.match(reason, /`format`/);
        assert.equal(job.calls.length, 1);
      });
    }
  },
);

describe("a stream", { concurrency: true }, () => {
  for (const [type, piece, end] of [
    ["text/event-stream", FORMATS.native.piece, DONE],
    ["text/plain", (text) => text, ""],
  ]) {
    test(`of type ${type} reaches the caller while it is open`, async () => {
      const job = handler.script(hold);
      const stream = await agent.watch(job.prompt);
      const call = await job.call(0);
      call.response.writeHead(200, { "content-type": type });
      await call.write(piece("The fer"));
      assert.equal(stateOf(await agent.showing(stream.id, "The fer")), "working");
      await call.write(piece("ry leaves.") + end);
      call.end();
      assert.equal(textOf(fold(await stream.ended).artifacts[0]), WHOLE);
      assert.deepEqual((await agent.get(stream.id)).artifacts[0].parts, [{ text: WHOLE }]);
    });
  }

  test("is read in the charset that it declares, and in no other", async () => {
    const latin = Buffer.from(data({ text: "café" }) + DONE, "latin1");
    const declared = handler.script(reply(200, latin, { "content-type": "text/event-stream; charset=iso-8859-1" }));
    assert.equal(await agent.answer(await agent.submit(declared.prompt)), "café");
    const task = await agent.send(handler.script(reply(200, latin, EVENTS)).prompt);
    assert.match(assertFailed(task, "INVALID_AGENT_RESPONSE"), /charset/);
  });

  test("keeps its text and its data", async () => {
    const task = await agent.send(handler.script(events(TEXTS, data({ data: { n: 3 } }), COMPLETED)).prompt);
    assertCompleted(task);
    assert.deepEqual(
      task.artifacts.flatMap(({ parts }) => parts),
      [{ text: WHOLE }, { data: { n: 3 } }],
    );
  });

  test("may complete with nothing to say, but only by a `state`", async () => {
    assert.equal(await agent.answer(await agent.submit(handler.script(events(COMPLETED)).prompt)), "");
    assert.match(
      assertFailed(await agent.send(handler.script(events(DONE)).prompt), "INVALID_AGENT_RESPONSE"),
      /no answer/,
    );
  });

  test("of white space has its closing message as the answer", async () => {
    const job = handler.script(events(data({ text: "\n" }), data({ state: "completed", text: WHOLE })));
    assertCompleted(await agent.send(job.prompt), WHOLE);
  });

  test("is believed if it gives a `state` in an event named `error`", async () => {
    const job = handler.script(events(named("error", { state: "rejected", text: "No." })));
    assert.equal(stateOf(await agent.send(job.prompt)), "rejected");
  });

  const delta = (id, text) => data({ type: "text-delta", id, delta: text });
  for (const [format, what, frames, reason] of [
    ["ai-sdk", "two texts in turns", [delta("a", "The"), delta("b", "Der"), delta("a", " ferry")], /in turns/],
    ["ai-sdk", "a step that is taken back", [delta("a", "Stale"), data({ type: "reset-step" })], /took back/],
    ["openai", "a tool's message", [data({ choices: [{ delta: { role: "tool", content: "42" } }] })], /42/],
    ["anthropic", "a second message", [FORMATS.anthropic.start], /second message/],
  ]) {
    test(`in the format ${format} never completes after ${what}`, async () => {
      const { headers, start = "", piece, ending } = FORMATS[format];
      const job = handler.script(
        reply(200, start + frames.join("") + piece(WHOLE) + ending, { ...EVENTS, ...headers }),
      );
      const task = await (callers[format] ?? agent).send(job.prompt);
      assert.match(assertFailed(task, "AGENT_UNAVAILABLE", "INVALID_AGENT_RESPONSE"), reason);
    });
  }

  test("may fail with its own words", async () => {
    const job = handler.script(events(TEXTS, data({ state: "failed", text: "Out of paper" })));
    assert.equal(assertFailed(await agent.send(job.prompt), "AGENT_ERROR"), "Out of paper");
  });

  for (const [how, question] of [
    ["its last update", [data({ state: "input-required", text: "Which city?" })]],
    ["both", [data({ text: "Which city?" }), data({ state: "input-required", text: "Which city?" })]],
    ["its pieces", [data({ text: "Which " }), data({ text: "city?" }), data({ state: "input-required" })]],
  ]) {
    test(`may ask in ${how}, and the question is no part of the answer`, async () => {
      const job = handler.script(events(question), events(data({ text: "Sunny." }), DONE));
      const asked = await agent.send(job.prompt);
      assert.deepEqual([stateOf(asked), textOf(asked.status.message)], ["input-required", "Which city?"]);
      assert.equal((await agent.api.waiting(asked.id)).status_message, "Which city?");
      assertCompleted(await agent.send("Oslo", { taskId: asked.id }), "Sunny.");
      assert.equal(await agent.answer(asked.id), "Sunny.");
    });
  }

  test("that asked in its pieces has them as its answer, if the next turn gives no other", async () => {
    const job = handler.script(events(TEXTS, data({ state: "input-required" })), events(COMPLETED));
    const { id } = await agent.send(job.prompt);
    assertCompleted(await agent.send("Approved", { taskId: id }), WHOLE);
  });

  for (const [what, start, retry] of [
    ["text, then a stream", { text: "Stale" }, events(TEXTS, DONE)],
    ["text, then a whole reply", { text: "Stale" }, (call) => call.answer(WHOLE)],
    ["updates, then updates", appended("Stale"), events(PIECES.map(appended).map(data), COMPLETED)],
    ["updates, then a whole reply", appended("Stale"), (call) => call.answer(WHOLE)],
  ]) {
    test(`that breaks leaves nothing beside its retry's answer: ${what}`, async () => {
      const job = handler.script((call) => call.write(data(start)), retry);
      const id = await agent.submit(job.prompt);
      await agent.showing(id, "Stale");
      job.calls[0].drop();
      assert.equal(await agent.answer(id), WHOLE);
    });
  }
});
