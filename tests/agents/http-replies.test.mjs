// The `http` kind: what it posts, and what it makes of each direct reply.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import {
  answerOf,
  assertCompleted,
  assertFailed,
  startServer,
  stateOf,
  textOf,
  userMessage,
} from "../harness/index.mjs";
import { startHandler } from "./mocks/handler.mjs";
import { answerWith } from "./mocks/index.mjs";
import { drop, reply } from "./mocks/scripted.mjs";

const handler = await startHandler();
const AGENTS = { agent: { ...handler.settings, skills: ["maps"] } };
const server = await startServer({ vars: { AGENTS } });
const { agent } = await server.callers({ org: "acme" });
after(() => Promise.all([server.stop(), handler.close()]));

/** Runs one task through these steps. */
async function run(...steps) {
  const job = handler.script(...steps);
  return { task: await agent.send(job.prompt), calls: job.calls };
}

describe("the request", { concurrency: true }, () => {
  test("holds the task, the message, the caller, the attempt and the callback", async () => {
    const job = handler.script(answerWith("ok"));
    const parts = [
      { text: job.prompt },
      { data: { n: 3 } },
      { raw: "AP8Q", filename: "a.bin", mediaType: "application/octet-stream" },
    ];
    const task = await agent.send(parts, { messageId: "m-1", metadata: { from: "test" } });

    const [{ method, url, headers, body, key }] = job.calls;
    assert.deepEqual([method, url], ["POST", "/turn"]);
    assert.match(headers["content-type"], /^application\/json/);
    assert.ok(key);
    assert.equal(Object.keys(body).sort().join(), "attempt,callback,caller,message,task");
    assert.equal(body.attempt, 1);
    assert.equal(body.task.id, task.id);
    assert.match(body.task.status.state, /^TASK_STATE_(SUBMITTED|WORKING)$/);
    assert.equal(body.message.messageId, "m-1");
    assert.equal(body.message.role, "ROLE_USER");
    assert.deepEqual(body.message.parts, parts);
    assert.deepEqual(body.message.metadata, { from: "test" });
    assert.deepEqual(body.caller, { owner: body.caller.owner, org: "acme", sub: "tester" });
    assert.ok(body.callback.url.startsWith(`${server.url}/`));
    assert.ok(body.callback.token);
  });

  test("holds a REST send's skill, and the request metadata of its own turn", async () => {
    const job = handler.script(reply(200, { state: "input-required", text: "Where?" }), answerWith("ok"));
    const id = await agent.api.submit(job.prompt, { skill: "maps", metadata: { turn: 1 } });
    await agent.settled(id);
    await agent.call("SendMessage", { message: userMessage("Here", { taskId: id }), metadata: { turn: 2 } });
    assert.deepEqual(
      job.calls.map(({ body }) => [body.skill, body.metadata]),
      [
        ["maps", { turn: 1 }],
        ["maps", { turn: 2 }],
      ],
    );
  });

  test("names the owner by an opaque value that is the same for all its callers", async () => {
    const seenAs = async (claims) => {
      const job = handler.script(answerWith("ok"));
      await (await server.callers(claims)).agent.send(job.prompt);
      return job.calls[0].body.caller;
    };
    const first = await seenAs({ org: "north", sub: "first" });
    const second = await seenAs({ org: "north", sub: "second" });
    const loner = await seenAs({ org: undefined, sub: "north" });
    assert.equal(first.owner, second.owner);
    assert.notEqual(first.owner, loner.owner);
    assert.doesNotMatch(first.owner, /north/);
    assert.deepEqual(loner, { owner: loner.owner, sub: "north" });
  });

  test("is made once for a message that is sent ten times at once", async () => {
    const job = handler.script(answerWith("ok"));
    const { messageId } = userMessage("");
    const sends = Array.from({ length: 10 }, () => agent.send(job.prompt, { messageId }));
    assert.equal(new Set((await Promise.all(sends)).map((task) => task.id)).size, 1);
    assert.equal(job.calls.length, 1);
  });

  test("and its reply keep every digit of their numbers", async () => {
    const numbers = '{"a":3,"b":1.0,"c":12345678901234567890,"d":null,"e":{},"f":[]}';
    const job = handler.script(reply(200, `{"data":${numbers}}`));
    const parts = `[{"type":"text","text":"${job.prompt}"},{"type":"data","data":${numbers}}]`;
    const body = `{"skill":"agent","messages":[{"role":"user","parts":${parts}}]}`;
    const headers = { "content-type": "application/json", prefer: "wait=60" };
    const { text } = await agent.api.post("/a2a/tasks", body, { headers });
    assert.ok(job.calls[0].text.includes(numbers), job.calls[0].text);
    // In the question, in the answer, and in the answer again as the last of `messages`.
    assert.equal(text.split(numbers).length - 1, 3, text);
  });
});

