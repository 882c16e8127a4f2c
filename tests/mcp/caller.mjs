// MCP on the wire, with no SDK between the test and the server.

import assert from "node:assert/strict";
import { until } from "../harness/index.mjs";

export const STATELESS = "2026-07-28";
export const TASKS = { extensions: { "io.modelcontextprotocol/tasks": {} } };
export const TASKS_AND_FORMS = { ...TASKS, elicitation: {} };

/** The body and headers of a request of 2026-07-28, or of an older `version`. */
export function mcpRequest(method, params = {}, { version = STATELESS, capabilities = {} } = {}) {
  const body = { jsonrpc: "2.0", id: 1, method, params };
  const headers = { "mcp-protocol-version": version };
  if (version !== STATELESS) return { body, headers };
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": version,
    "io.modelcontextprotocol/clientInfo": { name: "tests", version: "1" },
    "io.modelcontextprotocol/clientCapabilities": capabilities,
    ...params._meta,
  };
  const name = params.name ?? params.taskId;
  return {
    body: { ...body, params: { ...params, _meta } },
    headers: { ...headers, "mcp-method": method, ...(name && { "mcp-name": name }) },
  };
}

export class McpCaller {
  /** `api` is the harness's client, and `options` are those of `mcpRequest`. */
  constructor(api, options) {
    this.api = api;
    this.options = options;
  }

  /** The unchecked reply. */
  post(method, params, headers) {
    const request = mcpRequest(method, params, this.options);
    return this.api.post("/mcp", request.body, { headers: { ...request.headers, ...headers } });
  }

  async result(method, params, headers) {
    const reply = await this.post(method, params, headers);
    assert.ok(reply.status === 200 && reply.json.result, `${reply.status} ${reply.text}`);
    return reply.json.result;
  }

  tool(name, args, headers) {
    return this.result("tools/call", { name, arguments: args }, headers);
  }

  /** Polls until the MCP task has this status, and gives it. */
  reaches(taskId, status) {
    return until(async () => {
      const task = await this.result("tasks/get", { taskId });
      assert.equal(task.status, status);
      return task;
    });
  }
}

/** Checks the HTTP status, the JSON-RPC code and the words of a refusal, and gives its error. */
export function assertRefused(reply, status, code, words) {
  assert.deepEqual([reply.status, reply.json?.error?.code], [status, code], reply.text);
  assert.match(reply.json.error.message, words);
  return reply.json.error;
}

/** Checks that a result gives its ids, status and next step both ways, and returns what is structured. */
export function assertStatus(result, status) {
  const { structuredContent: fields, content, isError } = result;
  assert.equal(fields?.status, status, JSON.stringify(result).slice(0, 2000));
  const closing = content.at(-1).text;
  const lines = `task_id: ${fields.task_id}\ncontext_id: ${JSON.stringify(fields.context_id)}\nstatus: ${status}\n`;
  assert.ok(closing.startsWith(lines) && closing.endsWith(fields.next_step), closing);
  if (status !== "cancelled") assert.equal(isError, status === "failed");
  return fields;
}

export function assertAnswer(result, text) {
  assert.equal(assertStatus(result, "completed").text, text);
  assert.deepEqual(result.content.slice(0, -1), [{ type: "text", text }]);
}
