// The `openai` kind completes a task only on a whole answer, whether that is streamed or comes as one reply.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, describe, test } from "node:test";
import { answerOf, assertCompleted, assertFailed, BINDINGS, serve, stateOf, textOf } from "../harness/index.mjs";
import { answer, apiError, startModel } from "./mocks/model.mjs";

const model = await startModel();
after(model.close);
const AGENTS = {
  agent: { ...model.settings, attempts: 2 },
  lenient: { ...model.settings, attempts: 2, allow_truncated: true },
};
const server = await serve({ vars: { AGENTS } });
const { agent, lenient } = await server.callers();

const TOOL_CALL = { index: 0, id: "call_1", type: "function", function: { name: "timetable", arguments: "{}" } };

/** Steps that give a message and its finish reason. */
const FORMS = {
  streamed: (message, reason) => async (call) => {
    await call.event(call.delta(message));
    await call.finish(reason);
  },
  whole: (message, reason) => (call) => call.reply(200, { choices: [{ index: 0, message, finish_reason: reason }] }),
};

async function run(caller, ...steps) {
  const job = model.script(...steps);
  const task = await caller.send(job.prompt);
  const { json: rest } = await caller.api.get(`/a2a/tasks/${task.id}`);
  return { task, rest, calls: job.calls };
}

function cases(ending) {
  const half = (reason) => ending({ content: "Half" }, reason);

  for (const reason of ["stop", "STOP", "end_turn", "eos"]) {
    test(`that ends in \`${reason}\` completes`, async () => {
      assertCompleted((await run(agent, ending({ content: "All" }, reason))).task, "All");
    });
  }

  for (const reason of ["network_error", "insufficient_system_resource", "cancelled", "unheard_of"]) {
    test(`that ends in \`${reason}\` is retried, and never completes`, async () => {
      assertCompleted((await run(agent, half(reason), answer("All"))).task, "All");
      const { task } = await run(lenient, half(reason));
      assert.match(assertFailed(task, "AGENT_UNAVAILABLE"), new RegExp(reason));
    });
  }

  for (const reason of ["content_filter", "SAFETY", "guardrail_intervened"]) {
    test(`that ends in \`${reason}\` is rejected`, async () => {
      const { task, rest, calls } = await run(lenient, half(reason));
      assert.deepEqual([stateOf(task), rest.error.code, calls.length], ["rejected", "REJECTED", 1]);
      assert.match(rest.error.message, new RegExp(reason));
    });
  }

  for (const reason of ["length", "MAX_TOKENS", "model_length"]) {
    test(`that ends in \`${reason}\` fails, and keeps its text`, async () => {
      const { task, rest, calls } = await run(agent, half(reason));
      assertFailed(task, "ANSWER_CUT_SHORT");
      assert.deepEqual([answerOf(task), calls.length], ["Half", 1]);
      assert.deepEqual([rest.error.code, rest.result_message], ["ANSWER_CUT_SHORT", undefined]);
      assert.equal(textOf(rest.messages[1]), "Half");
    });

    test(`that ends in \`${reason}\` completes with \`allow_truncated\`, and says so`, async () => {
      const { task } = await run(lenient, half(reason));
      assertCompleted(task, "Half");
      assert.equal(task.artifacts[0].metadata.finish_reason, reason);
    });
  }

  for (const [what, message, reason, came] of [
    ["only `reasoning_content`", { content: null, reasoning_content: "Hm" }, "stop", /reasoning/],
    ["only `reasoning`", { content: "", reasoning: "Hm" }, "stop", /reasoning/],
    ["only a thinking block", { content: [{ type: "thinking", thinking: "Hm" }] }, "stop", /reasoning/],
    ["only reasoning, up to the limit", { reasoning_content: "Hm" }, "length", /reasoning/],
    ["only `tool_calls`", { tool_calls: [TOOL_CALL] }, "tool_calls", /tool_calls.*timetable/],
    ["a remark and `tool_calls`", { content: "Let me look.", tool_calls: [TOOL_CALL] }, "stop", /timetable/],
    ["a `function_call`", { function_call: TOOL_CALL.function }, "function_call", /timetable/],
    ["only a thought in its content", { content: "<think>Hm</think>\n" }, "stop", /reasoning/],
    ["only white space", { content: "\n\n" }, "stop", /empty/],
  ]) {
    test(`with ${what} fails, says so, and is never replayed`, async () => {
      const contextId = randomUUID();
      const task = await lenient.send(model.script(ending(message, reason)).prompt, { contextId });
      assert.match(assertFailed(task, "INVALID_AGENT_RESPONSE", "ANSWER_CUT_SHORT"), came);
      const next = model.script(answer("ok"));
      await lenient.send(next.prompt, { contextId });
      assert.deepEqual(next.calls[0].body.messages, [{ role: "user", content: next.prompt }]);
    });
  }

  const text = (text) => ({ type: "text", text });
  for (const [what, message] of [
    ["text blocks", { content: [text("At "), text("nine")] }],
    ["a thinking block first", { content: [{ type: "thinking", thinking: [text("Hm")] }, text("At nine")] }],
    ["a block of an unknown type", { content: [text("At nine"), { type: "reference", reference_ids: [1] }] }],
    ["a thought at the start of its content", { content: "<think>Hm</think>\n\nAt nine" }],
    ["reasoning beside it", { content: "At nine", reasoning_content: "Hm" }],
    ["empty tool fields", { content: "At nine", tool_calls: [], function_call: null, refusal: null }],
  ]) {
    test(`with ${what} gives its text`, async () => {
      assertCompleted((await run(agent, ending(message, "stop"))).task, "At nine");
    });
  }
}

