// Bad input gets its dialect's own error, naming the cause. Nothing panics and nothing is stored.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { describe, test } from "node:test";
import { brotliCompressSync, gzipSync } from "node:zlib";
import {
  agentOsError,
  agentOsMessage,
  agentOsPath,
  BINDINGS,
  HTTP,
  JSONRPC,
  restError,
  restSend,
  serve,
  taskRequests,
  userMessage,
} from "../harness/index.mjs";

const BODY_LIMIT = 4 * 1024 * 1024;
const server = await serve({ instrument: true });
const api = await server.client();
const id = randomUUID();

const nested = (depth) => `${'{"a":'.repeat(depth)}1${"}".repeat(depth)}`;
const withRaw = (body, raw) => JSON.stringify(body).replace('"RAW"', raw);
const restPart = (part) => ({ messages: [{ role: "user", parts: [part] }] });
const envelope = (fields) => ({ id: 1, params: { message: agentOsMessage("Hello", fields) } });

const NOT_AN_OBJECT = {
  "an empty body": "",
  "JSON that is cut short": '{"messages": [',
  "JSON with more after it": "{} {}",
  "single quotes": "{'messages': []}",
  "a form": "text=hello",
  "bytes that are not UTF-8": Buffer.from('{"a": "caf\xe9"}', "latin1"),
  "an array": "[]",
  null: "null",
  "100,000 open brackets": "[".repeat(100_000),
};

describe("a REST send is 400 for", { concurrency: true }, () => {
  for (const [name, body, cause] of [
    ...Object.entries(NOT_AN_OBJECT).map(([name, body]) => [name, body, /\w/]),
    ["no messages", {}, /messages/],
    ["an empty list of messages", { messages: [] }, /messages/],
    ["messages as a string", { messages: "Hello" }, /messages/],
    ["no user message", { messages: [{ role: "agent", parts: [{ type: "text", text: "Hi" }] }] }, /user/],
    ["an unknown role", { messages: [{ role: "robot", parts: [{ type: "text", text: "Hi" }] }] }, /role/],
    ["content in place of parts", { messages: [{ role: "user", content: "Hello" }] }, /parts/],
    ["an empty list of parts", { messages: [{ role: "user", parts: [] }] }, /parts/],
    ["an empty part", restPart({}), /parts/],
    ["an unknown type of part", restPart({ type: "video" }), /type|video/],
    ["a text part with no text", restPart({ type: "text" }), /text/],
    ["text as a number", restPart({ type: "text", text: 7 }), /text/],
    ["half of a surrogate pair", withRaw(restSend("RAW"), '"\\ud83d"'), /text/],
    ["a data part with no data", restPart({ type: "data" }), /data/],
    ["metadata as a list", restSend("Hello", { metadata: [1] }), /metadata/],
    ["skill as a number", restSend("Hello", { skill: 7 }), /skill/],
    ["metadata at 101 levels", withRaw(restSend("Hello", { metadata: "RAW" }), nested(100)), /100/],
    ["data at 101 levels", withRaw(restPart({ type: "data", data: "RAW" }), nested(96)), /100/],
    ["an unknown field at 5,000 levels", withRaw(restSend("Hello", { extra: "RAW" }), nested(5000)), /100/],
  ]) {
    test(name, async () => {
      const { error, message } = restError(await api.post("/a2a/tasks", body), 400);
      assert.equal(error, "INVALID_REQUEST");
      assert.match(message, cause);
    });
  }
});

describe("every dialect names the cause for a body", { concurrency: true }, () => {
  const json = JSON.stringify(restSend("Hello"));
  const latin1 = (text) => Buffer.from(JSON.stringify(restSend(text)), "latin1");
  const labelled = (charset) => ({ "content-type": `application/json; charset=${charset}` });
  for (const [name, body, headers, status, cause] of [
    ["in gzip", gzipSync(json), { "content-encoding": "gzip" }, 415, /Content-Encoding is gzip/],
    ["in Brotli", brotliCompressSync(json), { "content-encoding": "br" }, 415, /Content-Encoding is br/],
    ["in an unknown charset", latin1("café"), labelled("cp437"), 415, /charset cp437/],
    ["that is not in its charset", latin1("caf\xff"), labelled("shift_jis"), 400, /not valid shift_jis/],
    ["that is not the UTF-8 it claims to be", latin1("café"), labelled("UTF8"), 400, /not valid UTF8/],
    ["that names no charset, and is not UTF-8", latin1("café"), {}, 400, /not valid utf-8.*Content-Type/],
    [
      "that is half a character of UTF-16",
      Buffer.from('"\ud83d"', "utf16le"),
      labelled("utf-16"),
      400,
      /not valid utf-16/,
    ],
    ["that only claims to be gzip", json, { "content-encoding": "gzip" }, 415, /Content-Encoding is gzip/],
    ["that is too large as UTF-8", latin1("é".repeat(BODY_LIMIT / 2)), labelled("latin1"), 413, /4 MiB/],
  ]) {
    test(name, async () => {
      assert.match(restError(await api.post("/a2a/tasks", body, { headers }), status).message, cause);
      for (const path of [agentOsPath("message:send"), "/a2a/agents/echo/", "/a2a/agents/echo/message:send"]) {
        assert.match((await api.post(path, body, { headers })).text, cause);
      }
    });
  }
});