describe("a 200 reply", { concurrency: true }, () => {
  for (const type of ["text/plain", "text/markdown; charset=utf-8", "TEXT/CSV"]) {
    test(`of type ${type} is the answer, even if it looks like an update`, async () => {
      const text = '{"state":"failed"} naïve 🌊\n';
      const { task } = await run(reply(200, text, { "content-type": type }));
      assert.equal(await agent.answer(task.id), text);
    });
  }

  test("in JSON completes the task, with `text` and `data` as the artifact `answer`, and only there", async () => {
    const { task } = await run(reply(200, { text: "Two rows.", data: { rows: 2 }, metadata: {}, extra: null }));
    assertCompleted(task);
    assert.deepEqual(task.artifacts, [{ artifactId: "answer", parts: [{ text: "Two rows." }, { data: { rows: 2 } }] }]);
    assert.deepEqual([task.status.message, task.history.length], [undefined, 1]);
  });

  for (const [what, text, closing] of [
    ["adds to", "Two rows.", [{ text: "Two rows." }]],
    ["repeats", "a,b", undefined],
  ]) {
    test(`whose \`text\` ${what} its artifacts has each text once`, async () => {
      const artifacts = [{ artifactId: "table", parts: [{ text: "a,b" }] }];
      const { task } = await run(reply(200, { text, artifacts }));
      assert.deepEqual([task.artifacts, task.status.message?.parts], [artifacts, closing]);
    });
  }

  test("may hold only a state", async () => {
    assertCompleted((await run(reply(200, { state: "completed" }))).task, "");
  });

  test("keeps its artifacts whole", async () => {
    const file = { url: "https://files.example/a.pdf", filename: "a.pdf", mediaType: "text/csv" };
    const artifacts = [
      { artifactId: "a", name: "A", description: "First", parts: [file], metadata: { pages: 2 } },
      { artifactId: "b", parts: [{ text: "b" }, { data: { ok: true } }, { raw: "AP8Q" }] },
    ];
    const { task } = await run(reply(200, { artifacts }));
    assertCompleted(task);
    assert.deepEqual(task.artifacts, artifacts);
  });

  test("may hold a 3 MB artifact", async () => {
    const text = "añ🌊 ".repeat(400_000);
    const { task } = await run(reply(200, { artifacts: [{ artifactId: "a", parts: [{ text }] }] }));
    assertCompleted(task);
    assert.ok(answerOf(await agent.get(task.id)) === text);
  });

  test("with `failed` is final, and gives the agent's reason", async () => {
    const { task, calls } = await run(reply(200, { state: "failed", text: "Out of paper." }));
    assert.match(assertFailed(task, "AGENT_ERROR"), /Out of paper/);
    assert.equal(calls.length, 1);
  });

  test("with `rejected` is a failure with the code REJECTED in the REST dialect", async () => {
    const { task } = await run(reply(200, { state: "rejected", text: "Not my job." }));
    assert.equal(stateOf(task), "rejected");
    const { json } = await agent.api.get(`/a2a/tasks/${task.id}`);
    assert.deepEqual([json.status, json.error.code], ["failed", "REJECTED"]);
    assert.match(json.error.message, /Not my job/);
  });

  for (const state of ["input-required", "auth-required"]) {
    test(`with \`${state}\` waits, and the answer is a new turn with a new key`, async () => {
      const job = handler.script(reply(200, { state, text: "Which one?" }), answerWith("Blue it is"));
      const asked = await agent.send(job.prompt);
      assert.deepEqual([stateOf(asked), textOf(asked.status.message)], [state, "Which one?"]);

      await agent.send("Blue", { taskId: asked.id });
      assert.equal(await agent.answer(asked.id), "Blue it is");
      const [first, second] = job.calls;
      assert.notEqual(second.key, first.key);
      assert.equal(second.body.attempt, 1);
      assert.equal(textOf(second.body.message), "Blue");
      assert.deepEqual(second.body.task.history.slice(0, 2).map(textOf), [job.prompt, "Which one?"]);
    });
  }

  test("with none of an update's fields fails the task, and names them", async () => {
    const { task, calls } = await run(reply(200, { answer: "42" }));
    const reason = assertFailed(task, "INVALID_AGENT_RESPONSE");
    for (const field of ["state", "text", "data", "artifacts"]) assert.ok(reason.includes(field));
    assert.equal(calls.length, 1);
  });

  for (const [what, ...response] of [
    ["malformed JSON", '{"text":'],
    ["a JSON array", '["completed"]'],
    ["an unknown state", { state: "finished" }],
    ["a state that only a caller may set", { state: "canceled" }],
    ["a `text` that is no string", { text: 7 }],
    ["an artifact without parts", { artifacts: [{ artifactId: "a" }] }],
    ["JSON nested 200 levels", `{"data":${'{"a":'.repeat(200)}1${"}".repeat(200)}}`],
  ]) {
    test(`that is ${what} fails the task`, async () => {
      assertFailed((await run(reply(200, ...response))).task, "INVALID_AGENT_RESPONSE");
    });
  }

  test("that never ends is cut off while it is read", async () => {
    const { task, calls } = await run((call) => {
      call.response.writeHead(200, { "content-type": "text/plain" });
      return call.flood("x".repeat(65_536));
    });
    assertFailed(task, "TASK_TOO_LARGE");
    await calls[0].hungUp();
    assert.equal(calls.length, 1);
  });
});

