// The manual's AI SDK agent, on a scripted model, is killed at each of its steps in turn.

import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, test } from "node:test";
import { listedKey, Operator } from "../admin/office.mjs";
import { assertCompleted, listen, serve, stateOf, textOf, until } from "../harness/index.mjs";
import { bundle } from "../package/bundle.mjs";

const build = bundle(join(import.meta.dirname, "example-entry.js"));
const EMAIL = { to: "ada@example.com", text: "Nine o'clock." };
const ANSWER = "I will write to Ada. It is sent.";
const CALL = {
  index: 0,
  id: "1",
  type: "function",
  function: { name: "send_email", arguments: JSON.stringify(EMAIL) },
};

/** `deadly` is the moment that is left hanging, once, for the kill. */
async function start(t, deadly) {
  const seen = { moments: [], emails: new Map(), prompts: [], billed: 0 };
  function survives(moment) {
    const isFirst = !seen.moments.includes(moment);
    seen.moments.push(moment);
    return !isFirst || moment !== deadly;
  }
  function model({ messages }, response) {
    const say = (chunk) => response.write(`data: ${JSON.stringify({ choices: [], ...chunk })}\n\n`);
    const isSecond = messages.at(-1).role === "tool";
    seen.prompts.push(messages);
    response.writeHead(200, { "content-type": "text/event-stream" });
    say({ choices: [{ delta: { content: isSecond ? "It is " : "I will write " } }] });
    if (!survives(isSecond ? "in model#2" : "in model")) return;
    const delta = isSecond ? { content: "sent." } : { content: "to Ada. ", tool_calls: [CALL] };
    say({ choices: [{ delta, finish_reason: isSecond ? "stop" : "tool_calls" }] });
    say({ usage: { prompt_tokens: 10, completion_tokens: 3 } });
    seen.billed += 1;
    response.end("data: [DONE]\n\n");
  }
  const backend = await listen(({ path, text, json, headers }, response) => {
    if (path === "/chat/completions") return model(json, response);
    if (path === "/mail") seen.emails.set(headers["idempotency-key"], json);
    if (survives(path === "/mail" ? "in email" : `after ${text}`)) response.end();
  });
  t.after(backend.close);
  const { key, entry } = listedKey("boss", ["edge:operate"], "hq");
  const urls = { MODEL_URL: backend.url, MAIL_URL: `${backend.url}/mail`, TEST_URL: backend.url };
  const server = await serve({ build, vars: { ...urls, MODEL: "scripted", API_KEYS: [entry] } }, t);
  const caller = (await server.client({ org: "acme" })).a2a("assistant");
  return { server, caller, seen, operator: new Operator(server.url, key) };
}

describe("the AI SDK example", { concurrency: 4, timeout: 180_000 }, () => {
  const steps = ["model", "email", "model#2"];
  const deaths = ["after conversation", "asking", ...steps.flatMap((step) => [`in ${step}`, `after ${step}`])];
  for (const deadly of deaths) {
    test(`killed ${deadly}: one answer, one email, no finished step again, and a bill for what ran`, async (t) => {
      const { server, caller, seen, operator } = await start(t, deadly);
      const id = await caller.submit("Tell Ada the time");
      const killed =
        deadly === "asking" ? caller.settled(id) : until(() => seen.moments.includes(deadly), { timeout: 90_000 });
      const isBeforeQuestion = !/email|#2/.test(deadly);
      if (isBeforeQuestion) await killed.then(() => server.restart());
      const { status } = await caller.reaches(id, "input-required");
      assert.deepEqual(status.message.parts.at(-1).data, EMAIL);
      await caller.start("Yes", { taskId: id });
      if (!isBeforeQuestion) await killed.then(() => server.restart());
      assertCompleted(await caller.reaches(id, "completed"), ANSWER);

      assert.deepEqual([...seen.emails.values()], [EMAIL]);
      for (const step of steps) {
        const runs = seen.moments.filter((moment) => moment === `in ${step}`).length;
        assert.equal(runs, deadly.endsWith(` ${step}`) ? 2 : 1, step);
      }
      await operator.reachesTotals({ org: "acme" }, { completed: 1 });
      const [{ input_tokens, output_tokens }] = await operator.all("usage", { org: "acme" });
      assert.deepEqual([input_tokens, output_tokens], [10 * seen.billed, 3 * seen.billed]);
    });
  }

  test("a refusal sends nothing, and the next task knows the conversation", async (t) => {
    const { caller, seen } = await start(t);
    const asked = await caller.send("Tell Ada the time", { contextId: "chat" });
    assert.deepEqual([stateOf(asked), textOf(asked.status.message)], ["input-required", "May I send this email?"]);
    assertCompleted(await caller.send("No", { taskId: asked.id }), ANSWER);
    assert.deepEqual([seen.emails.size, seen.prompts[1].at(-1).content], [0, "The user said no."]);
    await caller.send("And Bob", { contextId: "chat" });
    assert.deepEqual(
      seen.prompts[2].map(({ content }) => content),
      ["Tell Ada the time", ANSWER, "And Bob"],
    );
  });
});