describe("a REST answer is 400 for", { concurrency: true }, () => {
  for (const body of [{}, { parts: [] }, { parts: "Blue" }]) {
    test(JSON.stringify(body), async () => {
      assert.match(restError(await api.post(`/a2a/tasks/${randomUUID()}/messages`, body), 400).message, /parts/);
    });
  }
});

describe("an AgentOS request is 422 for", { concurrency: true }, () => {
  const SEND = "message:send";
  const inMessage = (...path) => ["body", "params", "message", ...path];
  for (const [name, action, body, location] of [
    ...Object.entries(NOT_AN_OBJECT).map(([name, body]) => [name, "tasks:get", body, ["body"]]),
    ["no params", "tasks:get", { id: 1 }, ["body", "params"]],
    ["no task id", "tasks:cancel", { params: {} }, ["body", "params", "id"]],
    ["a task id as a number", "tasks:get", { params: { id: 7 } }, ["body", "params", "id"]],
    ["a context as a number", "tasks:get", { params: { id: "a", contextId: 7 } }, ["body", "params", "contextId"]],
    ["no message", SEND, { id: 1, params: {} }, inMessage()],
    ["an unknown role", SEND, envelope({ role: "robot" }), inMessage("role")],
    ["an empty list of parts", SEND, envelope({ parts: [] }), inMessage("parts")],
    ["an empty part", SEND, envelope({ parts: [{}] }), inMessage("parts", 0)],
    ["text as a number", SEND, envelope({ parts: [{ kind: "text", text: 7 }] }), inMessage("parts", 0)],
    ["a file with no content", SEND, envelope({ parts: [{ kind: "file", file: {} }] }), inMessage("parts", 0)],
    ["bytes that are not base64", SEND, envelope({ parts: [{ file: { bytes: "%%" } }] }), inMessage("parts", 0)],
    ["metadata at 101 levels", SEND, withRaw(envelope({ metadata: "RAW" }), nested(98)), ["body"]],
  ]) {
    test(name, async () => {
      const [{ loc }] = agentOsError(await api.post(agentOsPath(action), body), 422);
      assert.deepEqual(loc.slice(0, location.length), location);
    });
  }
});

describe("standard A2A", { concurrency: true }, () => {
  for (const binding of BINDINGS) {
    const echo = api.a2a("echo", binding);

    test(`${binding}: an invalid message is refused by the name of its field`, async () => {
      const invalid = [
        [userMessage([]), /parts/],
        [userMessage("hello", { messageId: undefined }), /messageId/],
        [userMessage("hello", { contextId: 7 }), /contextId/],
        [userMessage([{ raw: "not base64!" }]), /raw|bytes/],
      ];
      for (const [bad, field] of invalid) {
        assert.match(await echo.refuses("INVALID_PARAMS", "SendMessage", { message: bad }), field);
        assert.match(await echo.refuses("INVALID_PARAMS", "SendStreamingMessage", { message: bad }), field);
      }
    });
  }

  for (const binding of [JSONRPC, HTTP]) {
    const echo = api.a2a("echo", binding);

    test(`${binding}: a part has exactly one content, and a message has a known role`, async () => {
      const invalid = [
        userMessage([{}]),
        userMessage([{ text: "one", raw: "AAAA" }]),
        ...[undefined, 0, "ROLE_UNSPECIFIED", "ROLE_OTHER"].map((role) => userMessage("hello", { role })),
      ];
      for (const bad of invalid) await echo.refuses("INVALID_PARAMS", "SendMessage", { message: bad });
      await echo.refuses("INVALID_PARAMS", "SendMessage", {});
      await echo.refuses("INVALID_PARAMS", "GetTask", { id, historyLength: "many" });
    });

    test(`${binding}: nesting past the limit is refused`, async () => {
      const data = JSON.parse("[".repeat(101) + "]".repeat(101));
      await echo.refuses("INVALID_PARAMS", "SendMessage", { message: userMessage([{ data }]) });
    });
  }

  test("malformed JSON on HTTP+JSON is a google.rpc.Status", async () => {
    const { status, json } = await api.post("/a2a/agents/echo/message:send", '{"message":');
    assert.deepEqual([status, json.error.code, json.error.status], [400, 400, "INVALID_ARGUMENT"]);
  });
});

