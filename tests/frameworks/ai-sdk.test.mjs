// The real AI SDK's UI message stream behind an `http` agent that names no format. Its model is scripted.

import assert from "node:assert/strict";
import { Readable } from "node:stream";
import { after, describe, test } from "node:test";
import { jsonSchema, stepCountIs, streamText, tool } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { Call, Jobs, serveCalls } from "../agents/mocks/scripted.mjs";
import { answerOf, assertCompleted, assertFailed, serve, stateOf, textOf } from "../harness/index.mjs";

const block = (kind, deltas) => [
  { type: `${kind}-start`, id: kind },
  ...deltas.map((delta) => ({ type: `${kind}-delta`, id: kind, delta })),
  { type: `${kind}-end`, id: kind },
];
const text = (...deltas) => block("text", deltas);
const reasoning = (...deltas) => block("reasoning", deltas);
const toolCall = (toolName) => ({ type: "tool-call", toolCallId: toolName, toolName, input: "{}" });
const finish = (reason) => ({
  type: "finish",
  finishReason: { unified: reason, raw: reason },
  usage: { inputTokens: { total: 11 }, outputTokens: { total: 7 } },
});

const inputSchema = jsonSchema({ type: "object" });
const tools = {
  timetable: tool({ inputSchema, execute: () => "09:00" }),
  harbour: tool({ inputSchema, execute: () => Promise.reject(new Error("The harbour is shut.")) }),
};

/** A handler whose model writes each of `steps` in turn. With `abortAt`, it aborts the run at that kind of chunk. */
function run(steps, { abortAt } = {}) {
  return ({ body, response }) => {
    const aborter = new AbortController();
    const reply = streamText({
      model: new MockLanguageModelV4({ doStream: steps.map((parts) => ({ stream: ReadableStream.from(parts) })) }),
      prompt: textOf(body.message),
      tools,
      stopWhen: stepCountIs(steps.length),
      abortSignal: aborter.signal,
      onChunk: ({ chunk }) => chunk.type === abortAt && aborter.abort(),
      // By default it prints them.
      onError() {},
    }).toUIMessageStreamResponse();
    response.writeHead(reply.status, Object.fromEntries(reply.headers));
    Readable.fromWeb(reply.body).pipe(response);
  };
}

const jobs = new Jobs();
const handler = await serveCalls(Call, (call) => jobs.run(call.text, call));
after(handler.close);
const AGENTS = { chat: { kind: "http", url: handler.url }, once: { kind: "http", url: handler.url, attempts: 1 } };
const api = await (await serve({ vars: { AGENTS } })).client();

/** Gives the task of a run, which must have taken one call. */
async function taskOf(step, agent = "chat") {
  const { prompt, calls } = jobs.add([step]);
  const task = await api.a2a(agent).send(prompt);
  assert.equal(calls.length, 1);
  return task;
}

const ANSWER = [...text("At ni", "ne."), finish("stop")];

describe("the AI SDK's UI message stream", { concurrency: true, timeout: 60_000 }, () => {
  test("its pieces are joined, whatever they say", async () => {
    assertCompleted(await taskOf(run([[...text("10", "1000", "[DONE]", "!"), finish("stop")]])), "101000[DONE]!");
  });

  test("its reasoning is no part of the answer", async () => {
    assertCompleted(await taskOf(run([[...reasoning("Let me see."), ...ANSWER]])), "At nine.");
  });

  test("a tool's output is no part of the answer", async () => {
    assertCompleted(await taskOf(run([[toolCall("timetable"), finish("tool-calls")], ANSWER])), "At nine.");
  });

  test("an answer after a tool that throws completes", async () => {
    assertCompleted(await taskOf(run([[toolCall("harbour"), finish("tool-calls")], ANSWER])), "At nine.");
  });

  test("an answer that reaches the model's limit fails, and keeps its text", async () => {
    const task = await taskOf(run([[...text("At ni"), finish("length")]]));
    assertFailed(task, "ANSWER_CUT_SHORT");
    assert.equal(answerOf(task), "At ni");
  });

  test("an error after half an answer fails", async () => {
    const broken = [...text("At ni"), { type: "error", error: new Error("The model broke.") }];
    assert.equal(stateOf(await taskOf(run([broken]), "once")), "failed");
  });

  test("an abort fails, though [DONE] follows it", async () => {
    assert.equal(stateOf(await taskOf(run([ANSWER], { abortAt: "text-delta" }), "once")), "failed");
  });
});
