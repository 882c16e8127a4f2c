// How a request may be spelt: versions, ProtoJSON, URLs, content types and long ids.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { answerOf, HTTP, JSONRPC, LEGACY, readUntil, startServer, stateOf, userMessage } from "../harness/index.mjs";

const server = await startServer();
after(() => server.stop());
const api = await server.client();
const BASE = "/a2a/agents/echo";
const http = api.a2a("echo", HTTP);
const { id } = await http.send("hello");
const envelope = (method, params) => ({ jsonrpc: "2.0", id: 1, method, params });
const options = { concurrency: true, timeout: 60_000 };

describe("versions", options, () => {
  for (const binding of [JSONRPC, HTTP]) {
    const echo = api.a2a("echo", binding);

    test(`${binding} is served for 1.0, any patch of it, and no version`, async () => {
      for (const version of ["1.0", "1.0.1", "", undefined]) {
        assert.equal((await echo.call("GetTask", { id }, { "a2a-version": version })).id, id);
      }
    });

    test(`${binding} refuses any other version`, async () => {
      for (const version of ["0.2", "1.1", "2.0", "10.0", "latest"]) {
        const text = await echo.refuses("VERSION_NOT_SUPPORTED", "GetTask", { id }, { "a2a-version": version });
        assert.match(text, /1\.0/);
      }
    });
  }

  test("0.3 is served for 0.3, any patch of it, and no version", async () => {
    const echo = api.a2a("echo", LEGACY);
    for (const version of ["0.3", "0.3.0", "", undefined]) {
      assert.equal((await echo.call("GetTask", { id }, { "a2a-version": version })).id, id);
    }
    await echo.refuses("VERSION_NOT_SUPPORTED", "GetTask", { id }, { "a2a-version": "0.2" });
  });

  test("the version may be a query parameter", async () => {
    assert.equal((await api.get(`${BASE}/tasks/${id}?A2A-Version=1.0`)).json.id, id);
    assert.equal((await api.get(`${BASE}/tasks/${id}?A2A-Version=2.0`)).status, 400);
    assert.equal((await api.post(`${BASE}?A2A-Version=2.0`, envelope("GetTask", { id }))).json.error.code, -32009);
  });

  test("a 0.3 method does not exist in 1.0", async () => {
    const reply = await api.rpc("echo", "tasks/get", { id }, { headers: { "a2a-version": "1.0" } });
    assert.equal(reply.json.error?.code, -32601);
  });
});

for (const binding of [JSONRPC, HTTP]) {
  const echo = api.a2a("echo", binding);

  describe(`ProtoJSON on ${binding}`, options, () => {
    test("snake_case names, numeric enums and quoted integers", async () => {
      const asked = await echo.send("/ask");
      const answer = {
        message_id: "snake",
        task_id: asked.id,
        context_id: asked.contextId,
        reference_task_ids: [id],
        role: 1,
        parts: [{ text: "blue", media_type: "text/plain" }],
      };
      const { task } = await echo.call("SendMessage", { message: answer, configuration: { history_length: "1" } });
      assert.deepEqual(task.history, [
        {
          messageId: "snake",
          taskId: asked.id,
          contextId: asked.contextId,
          referenceTaskIds: [id],
          role: "ROLE_USER",
          parts: [{ text: "blue", mediaType: "text/plain" }],
        },
      ]);
      assert.equal((await echo.call("GetTask", { id: task.id, history_length: "2" })).history.length, 2);
      assert.notEqual(stateOf(await echo.send("/sleep 600", {}, { return_immediately: true })), "completed");
    });

    test("null and the empty string mean absent, and unknown fields are ignored", async () => {
      const part = { text: "hello", raw: null, url: null, metadata: null, filename: null, novel: 1 };
      const { task } = await echo.call("SendMessage", {
        message: userMessage([part], { taskId: "", contextId: null, metadata: null, extensions: null, novel: {} }),
        configuration: { historyLength: null, returnImmediately: null, taskPushNotificationConfig: null, novel: [] },
        metadata: null,
        tenant: "",
        novel: true,
      });
      assert.deepEqual(task.artifacts[0].parts, [{ text: "hello" }]);
    });

    test("URL-safe and unpadded base64 come back in the standard form", async () => {
      const task = await echo.send(["-_-_AA==", "-_-_AA", "+/+/AA"].map((raw) => ({ raw })));
      assert.deepEqual(task.artifacts[0].parts, Array(3).fill({ raw: "+/+/AA==" }));
    });

    test("the reply is application/json unless the request names application/a2a+json", async () => {
      const replyType = async (type) =>
        (await echo.request("SendMessage", { message: userMessage("hello") }, { "content-type": type })).headers
          .get("content-type")
          .split(";")[0];
      assert.equal(await replyType("application/json; charset=utf-8"), "application/json");
      assert.equal(await replyType("application/a2a+json"), "application/a2a+json");
    });

    test("a body of another content type is 415", async () => {
      const reply = await echo.request(
        "SendMessage",
        { message: userMessage("hello") },
        { "content-type": "text/plain" },
      );
      assert.equal(reply.json.error.code, binding === HTTP ? 415 : -32005);
      assert.equal(reply.status, 415);
    });
  });
}