describe("any other reply", { concurrency: true }, () => {
  const cutShort = async (call) => {
    call.response.writeHead(200, { "content-type": "text/plain", "content-length": 100 });
    await call.write("half of an ans");
    call.drop();
  };
  for (const [what, fault] of [
    ...[408, 429, 500, 502, 503].map((status) => [status, reply(status)]),
    ["a broken connection", drop],
    ["a body cut short", cutShort],
  ]) {
    test(`${what} is retried with the same key`, async () => {
      const { task, calls } = await run(fault, answerWith("second time"));
      assert.equal(await agent.answer(task.id), "second time");
      assert.equal(calls.map((call) => call.body.attempt).join(), "1,2");
      assert.equal(calls[1].key, calls[0].key);
    });
  }

  test("retries back off, and not in step with each other", async () => {
    const runs = Array.from({ length: 8 }, () => run(reply(500), reply(500), answerWith("ok")));
    const pauses = [];
    for (const { task, calls } of await Promise.all(runs)) {
      assertCompleted(task);
      assert.ok(calls[1].at - calls[0].at >= 400);
      assert.ok(calls[2].at - calls[1].at >= 900);
      pauses.push(calls[2].at - calls[1].at);
    }
    assert.ok(Math.max(...pauses) - Math.min(...pauses) > 30, `no jitter in ${pauses}`);
  });
});