describe("the JSON-RPC envelope", { concurrency: true }, () => {
  const rpc = (method, params) => ({ jsonrpc: "2.0", id: 1, method, params });
  const faults = [
    ["malformed JSON", '{"jsonrpc":', -32700, null],
    ["an empty batch", [], -32600, null],
    ["a bare value", "7", -32600, null],
    ["another JSON-RPC version", { ...rpc("GetTask", { id }), jsonrpc: "1.0" }, -32600, 1],
    ["no method", rpc(undefined, { id }), -32600, 1],
    ["an object as its id", { ...rpc("GetTask", { id }), id: {} }, -32600, null],
    ["an unknown method", rpc("FrobnicateTask", { id }), -32601, 1],
    ["no params", rpc("GetTask"), -32602, 1],
    ["params of the wrong type", rpc("tasks/get", "words"), -32602, 1],
  ];
  for (const [name, body, code, requestId] of faults) {
    test(`${name} is ${code}`, async () => {
      const { status, json } = await api.post("/a2a/agents/echo", body);
      const { error, ...rest } = json;
      assert.deepEqual([status, error?.code, rest], [200, code, { jsonrpc: "2.0", id: requestId }]);
      assert.ok(error.message);
    });
  }
});

describe("a body over 4 MiB is 413", () => {
  const body = JSON.stringify(restSend("Hello")).padEnd(BODY_LIMIT + 1);
  for (const [name, headers] of Object.entries({
    "by its length": { "content-length": body.length },
    "when it comes in chunks": { "transfer-encoding": "chunked" },
  })) {
    test(name, async () => {
      assert.match(restError(await api.post("/a2a/tasks", body, { headers }), 413).message, /4 MiB|4194304/);
      agentOsError(await api.post(agentOsPath("message:send"), body, { headers }), 413);
    });
  }
});

describe("a route", () => {
  test("that does not exist is 404", async () => {
    for (const path of ["/nothing", "/a2a", `/a2a/tasks/${randomUUID()}/nothing`, "/a2a/tasks/%ff%00"]) {
      restError(await api.get(path), 404);
    }
    agentOsError(await api.post(agentOsPath("tasks:nothing"), {}), 404);
  });

  test("with the wrong method is 405, and says which are allowed", async () => {
    for (const [method, path, allowed, assertError] of [
      ["PUT", "/a2a/tasks", /POST/, restError],
      ["PROPFIND", `/a2a/tasks/${randomUUID()}`, /GET/, restError],
      ["GET", `/a2a/tasks/${randomUUID()}/cancel`, /POST/, restError],
      ["GET", "/v1/auth/token", /POST/, restError],
      ["GET", agentOsPath("tasks:get"), /POST/, agentOsError],
    ]) {
      const reply = await api.request(method, path);
      assertError(reply, 405);
      assert.match(reply.headers.get("allow"), allowed);
    }
  });
});

describe("in the end", () => {
  test("none of that, nor an id that is no UUID, has reached an object", async () => {
    for (const id of ["example", "1", randomUUID().slice(1), `${randomUUID()}0`, "é".repeat(18)]) {
      for (const [name, request] of Object.entries(taskRequests(api, id))) {
        assert.equal((await request()).status, 404, `${name} of ${id}`);
      }
    }
    assert.equal((await server.stats()).taskCalls, 0);
  });

  test("an invented id, a refused send and an empty list store nothing", async () => {
    for (const [name, request] of Object.entries(taskRequests(api, randomUUID()))) {
      assert.equal((await request()).status, 404, name);
    }
    restError(await (await server.client({ scope: "discovery" })).post("/a2a/tasks", restSend("Hello")), 403);
    assert.deepEqual((await api.get("/a2a/tasks")).json.tasks, []);
    assert.equal((await server.stats()).rowsWritten, 0);
    assert.deepEqual(server.storage(), []);
  });

  test("nothing has panicked", () => {
    assert.doesNotMatch(server.logs(), /panic|RuntimeError|Reinitializing|server_error/);
  });
});