describe("URLs", options, () => {
  test("the base is served with and without a trailing slash", async () => {
    for (const path of [BASE, `${BASE}/`]) {
      assert.equal((await api.post(path, envelope("GetTask", { id }))).json.result.id, id);
    }
  });

  test("a colon may be escaped", async () => {
    assert.equal(answerOf((await api.post(`${BASE}/message%3Asend`, { message: userMessage("hi") })).json.task), "hi");
    const waiting = await http.send("/ask");
    assert.equal(stateOf((await api.post(`${BASE}/tasks/${waiting.id}%3acancel`, {})).json), "canceled");
  });

  test("subscribe takes GET or POST, and neither it nor cancel needs a body", async () => {
    const path = `${BASE}/tasks/${(await http.send("/ask")).id}`;
    for (const method of ["GET", "POST"]) {
      const { events, close } = await api.stream(`${path}:subscribe`, undefined, { method });
      const [opening] = await readUntil(events, () => true);
      assert.equal(stateOf(opening.json), "input-required");
      close();
    }
    assert.equal(stateOf((await api.post(`${path}:cancel`)).json), "canceled");
  });

  test("an unknown agent or route is 404, and a wrong method 405", async () => {
    assert.equal((await api.rpc("nobody", "GetTask", { id })).status, 404);
    assert.equal((await api.get(`/a2a/agents/nobody/tasks/${id}`)).status, 404);
    assert.equal((await api.post(`${BASE}/tasks/${id}/restart`, {})).status, 404);
    const reply = await api.get(`${BASE}/message:send`);
    assert.equal(reply.status, 405);
    assert.match(reply.headers.get("allow"), /POST/);
  });
});

describe("ids that every event repeats", options, () => {
  test("a contextId may be 64 KiB, and messages leave it out above 256 bytes", async () => {
    for (const [length, repeated] of [
      [256, true],
      [257, false],
      [65_536, false],
    ]) {
      const contextId = "c".repeat(length);
      const task = await http.send("hello", { contextId });
      assert.deepEqual([task.contextId, task.history[0].contextId], [contextId, repeated ? contextId : undefined]);
    }
    await http.refuses("INVALID_PARAMS", "SendMessage", {
      message: userMessage("hello", { contextId: "c".repeat(65_537) }),
    });
  });

  test("a JSON-RPC id may be 4 KiB, with its quotes", async () => {
    const call = async (length) =>
      (await api.post(BASE, { ...envelope("GetTask", { id }), id: "i".repeat(length) })).json;
    const [longest, refused] = [await call(4094), await call(4095)];
    assert.deepEqual([longest.id.length, longest.result.id], [4094, id]);
    assert.deepEqual([refused.id, refused.error.code], [null, -32600]);
  });
});
