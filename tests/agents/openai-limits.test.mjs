// The `openai` kind and its provider's accounts: what is billed, and which refusals are worth a wait.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, describe, test } from "node:test";
import { serveOffice } from "../admin/office.mjs";
import { assertCompleted, assertFailed } from "../harness/index.mjs";
import { answer, apiError, startModel } from "./mocks/model.mjs";
import { reply } from "./mocks/scripted.mjs";

const model = await startModel();
after(model.close);
const { server, operator } = await serveOffice({ vars: { AGENTS: { agent: model.settings } } });
const { agent } = await server.callers();

describe("usage is billed in full, once, when it", { concurrency: true }, () => {
  const usage = { prompt_tokens: 20, completion_tokens: 10, total_tokens: 30 };
  const zeros = { prompt_tokens: 0, completion_tokens: 0, total_tokens: 0 };
  const details = { completion_tokens_details: { reasoning_tokens: 700 } };
  const stop = { index: 0, delta: {}, finish_reason: "stop" };
  for (const [what, chunks, output_tokens] of [
    ["stands in the choice", [{ choices: [{ ...stop, usage }] }], 10],
    ["is followed by zeros", [{ choices: [stop], usage }, { usage: zeros }], 10],
    ["comes twice", [{ choices: [stop], usage }, { usage }], 10],
    ["has reasoning outside its completion", [{ choices: [stop], usage: { ...usage, ...details } }], 710],
    ["has reasoning only in its total", [{ choices: [stop], usage: { ...usage, total_tokens: 730 } }], 710],
    [
      "has reasoning inside its completion",
      [{ choices: [stop], usage: { prompt_tokens: 20, completion_tokens: 710, ...details } }],
      710,
    ],
  ]) {
    test(what, async () => {
      const org = randomUUID();
      const job = model.script(async (call) => {
        await call.say("At nine.");
        for (const chunk of chunks) await call.event(call.chunk(chunk));
        await call.write("data: [DONE]\n\n");
        call.end();
      });
      assertCompleted(await (await server.callers({ org })).agent.send(job.prompt), "At nine.");
      await operator.reachesTotals({ org }, { completed: 1 });
      const [line] = await operator.all("usage", { org });
      assert.deepEqual([line.input_tokens, line.output_tokens], [20, output_tokens]);
    });
  }
});

describe("a 429", { concurrency: true }, () => {
  const spent = (code) => apiError("No more.", "insufficient_quota", code);
  const details = { error_code: "enforced_spend_limit_reached" };
  for (const [what, body] of [
    ["Workers AI's daily allowance", { errors: [{ code: 4006, message: "No more." }], success: false }],
    ["Anthropic's spend limit", { type: "error", error: { type: "rate_limit_error", message: "No more.", details } }],
    ["OpenAI's quota", spent("insufficient_quota")],
    ["OpenAI's spend limit", spent("project_spend_limit_exceeded")],
    ["a request over a minute's tokens", apiError("Request too large. No more.", "tokens", "rate_limit_exceeded")],
  ]) {
    test(`for ${what} fails the task at once`, async () => {
      const job = model.script(reply(429, body));
      assert.match(assertFailed(await agent.send(job.prompt), "AGENT_ERROR"), /No more/);
      assert.equal(job.calls.length, 1);
    });
  }

  test("for a quota is waited out, if it says when to come back", async () => {
    const job = model.script(reply(429, spent("insufficient_quota"), { "retry-after": "1" }), answer("At nine."));
    assertCompleted(await agent.send(job.prompt), "At nine.");
  });
});

test("a conversation that outgrows the model's context goes on with its newest turns", async () => {
  const tooLong = apiError("The context is full.", "invalid_request_error", "context_length_exceeded");
  const small = (call) => (call.text.length > 4000 ? call.reply(400, tooLong) : call.answer("a".repeat(1000)));
  const contextId = randomUUID();
  const jobs = Array.from({ length: 8 }, () => model.script(small));
  for (const job of jobs) assertCompleted(await agent.send(job.prompt, { contextId }));
  const [before, last] = jobs.slice(-2);
  assert.ok(last.calls.length > 1);
  assert.equal(last.calls.at(-1).body.messages.at(-3).content, before.prompt);
});
