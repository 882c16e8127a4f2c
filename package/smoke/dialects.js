// The requests of the smoke check, in each dialect.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";

export const TEXT = "This is a smoke check. Answer with one word.";
const TIMEOUT_MS = 120_000;

/** @typedef {{body?: object, status?: number, headers?: Record<string, string>}} Details */

export class Server {
  #url;
  #token;

  /**
   * @param {string} url
   * @param {string} token
   */
  constructor(url, token) {
    this.#url = url;
    this.#token = token;
  }

  /** @param {string} method @param {string} path @param {string} [body] @param {Record<string, string>} [headers] */
  request(method, path, body, headers) {
    return fetch(this.#url + path, {
      method,
      headers: { Authorization: `Bearer ${this.#token}`, "Content-Type": "application/json", ...headers },
      body,
      redirect: "manual",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
  }

  /**
   * Makes a request, and gives the body of a reply that has the expected status.
   * @param {string} method
   * @param {string} path
   * @param {Details} [details]
   */
  async call(method, path, { body, status = 200, headers } = {}) {
    const response = await this.request(method, path, body && JSON.stringify(body), headers);
    const text = await response.text();
    assert(response.status === status, `${method} ${path} gave ${response.status}: ${text.slice(0, 300)}`);
    return text;
  }

  /** @param {string} method @param {string} path @param {Details} [details] @returns {Promise<any>} */
  async json(method, path, details) {
    return JSON.parse(await this.call(method, path, details));
  }

  /** @param {string} path @param {string | undefined} method @param {object} params */
  async rpc(path, method, params) {
    const { result, error } = await this.json("POST", path, { body: { jsonrpc: "2.0", id: 1, method, params } });
    assert(result, `${method} gave ${JSON.stringify(error)}`);
    return result;
  }
}

const message1 = () => ({ messageId: randomUUID(), role: "ROLE_USER", parts: [{ text: TEXT }] });
const message03 = () => ({ messageId: randomUUID(), role: "user", parts: [{ kind: "text", text: TEXT }] });

/**
 * How each dialect makes a task, giving its id, and reads one, giving its state.
 *
 * @param {Server} server
 * @param {string} agent
 * @returns {Record<string, {send: () => Promise<string>, read: (id: string) => Promise<string>}>}
 */
export function dialects(server, agent) {
  const base = `/a2a/agents/${agent}`;
  /** @param {string} name @param {object} values */
  async function callTool(name, values) {
    const result = await server.rpc("/mcp", "tools/call", { name, arguments: values });
    assert(result.structuredContent?.task_id, `The tool ${name} gave ${JSON.stringify(result.content)}`);
    return result.structuredContent;
  }
  return {
    REST: {
      async send() {
        const body = { skill: agent, messages: [{ role: "user", parts: [{ type: "text", text: TEXT }] }] };
        return (await server.json("POST", "/a2a/tasks", { body, status: 202 })).id;
      },
      read: async (id) => (await server.json("GET", `/a2a/tasks/${id}`)).status,
    },
    AgentOS: {
      send: async () => (await server.rpc(`${base}/v1/message:send`, undefined, { message: message03() })).id,
      read: async (id) => (await server.rpc(`${base}/v1/tasks:get`, undefined, { id })).status.state,
    },
    "A2A 1.0 JSON-RPC": {
      send: async () => (await server.rpc(base, "SendMessage", { message: message1() })).task.id,
      read: async (id) => (await server.rpc(base, "GetTask", { id })).status.state,
    },
    "A2A 0.3 JSON-RPC": {
      send: async () => (await server.rpc(base, "message/send", { message: message03() })).id,
      read: async (id) => (await server.rpc(base, "tasks/get", { id })).status.state,
    },
    "A2A 1.0 HTTP+JSON, streamed": {
      async send() {
        const stream = await server.call("POST", `${base}/message:stream`, { body: { message: message1() } });
        const events = [...stream.matchAll(/^data:([^\n]*)/gm)].map(([, data]) => JSON.parse(data));
        const last = events.at(-1);
        const { state } = (last?.statusUpdate ?? last?.task)?.status ?? {};
        assert(state === "TASK_STATE_COMPLETED", `The stream ended in ${state}.`);
        return events[0].task.id;
      },
      read: async (id) => (await server.json("GET", `${base}/tasks/${id}`)).status.state,
    },
    "OpenAI's API": {
      send: async () =>
        (await server.json("POST", "/v1/responses", { body: { model: agent, input: TEXT } })).id.replace("resp_", ""),
      read: async (id) => (await server.json("GET", `/v1/responses/${id}`)).status,
    },
    MCP: {
      send: async () => (await callTool(agent, { message: TEXT })).task_id,
      read: async (id) => (await callTool("get_task", { task_id: id })).status,
    },
  };
}
