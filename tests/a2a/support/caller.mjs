// One caller on one binding of standard A2A. It speaks 1.0 JSON to the test, and checks the shape
// of everything that the server sends.

import assert from "node:assert/strict";
import { until } from "../../harness/index.mjs";
import { fromLegacy, legacyParams } from "./legacy.mjs";
import { ERRORS, OPERATIONS } from "./operations.mjs";
import { shaped } from "./shapes.mjs";
import { message, stateOf } from "./tasks.mjs";

export const JSONRPC = "1.0 JSON-RPC";
export const HTTP = "1.0 HTTP+JSON";
export const LEGACY = "0.3 JSON-RPC";
export const BINDINGS = [JSONRPC, HTTP, LEGACY];

const REQUEST_ID = "call";

export class Caller {
  /** `api` is the harness's client. */
  constructor(api, binding = JSONRPC, agent = "echo") {
    this.api = api;
    this.binding = binding;
    this.version = binding.slice(0, 3);
    this.base = `/a2a/agents/${agent}`;
  }

  /** The HTTP reply, unchecked. */
  request(operation, params, headers) {
    const { method, path, body } = this.#encode(operation, params);
    return this.api.request(method, path, body, this.#options(headers));
  }

  async call(operation, params, headers) {
    const reply = await this.request(operation, params, headers);
    assert.equal(reply.status, 200, reply.text.slice(0, 2000));
    return this.#result(operation, reply.json);
  }

  /** Asserts that the call gets the named error in this binding's form, and gives its message. */
  async refuses(reason, operation, params, headers) {
    const { method, path, body } = this.#encode(operation, params);
    // Opened as a stream, so that one which should have been refused fails the test at once.
    const reply = await this.api.stream(path, body, { method, ...this.#options(headers) });
    reply.close();
    const error = reply.json?.error;
    assert.ok(error, `${operation} was not refused: ${reply.status} ${reply.text}`);
    const { code, http, status } = ERRORS[reason];
    const expected = this.binding === HTTP ? [http, http, status] : [200, code, undefined];
    assert.deepEqual([reply.status, error.code, error.status], expected, reply.text);
    if (this.version === "1.0") {
      const info = (error.details ?? error.data).find((one) => one["@type"].endsWith("/google.rpc.ErrorInfo"));
      assert.deepEqual([info.reason, info.domain], [reason, "a2a-protocol.org"]);
    }
    return error.message;
  }

  /** Gives `{events, close}`. Each event is a StreamResponse with its SSE `id`. */
  async stream(operation, params, headers) {
    const { method, path, body } = this.#encode(operation, params);
    const reply = await this.api.stream(path, body, { method, ...this.#options(headers) });
    assert.match(reply.headers.get("content-type"), /^text\/event-stream/, reply.text);
    return { events: this.#events(operation, reply.events), close: reply.close };
  }

  /** Sends, and gives the task once it has ended or needs input. */
  async send(content, fields, configuration) {
    return (await this.call("SendMessage", { message: message(content, fields), configuration })).task;
  }

  /** Sends, and gives the task at once. */
  start(content, fields, configuration) {
    return this.send(content, fields, { returnImmediately: true, ...configuration });
  }

  sendStream(content, fields) {
    return this.stream("SendStreamingMessage", { message: message(content, fields) });
  }

  subscribe(id, lastEventId) {
    return this.stream("SubscribeToTask", { id }, { "last-event-id": lastEventId });
  }

  get(id) {
    return this.call("GetTask", { id });
  }

  cancel(id) {
    return this.call("CancelTask", { id });
  }

  addWebhook(taskId, config) {
    return this.call("CreateTaskPushNotificationConfig", { taskId, ...config });
  }

  async webhooks(taskId) {
    return (await this.call("ListTaskPushNotificationConfigs", { taskId })).configs ?? [];
  }

  reaches(id, state) {
    return until(async () => {
      const task = await this.get(id);
      assert.equal(stateOf(task), state);
      return task;
    });
  }

  #options(headers) {
    return { headers: { "a2a-version": this.binding === LEGACY ? undefined : "1.0", ...headers } };
  }

  #encode(operation, params) {
    const { route, legacy } = OPERATIONS[operation];
    if (this.binding !== HTTP) {
      const call =
        this.binding === LEGACY
          ? { method: legacy, params: legacyParams(operation, params) }
          : { method: operation, params };
      return { method: "POST", path: this.base, body: { jsonrpc: "2.0", id: REQUEST_ID, ...call } };
    }
    const [method, template] = route.split(" ");
    const path = this.base + template.replace(/{(\w+)}/g, (_, name) => encodeURIComponent(params[name]));
    const rest = Object.entries(params ?? {}).filter(
      ([name, value]) => value !== undefined && !template.includes(`{${name}}`),
    );
    if (method === "POST") return { method, path, body: Object.fromEntries(rest) };
    return { method, path: rest.length > 0 ? `${path}?${new URLSearchParams(rest)}` : path };
  }

  #result(operation, json) {
    const { shape } = OPERATIONS[operation];
    if (this.binding === HTTP) return shaped(this.version, shape, json);
    const { result, ...envelope } = json;
    assert.deepEqual(envelope, { jsonrpc: "2.0", id: REQUEST_ID });
    shaped(this.version, shape, result);
    return this.binding === LEGACY ? fromLegacy[shape](result) : result;
  }

  async *#events(operation, events) {
    for await (const { id, json } of events) yield { id, ...this.#result(operation, json) };
  }
}
