// Standard A2A: sends, polls and their errors, which must be alike on every binding.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, describe, test } from "node:test";
import {
  answerOf,
  BINDINGS,
  Client,
  HTTP,
  LEGACY,
  listen,
  startPuppet,
  startServer,
  stateOf,
  textOf,
  userMessage,
} from "../harness/index.mjs";

const puppet = await startPuppet();
const files = await listen();
const AGENTS = { ...puppet.agents, prose: { kind: "echo", input_modes: ["text/plain"] } };
const server = await startServer({ vars: { AGENTS } });
after(() => Promise.all([server.stop(), puppet.close(), files.close()]));
const api = await server.client();

for (const binding of BINDINGS) {
  const echo = api.a2a("echo", binding);
  const driven = api.a2a("puppet", binding);

  describe(binding, { concurrency: true, timeout: 90_000 }, () => {
    test("a send blocks until the task ends, and a poll gives the same task", async () => {
      const task = await echo.send("/sleep 1");
      assert.equal(stateOf(task), "completed");
      assert.deepEqual(await echo.get(task.id), task);
      assert.deepEqual(await echo.get(task.id.toUpperCase()), task);
    });

    test("text, data and file parts come back as sent, and a file's URL is not fetched", async () => {
      const parts = [
        { text: 'two\nlines, "quotes", \u2028 and 🦀', metadata: { lang: "en" } },
        { data: { list: [1, null, {}], snake_case: "kept" } },
        { raw: "+/+/AA==", filename: "a b.bin", mediaType: "application/octet-stream" },
        { url: `${files.url}/report.pdf`, filename: "report.pdf", mediaType: "application/pdf" },
      ];
      const sent = userMessage(parts, {
        contextId: "any string / at all?",
        metadata: { on: "message" },
        extensions: ["urn:example:extension"],
        referenceTaskIds: [randomUUID()],
      });
      const { task } = await echo.call("SendMessage", { message: sent, metadata: { on: "request" } });
      assert.deepEqual(task.artifacts[0].parts, parts);
      assert.deepEqual(task.history, [{ ...sent, taskId: task.id }]);
      assert.equal(task.contextId, sent.contextId);
      assert.deepEqual(task.metadata, { on: "request" });
      assert.deepEqual(files.requests, []);
    });

    test("a send that returns at once leaves a running task, whose progress stays out of history", async () => {
      const { id, status } = await driven.start("work");
      assert.match(stateOf({ status }), /^(submitted|working)$/);
      const turn = await puppet.turn(id);
      await turn.update({ text: "half way" });
      const running = await driven.get(id);
      assert.deepEqual([stateOf(running), textOf(running.status.message)], ["working", "half way"]);
      await turn.complete("done");
      assert.deepEqual((await driven.get(id)).history.map(textOf), ["work"]);
    });

    test("a question ends the send, and its answer finishes the same task", async () => {
      const asked = await echo.send("/ask");
      assert.deepEqual([stateOf(asked), asked.status.message.role], ["input-required", "ROLE_AGENT"]);
      const task = await echo.send("blue", { taskId: asked.id });
      assert.deepEqual([task.id, task.contextId], [asked.id, asked.contextId]);
      assert.deepEqual([stateOf(task), answerOf(task)], ["completed", "blue"]);
      assert.deepEqual(task.history.map(textOf), ["/ask", textOf(asked.status.message), "blue"]);
    });

    for (const state of ["auth-required", "rejected"]) {
      test(`${state} ends a blocking send`, async () => {
        const text = randomUUID();
        const sending = driven.send(text);
        await (await puppet.turnFor(text)).update({ state, text: "not like this" });
        assert.equal(stateOf(await sending), state);
      });
    }

    test("a failure is a task with a code, not a protocol error", async () => {
      const task = await echo.send("/fail");
      assert.deepEqual([stateOf(task), task.status.message.metadata.code], ["failed", "AGENT_ERROR"]);
    });

    test("historyLength keeps the newest messages, omits the field at 0 and may not be negative", async () => {
      const { id } = await echo.send("/ask");
      const sent = await echo.send("blue", { taskId: id }, { historyLength: 1 });
      assert.deepEqual(sent.history.map(textOf), ["blue"]);
      const { history } = await echo.get(id);
      assert.equal(history.length, 3);
      const newest = async (historyLength) => (await echo.call("GetTask", { id, historyLength })).history;
      assert.equal(await newest(0), undefined);
      assert.deepEqual(await newest(2), history.slice(1));
      assert.deepEqual(await newest(99), history);
      assert.equal((await echo.send("hello", {}, { historyLength: 0 })).history, undefined);
      await echo.refuses("INVALID_PARAMS", "GetTask", { id, historyLength: -1 });
      const configuration = { historyLength: -1 };
      await echo.refuses("INVALID_PARAMS", "SendMessage", { message: userMessage("hello"), configuration });
    });

    test("a finished task refuses messages, subscriptions and cancellation", async () => {
      const task = await echo.send("hello");
      const more = { message: userMessage("more", { taskId: task.id }) };
      await echo.refuses("UNSUPPORTED_OPERATION", "SendMessage", more);
      await echo.refuses("UNSUPPORTED_OPERATION", "SendStreamingMessage", more);
      await echo.refuses("UNSUPPORTED_OPERATION", "SubscribeToTask", { id: task.id });
      await echo.refuses("TASK_NOT_CANCELABLE", "CancelTask", { id: task.id });
      assert.deepEqual(await echo.get(task.id), task);
    });

    test("a running task refuses a message", async () => {
      const { id } = await echo.start("/sleep 600");
      await echo.refuses("UNSUPPORTED_OPERATION", "SendMessage", { message: userMessage("more", { taskId: id }) });
    });

    test("an answer in another context is refused, and the task still waits", async () => {
      const task = await echo.send("/ask");
      const answer = userMessage("blue", { taskId: task.id, contextId: "another" });
      await echo.refuses("INVALID_PARAMS", "SendMessage", { message: answer });
      assert.deepEqual(await echo.get(task.id), task);
    });

    test("an unknown id, a malformed id and another agent's task are not found", async () => {
      for (const id of [randomUUID(), "not-a-uuid", (await driven.start("work")).id]) {
        for (const operation of ["SendMessage", "SendStreamingMessage"]) {
          await echo.refuses("TASK_NOT_FOUND", operation, { message: userMessage("hello", { taskId: id }) });
        }
        for (const operation of ["GetTask", "CancelTask", "SubscribeToTask"]) {
          await echo.refuses("TASK_NOT_FOUND", operation, { id });
        }
      }
    });

    test("a part of a type that the agent does not take is refused", async () => {
      const prose = api.a2a("prose", binding);
      const picture = userMessage([{ raw: "AAAA", mediaType: "image/png" }]);
      assert.match(
        await prose.refuses("CONTENT_TYPE_NOT_SUPPORTED", "SendMessage", { message: picture }),
        /image\/png/,
      );
      assert.equal(stateOf(await prose.send("words")), "completed");
    });

    test("token failures are HTTP 401 and 403, with a challenge", async () => {
      const callers = [
        [new Client(server.url), 401],
        [await server.client({ exp: 1 }), 401],
        [await server.client({ scope: "discovery" }), 403],
      ];
      for (const [client, status] of callers) {
        for (const operation of ["SendMessage", "SendStreamingMessage"]) {
          const reply = await client.a2a("echo", binding).request(operation, { message: userMessage("hello") });
          assert.equal(reply.status, status);
          assert.match(reply.headers.get("www-authenticate"), /^Bearer/);
          if (binding === HTTP) assert.equal(reply.json.error.code, status);
        }
      }
    });
  });
}

test("1.0 data that is not an object is still a valid part in 0.3", async () => {
  const parts = [[1, 2], "words", 3, null].map((data) => ({ data }));
  const task = await api.a2a().send(parts);
  assert.deepEqual(task.artifacts[0].parts, parts);
  const legacy = await api.a2a("echo", LEGACY).get(task.id);
  assert.deepEqual(
    legacy.artifacts[0].parts.map(({ data }) => Object.values(data)),
    parts.map(({ data }) => [data]),
  );
});

test("an unknown task is -32001, in an envelope with the request's id", async () => {
  const body = { jsonrpc: "2.0", id: 1, method: "tasks/get", params: { id: randomUUID() } };
  const { status, json } = await api.post("/a2a/agents/echo", body);
  const { error, ...rest } = json;
  assert.deepEqual([status, error?.code, rest], [200, -32001, { jsonrpc: "2.0", id: 1 }]);
  assert.ok(error.message);
});
