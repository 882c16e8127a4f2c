// Both eras on one endpoint, and the specification's error for each kind of bad request.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { serve } from "../harness/index.mjs";
import { assertAnswer, assertRefused, McpCaller, mcpRequest, STATELESS, TASKS } from "./caller.mjs";

const server = await serve();
const api = await server.client();
const stateless = new McpCaller(api);
const older = new McpCaller(api, { version: "2025-11-25" });
const HELLO = { name: "echo", arguments: { message: "Hello" } };

describe("a client with a handshake", () => {
  test("gets the version that it asks for, or else the newest, and no session", async () => {
    const asked = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", STATELESS, "1999-01-01"];
    const agreed = [];
    for (const protocolVersion of asked) {
      const reply = await older.post("initialize", { protocolVersion }, { "mcp-protocol-version": undefined });
      assert.equal(reply.headers.get("mcp-session-id"), null);
      assert.deepEqual(reply.json.result.capabilities, { tools: {} });
      agreed.push(reply.json.result.protocolVersion);
    }
    assert.deepEqual(agreed, [...asked.slice(0, 4), "2025-11-25", "2025-11-25"]);
  });

  test("has its notifications accepted, and its ping answered", async () => {
    for (const method of ["notifications/initialized", "notifications/cancelled"]) {
      const { status, text } = await api.post("/mcp", { jsonrpc: "2.0", method });
      assert.deepEqual([status, text], [202, ""]);
    }
    assert.deepEqual(await older.result("ping"), {});
  });

  test("gets no 404 for an unknown method, which it would take for a lost session", async () => {
    for (const method of ["resources/list", "prompts/list", "tasks/get"]) {
      assertRefused(await older.post(method), 200, -32601, new RegExp(method));
    }
  });
});

describe("a stateless client", () => {
  test("discovers the versions and the extension", async () => {
    const { supportedVersions, capabilities, cacheScope } = await stateless.result("server/discover");
    assert.deepEqual([supportedVersions[0], capabilities, cacheScope], [STATELESS, { tools: {}, ...TASKS }, "private"]);
  });

  test("is told which header is missing or wrong, and starts nothing", async () => {
    const fresh = new McpCaller(await server.client({ sub: "headers" }));
    for (const name of ["MCP-Protocol-Version", "Mcp-Method", "Mcp-Name"]) {
      const post = (value) => fresh.post("tools/call", HELLO, { [name.toLowerCase()]: value });
      assertRefused(await post(undefined), 400, -32020, new RegExp(`${name} is missing`));
      assertRefused(await post("other"), 400, -32020, new RegExp(`${name} is "other"`));
    }
    assert.deepEqual((await fresh.api.get("/a2a/tasks")).json.tasks, []);
  });

  test("may send the name in base64", async () => {
    assertAnswer(await stateless.result("tools/call", HELLO, { "mcp-name": `=?base64?${btoa("echo")}?=` }), "Hello");
    assertRefused(await stateless.post("tools/call", HELLO, { "mcp-name": "=?base64?!?=" }), 400, -32020, /Mcp-Name/);
  });

  test("is told of a missing _meta, an unknown version, method or cursor, and a missing capability", async () => {
    const noMeta = await older.post("tools/list", {}, { "mcp-protocol-version": STATELESS });
    assertRefused(noMeta, 400, -32602, /^params\._meta\..*protocolVersion: is required/);
    const future = await new McpCaller(api, { version: "2030-01-01" }).post("tools/list");
    const { data } = assertRefused(future, 400, -32022, /2030-01-01/);
    assert.ok(data.requested === "2030-01-01" && data.supported.includes(STATELESS));
    assertRefused(await stateless.post("ping"), 404, -32601, /ping/);
    assertRefused(await stateless.post("tools/list", { cursor: "x" }), 200, -32602, /params\.cursor/);
    const lacking = assertRefused(await stateless.post("tasks/get", { taskId: "x" }), 400, -32021, /tasks/);
    assert.deepEqual(lacking.data, { requiredCapabilities: TASKS });
  });
});

describe("the envelope", () => {
  test("is refused with its cause, and with no id unless it had one", async () => {
    const cases = [
      ["{", -32700, /Not valid JSON/],
      [[mcpRequest("ping").body], -32600, /one JSON-RPC request/],
      [{ jsonrpc: "2.0", method: "tools/call", params: HELLO }, -32600, /^id: is required/],
      [{ jsonrpc: "2.0", id: {}, method: "ping" }, -32600, /^id: must be/],
      [{ jsonrpc: "1.0", id: 7, method: "ping" }, -32600, /^jsonrpc/, 7],
      [{ jsonrpc: "2.0", id: 7, result: {} }, -32600, /^method: is required/, 7],
    ];
    for (const [body, code, words, id] of cases) {
      const reply = await api.post("/mcp", body);
      assertRefused(reply, 400, code, words);
      assert.equal(reply.json.id, id);
    }
    assertRefused(await older.post("tools/call", {}), 200, -32602, /^params\.name: is required/);
    assertRefused(await older.post("tools/call", { name: "echo", arguments: [] }), 200, -32602, /params\.arguments/);
    assertRefused(await api.post("/mcp", " ".repeat(4 * 1024 * 1024 + 1)), 413, -32600, /4 MiB/);
  });

  test("keeps its id exactly", async () => {
    for (const id of ['"a"', "0", "12345678901234567890"]) {
      const { text } = await api.post("/mcp", `{"jsonrpc":"2.0","id":${id},"method":"ping"}`);
      assert.equal(text, `{"jsonrpc":"2.0","id":${id},"result":{}}`);
    }
  });

  test("may come as people send it", async () => {
    const params = { name: "echo", arguments: { Message: "Grüße", context_id: "", task_id: null, extra: 1 } };
    const body = `\ufeff${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params })}`;
    const reply = await api.post("/mcp/", body, { headers: { "content-type": "application/x-www-form-urlencoded" } });
    assertAnswer(reply.json.result, "Grüße");
  });
});

test("GET and DELETE are 405, and a path below /mcp says where to go", async () => {
  for (const reply of [await api.get("/mcp"), await api.delete("/mcp")]) {
    assertRefused(reply, 405, -32600, /POST/);
    assert.equal(reply.headers.get("allow"), "POST");
  }
  assertRefused(await api.get("/mcp/sse"), 404, -32600, /POST \/mcp/);
});

test("over plain http a page from another site is refused, and behind https none is", async (t) => {
  for (const origin of ["http://localhost:6274", "http://127.0.0.1", "vscode-file://vscode-app"]) {
    assert.deepEqual(await older.result("ping", {}, { origin }), {});
  }
  const published = await serve({ vars: { PUBLIC_URL: "https://edge.example" } }, t);
  const remote = new McpCaller(await published.client(), older.options);
  for (const origin of ["https://chat.example", "http://localhost.example:8787"]) {
    assertRefused(await older.post("ping", {}, { origin }), 403, -32600, /Origin "http.*localhost may call/);
    assert.deepEqual(await remote.result("ping", {}, { origin }), {});
  }
});
