// The `openai` kind against a real model server. It runs only when MODEL_URL and MODEL_NAME are set;
// MODEL_KEY is the server's key, if it needs one. The server must listen on this machine.

import assert from "node:assert/strict";
import { test } from "node:test";
import { answerOf, assertCompleted, fold, startServer, stateOf, textOf } from "../harness/index.mjs";

const { MODEL_URL, MODEL_NAME, MODEL_KEY } = process.env;
const skip = !(MODEL_URL && MODEL_NAME) && "set MODEL_URL and MODEL_NAME to run it";

test("a real model server", { skip }, async (t) => {
  const settings = {
    kind: "openai",
    url: MODEL_URL,
    model: MODEL_NAME,
    ...(MODEL_KEY && { token_secret: "MODEL_KEY" }),
  };
  const AGENTS = {
    agent: { ...settings, system: "Be brief.", parameters: { max_tokens: 40, temperature: 0 } },
    curt: { ...settings, parameters: { max_tokens: 3 } },
    wordy: { ...settings, parameters: { max_tokens: 200 } },
  };
  const server = await startServer({ vars: { AGENTS, ...(MODEL_KEY && { MODEL_KEY }) } });
  t.after(() => server.stop());
  const { agent, curt, wordy } = await server.callers();
  const describeAnswer = (task) => JSON.stringify([answerOf(task), task.artifacts[0].metadata]);

  await t.test("streams an answer that equals the stored one", async (t) => {
    const stream = await agent.watch("What is the capital of France?");
    const events = await stream.ended;
    const task = await agent.get(stream.id);
    assertCompleted(task, textOf(fold(events).artifacts[0]));
    t.diagnostic(describeAnswer(task));
    assert.match(answerOf(task), /Paris/);
    assert.ok(task.artifacts[0].metadata.usage.completion_tokens > 0);
  });

  await t.test("is sent the earlier turns of a context", async (t) => {
    const question = "What colour is my boat?";
    const { contextId } = await agent.send("My boat is purple.");
    const [remembered, fresh] = [await agent.send(question, { contextId }), await agent.send(question)];
    assertCompleted(remembered);
    t.diagnostic(describeAnswer(remembered));
    // A small model may answer wrongly, but it counts what it was sent.
    const promptTokens = (task) => task.artifacts[0].metadata.usage.prompt_tokens;
    assert.ok(promptTokens(remembered) > promptTokens(fresh));
  });

  await t.test("reports an answer that was cut at the token limit", async () => {
    const task = await curt.send("Tell a long story about the sea.");
    assertCompleted(task);
    assert.equal(task.artifacts[0].metadata.finish_reason, "length");
  });

  await t.test("can be cancelled while it writes", async () => {
    const id = await wordy.submit("Tell a long story about the sea.");
    await wordy.when(id, answerOf);
    assert.equal(stateOf(await wordy.cancel(id)), "canceled");
  });
});