describe("an answer", { concurrency: true }, () => {
  for (const [form, ending] of Object.entries(FORMS)) describe(form, { concurrency: true }, () => cases(ending));

  const error = JSON.stringify(apiError("The slot was lost.", "server_error"));
  for (const [what, frame] of [
    ["an `error` line", `error: ${error}`],
    ["a bare JSON error", error],
    ["an error that is a string", 'data: {"error":"The slot was lost."}'],
    ["an `error` object", 'data: {"object":"error","message":"The slot was lost."}'],
    ["an error inside its choice", `data: {"choices":[${error}]}`],
    ["an event of the type `error`", 'data: {"type":"error","message":"The slot was lost."}'],
    ["a `detail`", 'data: {"detail":"The slot was lost."}'],
    ["a `code`", 'data: {"code":500,"message":"The slot was lost."}'],
    ["a list of `errors`", 'data: {"errors":[{"message":"The slot was lost."}],"success":false}'],
    ["an `Error` line", `Error: ${error}`],
    ["a line of prose", "The slot was lost."],
    ["data that is prose", "data: The slot was lost."],
    ["an unknown event", "event: timeout\ndata: The slot was lost."],
    ["an error over several lines", '{\n  "error": {\n    "message": "The slot was lost."\n  }\n}'],
  ]) {
    test(`that is followed by ${what} and [DONE] is retried`, async () => {
      const broken = async (call) => {
        await call.say("Half");
        await call.write(`${frame}\n\ndata: [DONE]\n\n`);
        call.end();
      };
      assertCompleted((await run(agent, broken, answer("All"))).task, "All");
      const codes = ["AGENT_ERROR", "AGENT_UNAVAILABLE", "INVALID_AGENT_RESPONSE"];
      assert.match(assertFailed((await run(agent, broken)).task, ...codes), /slot was lost/);
    });
  }

  test("is waited for when a gateway reports a rate limit inside its stream", async () => {
    const limited = (call) => call.event({ error: { code: 429, message: "Rate limited." } }).then(() => call.end());
    assertCompleted((await run(agent, limited, limited, answer("All"))).task, "All");
  });

  for (const error of [{ type: "overloaded_error" }, { code: "rate_limit_exceeded" }]) {
    test(`uses no attempt on ${Object.values(error)} inside its stream`, async () => {
      const busy = (call) => call.event({ error: { ...error, message: "Busy." } }).then(() => call.end());
      assertCompleted((await run(agent, busy, busy, answer("All"))).task, "All");
    });
  }

  const chunk = (choice) => `data: ${JSON.stringify({ choices: [choice] })}\n\n`;
  const deltas = (...pieces) => pieces.map((content) => chunk({ delta: { content } })).join("");
  const messages = (...pieces) => pieces.map((content) => chunk({ message: { content } })).join("");
  const whole = JSON.stringify({
    choices: [{ delta: { content: "" }, message: { content: "At 9 😀" }, finish_reason: "stop" }],
  });
  const DONE = "data: [DONE]\n\n";
  for (const [what, body, type = "text/event-stream"] of [
    ["a thought cut across chunks", deltas("<th", "ink>H", "m</thi", "nk>", "\nAt 9 😀") + DONE],
    ["pings", `${deltas("At")}event: ping\ndata: ping\n\n${deltas(" 9 😀")}${DONE}`],
    ["a quoted `null` as its finish reason", chunk({ delta: { content: "At 9 😀" }, finish_reason: "null" }) + DONE],
    ["a character in two halves", deltas("At 9 \ud83d", "\ude00") + DONE],
    [
      "an unknown event before its finish reason",
      `data: {"note":"Hm"}\n\n${deltas("At 9 😀")}${chunk({ finish_reason: "stop" })}`,
    ],
    ["an empty `delta` beside its `message`", whole, "application/json"],
  ]) {
    test(`with ${what} is read whole, at the first attempt`, async () => {
      const { task, calls } = await run(agent, (call) => call.reply(200, body, { "content-type": type }));
      assertCompleted(task, "At 9 😀");
      assert.equal(calls.length, 1);
    });
  }

  for (const [what, body, type, came] of [
    ["pieces in `message`", messages("At", " nine") + DONE, "text/event-stream", /`delta`/],
    ["events labelled as JSON", deltas("At", " nine") + DONE, "application/json", /data: /],
    ["JSON labelled as text", whole, "text/plain", /choices/],
  ]) {
    test(`with ${what} fails, and says what came`, async () => {
      const { task } = await run(agent, (call) => call.reply(200, body, { "content-type": type }));
      assert.match(assertFailed(task, "INVALID_AGENT_RESPONSE", "AGENT_UNAVAILABLE"), came);
    });
  }

  test("keeps a thought's tags where they are not at its start", async () => {
    assertCompleted((await run(agent, answer("Write ", "<think>", "x</think>"))).task, "Write <think>x</think>");
  });

  test("whose last chunk has the whole message again is not doubled", async () => {
    const { task } = await run(agent, async (call) => {
      await call.say("At ", "nine");
      await call.event(call.chunk({ choices: [{ index: 0, message: { content: "At nine" }, finish_reason: "stop" }] }));
      call.end();
    });
    assertCompleted(task, "At nine");
  });

  for (const binding of BINDINGS) {
    test(`in pieces is one part, and stands nowhere else, in ${binding}`, async () => {
      const job = model.script(answer("The fer", "ry leaves."));
      const { artifacts, status, history } = await agent.api.a2a("agent", binding).send(job.prompt);
      assert.deepEqual(artifacts[0].parts, [{ text: "The ferry leaves." }]);
      assert.equal(status.message, undefined);
      assert.deepEqual(history.map(textOf), [job.prompt]);
    });
  }
});
