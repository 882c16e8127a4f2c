// The `openai` kind: the request that it makes, the stream that it reads, and that stream's faults.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import {
  answerOf,
  assertCompleted,
  assertFailed,
  fold,
  startServer,
  stateOf,
  textOf,
  until,
  userMessage,
} from "../harness/index.mjs";
import { answer, apiError, begin, startModel, USAGE } from "./mocks/model.mjs";
import { reply } from "./mocks/scripted.mjs";

const model = await startModel();
const AGENTS = {
  agent: model.settings,
  tuned: { ...model.settings, system: "Be brief.", parameters: { max_tokens: 64 } },
  twice: { ...model.settings, attempts: 2 },
};
const server = await startServer({ vars: { AGENTS } });
const { agent, tuned, twice } = await server.callers();
after(() => Promise.all([server.stop(), model.close()]));

/** Runs one task through these steps. */
async function run(...steps) {
  const job = model.script(...steps);
  return { task: await agent.send(job.prompt), calls: job.calls };
}

describe("the request", { concurrency: true }, () => {
  test("holds the model, the system prompt, the parameters and the message", async () => {
    const job = model.script(answer("ok"));
    assertCompleted(await tuned.send(job.prompt), "ok");
    assert.deepEqual(job.calls[0].body, {
      model: "small",
      messages: [
        { role: "system", content: "Be brief." },
        { role: "user", content: job.prompt },
      ],
      max_tokens: 64,
      stream: true,
      stream_options: { include_usage: true },
    });
  });

  test("carries data as JSON text, and images as URLs", async () => {
    const job = model.script(answer("ok"));
    const task = await agent.send([
      { text: job.prompt },
      { data: { rows: [1, 2] } },
      { raw: "iVBORw0KGgo=", mediaType: "image/png" },
      { url: "https://files.example/cat.jpg", mediaType: "image/jpeg" },
    ]);
    assertCompleted(task);
    const [{ content }] = job.calls[0].body.messages;
    const text = content.map((part) => part.text ?? "").join("");
    assert.ok(text.includes(job.prompt) && text.includes('{"rows":[1,2]}'), text);
    assert.deepEqual(
      content.filter((part) => part.type === "image_url").map((part) => part.image_url.url),
      ["data:image/png;base64,iVBORw0KGgo=", "https://files.example/cat.jpg"],
    );
  });

  for (const file of [
    { raw: "JVBERg==", mediaType: "application/pdf" },
    { url: "https://files.example/a.mp3", mediaType: "audio/mpeg" },
    { raw: "AP8Q" },
  ]) {
    test(`is never made for a file of type ${file.mediaType}, as the send is refused`, async () => {
      const job = model.script(answer("ok"));
      const message = userMessage([{ text: job.prompt }, file]);
      const { error } = (await agent.request("SendMessage", { message })).json;
      assert.equal(error?.code, -32005);
      assert.deepEqual(job.calls, []);
    });
  }
});

describe("the stream", { concurrency: true }, () => {
  test("becomes one artifact, with the usage and the finish reason", async () => {
    const { task } = await run(answer("Hel", "lo", " there"));
    assertCompleted(task, "Hello there");
    assert.equal(task.artifacts.length, 1);
    const metadata = { usage: USAGE, finish_reason: "stop", model: "small-snapshot" };
    assert.deepEqual(task.artifacts[0].metadata, metadata);
    assert.equal(await agent.answer(task.id), "Hello there");
  });

  test("reaches the caller while the model is still writing", async () => {
    const job = model.script(begin("First"));
    const stream = await agent.watch(job.prompt);
    await until(() => textOf(fold(stream.events).artifacts[0]) === "First");
    assert.equal(stateOf(await agent.showing(stream.id, "First")), "working");
    await job.calls[0].answer(" words");
    const events = await stream.ended;
    assert.equal(events.findLast((event) => event.artifactUpdate).artifactUpdate.lastChunk, true);
    assert.deepEqual(fold(events).artifacts, (await agent.get(stream.id)).artifacts);
  });

  test("is batched: 2,000 tokens make far fewer events", async () => {
    const tokens = Array.from({ length: 2000 }, (_, index) => `${index} `);
    const stream = await agent.watch(model.script(answer(...tokens)).prompt);
    const events = await stream.ended;
    assert.equal(textOf(fold(events).artifacts[0]), tokens.join(""));
    assert.ok(events.length < 400, `${events.length} events`);
  });

  test("may hold chunks with empty, null or no `choices`, comments and CRLF", async () => {
    const { task } = await run(async (call) => {
      await call.event(call.chunk({ choices: [], prompt_filter_results: [] }));
      await call.say("a");
      await call.write(": keep-alive\n\n");
      await call.event(call.chunk({ choices: null }));
      await call.event(call.chunk({}));
      await call.event(call.delta({ content: null }));
      await call.write(`data:${JSON.stringify(call.delta({ content: "b" }))}\r\n\r\n`);
      await call.finish();
    });
    assertCompleted(task, "ab");
  });

  test("may hold tokens that are numbers or booleans", async () => {
    assertCompleted((await run(answer("a ", 4, 0, " ", true, false))).task, "a 40 truefalse");
  });

  test("may split a character across network chunks", async () => {
    const job = model.script(begin());
    const id = await agent.submit(job.prompt);
    const call = await job.call(0);
    const [first, second] = ["naïve ", "🌊 海"].map(
      (content) => `data: ${JSON.stringify(call.delta({ content }))}\n\n`,
    );
    const bytes = Buffer.from(first + second);
    const middle = bytes.indexOf("🌊") + 2;
    await call.write(bytes.subarray(0, middle));
    // Once the first event shows, the half character behind it has been read too.
    await agent.showing(id, "naïve ");
    for (const byte of bytes.subarray(middle)) await call.write(Buffer.of(byte));
    await call.finish();
    assertCompleted(await agent.settled(id), "naïve 🌊 海");
  });

  test("may end after its finish reason, with no [DONE]", async () => {
    const { task, calls } = await run(async (call) => {
      await call.event(call.delta({ role: "assistant", content: "All" }, "stop"));
      call.end();
    });
    assertCompleted(task, "All");
    assert.equal(calls.length, 1);
  });

  test("that holds a refusal is rejected with it", async () => {
    const { task } = await run(async (call) => {
      await call.event(call.delta({ role: "assistant", refusal: "I cannot help with that." }));
      await call.finish();
    });
    assert.deepEqual([stateOf(task), textOf(task.status.message)], ["rejected", "I cannot help with that."]);
  });

  for (const [what, piece] of [
    ["events", (call) => `data: ${JSON.stringify(call.delta({ content: "x".repeat(65_536) }))}\n\n`],
    ["a line", () => "data: ".padEnd(65_536, "x")],
  ]) {
    test(`of ${what} without end is cut off while it is read`, async () => {
      const job = model.script((call) => call.flood(piece(call)));
      const task = await twice.send(job.prompt);
      assertFailed(task, "TASK_TOO_LARGE", "INVALID_AGENT_RESPONSE");
      await job.calls[0].hungUp();
    });
  }
});

describe("a fault", { concurrency: true }, () => {
  test("429 is retried after its Retry-After", async () => {
    const body = apiError("Rate limit reached.", "requests", "rate_limit_exceeded");
    const { task, calls } = await run(reply(429, body, { "retry-after": "3" }), answer("ok"));
    assertCompleted(task, "ok");
    assert.ok(calls[1].at - calls[0].at >= 2900, `${calls[1].at - calls[0].at} ms`);
    assert.deepEqual(calls[1].body, calls[0].body);
  });

  test("401 fails the task at once", async () => {
    const body = apiError("Incorrect API key provided.", undefined, "invalid_api_key");
    const { task, calls } = await run(reply(401, body));
    assert.match(assertFailed(task, "AGENT_ERROR"), /401/);
    assert.equal(calls.length, 1);
  });

  test("400 fails the task, and tells the caller what was wrong", async () => {
    const body = apiError("Maximum context length exceeded.", undefined, "context_length_exceeded");
    const { task } = await run(reply(400, body));
    assert.match(assertFailed(task, "AGENT_ERROR"), /context.length.exceeded/);
  });

  test("400 with a list of `errors` gives the first one's message", async () => {
    const { task } = await run(reply(400, { success: false, errors: [{ code: 5007, message: "No such model" }] }));
    assert.match(assertFailed(task, "AGENT_ERROR"), /No such model/);
  });

  const serverError = async (call) => {
    await call.event(apiError("The server had an error.", "server_error"));
    await call.write("data: [DONE]\n\n");
    call.end();
  };
  for (const [what, breakOff] of [
    ["a broken connection", (call) => call.drop()],
    ["a stream that ends with no finish reason", (call) => call.end()],
    ["a stream that ends inside an event", (call) => call.write('data: {"id').then(() => call.end())],
    ["an error inside the stream", serverError],
    [
      "an event named `error`",
      (call) => call.write('event: error\ndata: {"message":"Busy"}\n\ndata: [DONE]\n\n').then(() => call.end()),
    ],
    ["the finish reason `abort`", (call) => call.finish("abort")],
    ["the finish reason `error`", (call) => call.finish("error")],
  ]) {
    test(`${what} is retried, and the retry replaces the partial answer`, async () => {
      const job = model.script(begin("The wrong "), answer("The right ", "answer"));
      const stream = await agent.watch(job.prompt);
      await agent.showing(stream.id, "The wrong ");
      await breakOff(job.calls[0]);

      assert.equal(
        fold(await stream.ended)
          .artifacts.map(textOf)
          .join(""),
        "The right answer",
      );
      assertCompleted(await agent.get(stream.id), "The right answer");
      assert.deepEqual(job.calls[1].body.messages, job.calls[0].body.messages);
    });

    test(`${what}, every time, is never reported as completed`, async () => {
      const job = model.script((call) => call.say("Half").then(() => breakOff(call)));
      const task = await twice.send(job.prompt);
      assertFailed(task, "AGENT_UNAVAILABLE", "AGENT_ERROR");
      assert.doesNotMatch(answerOf(task), /HalfHalf/);
      assert.equal(job.calls.length, 2);
    });
  }

  test("a retry whose answer is empty does not complete with the partial one", async () => {
    const job = model.script(begin("Stale"), answer());
    const id = await agent.submit(job.prompt);
    await agent.showing(id, "Stale");
    job.calls[0].drop();
    assertFailed(await agent.settled(id), "INVALID_AGENT_RESPONSE");
  });

  const only = (text) => (call) => call.write(text).then(() => call.end());
  for (const [what, step] of [
    ["a web page", reply(200, "<h1>Welcome</h1>", { "content-type": "text/html" })],
    ["an event that is no JSON", only("data: {oops\n\ndata: [DONE]\n\n")],
    ["a stream with never a choice", only('data: {"choices":[]}\n\ndata: [DONE]\n\n')],
  ]) {
    test(`${what} fails the task`, async () => {
      const task = await twice.send(model.script(step).prompt);
      assertFailed(task, "INVALID_AGENT_RESPONSE", "AGENT_UNAVAILABLE");
    });
  }
});
