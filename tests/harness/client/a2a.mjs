// One caller on one binding of standard A2A. It speaks 1.0 JSON to the test, and checks the shape
// of everything that the server sends.

import assert from "node:assert/strict";
import { until } from "../until.mjs";
import { collect } from "./events.mjs";
import { fromLegacy, legacyParams } from "./legacy.mjs";
import { ERRORS, OPERATIONS, REQUEST_ID } from "./operations.mjs";
import { shaped } from "./shapes.mjs";
import { answerOf, assertCompleted, stateOf, textOf, userMessage } from "./tasks.mjs";

export const JSONRPC = "1.0 JSON-RPC";
export const HTTP = "1.0 HTTP+JSON";
export const LEGACY = "0.3 JSON-RPC";
export const BINDINGS = [JSONRPC, HTTP, LEGACY];

/** Long enough for several rounds of backoff, or a crash recovery, on a busy machine. */
const PATIENCE = { timeout: 60_000 };

/** How a binding spells a 1.0 operation, as `{method, path, body, headers}`. */
export function a2aRequest(binding, agent, operation, params) {
  const { route, legacy } = OPERATIONS[operation];
  const base = `/a2a/agents/${agent}`;
  const envelope = { jsonrpc: "2.0", id: REQUEST_ID };
  if (binding === LEGACY) {
    const body = { ...envelope, method: legacy, params: legacyParams(operation, params) };
    return { method: "POST", path: base, body, headers: {} };
  }
  const headers = { "a2a-version": "1.0" };
  if (binding === JSONRPC) {
    return { method: "POST", path: base, body: { ...envelope, method: operation, params }, headers };
  }
  const [method, template] = route.split(" ");
  const path = base + template.replace(/{(\w+)}/g, (_, name) => encodeURIComponent(params[name]));
  const rest = Object.entries(params ?? {}).filter(
    ([name, value]) => value !== undefined && !template.includes(`{${name}}`),
  );
  if (method === "POST") return { method, path, body: Object.fromEntries(rest), headers };
  if (rest.length === 0) return { method, path, headers };
  return { method, path: `${path}?${new URLSearchParams(rest)}`, headers };
}

/** Checks the shape of an operation's reply or event, and gives its result as 1.0 JSON. */
export function a2aResult(binding, operation, json) {
  const { shape } = OPERATIONS[operation];
  if (binding === HTTP) return shaped("1.0", shape, json);
  const { result, ...envelope } = json;
  assert.deepEqual(envelope, { jsonrpc: "2.0", id: REQUEST_ID });
  if (binding === JSONRPC) return shaped("1.0", shape, result);
  return fromLegacy[shape](shaped("0.3", shape, result));
}

export class A2aCaller {
  /** Made by `Client.a2a`. */
  constructor(api, agent, binding) {
    this.api = api;
    this.agent = agent;
    this.binding = binding;
    this.version = binding.slice(0, 3);
  }

  /** The HTTP reply, unchecked. */
  request(operation, params, headers) {
    const request = a2aRequest(this.binding, this.agent, operation, params);
    return this.api.request(request.method, request.path, request.body, {
      headers: { ...request.headers, ...headers },
    });
  }

  async call(operation, params, headers) {
    const reply = await this.request(operation, params, headers);
    assert.equal(reply.status, 200, reply.text.slice(0, 2000));
    return a2aResult(this.binding, operation, reply.json);
  }

  /** Asserts that the call gets the named error in this binding's form, and gives its message. */
  async refuses(reason, operation, params, headers) {
    // Opened as a stream, so that one which should have been refused fails the test at once.
    const reply = await this.#open(operation, params, headers);
    const { error, text } = await this.#refusal(operation, reply).finally(reply.close);
    assert.ok(error, `${operation} was not refused: ${reply.status} ${text}`);
    const { code, http, status } = ERRORS[reason];
    const expected = this.binding === HTTP ? [http, http, status] : [200, code, undefined];
    assert.deepEqual([reply.status, error.code, error.status], expected, text);
    if (this.version === "1.0") {
      const info = (error.details ?? error.data).find((one) => one["@type"].endsWith("/google.rpc.ErrorInfo"));
      assert.deepEqual([info.reason, info.domain], [reason, "a2a-protocol.org"]);
    }
    return error.message;
  }

  /** Gives `{events, close}`. Each event is a StreamResponse with its SSE `id`. */
  async stream(operation, params, headers) {
    const reply = await this.#open(operation, params, headers);
    assert.match(reply.headers.get("content-type"), /^text\/event-stream/, reply.text);
    return { events: this.#events(operation, reply.events), close: reply.close };
  }

  /** Sends, and gives the task once it has ended or needs input. */
  async send(content, fields, configuration, headers) {
    return (await this.call("SendMessage", { message: userMessage(content, fields), configuration }, headers)).task;
  }

  /** Sends, and gives the task at once. */
  start(content, fields, configuration) {
    return this.send(content, fields, { returnImmediately: true, ...configuration });
  }

  /** Sends, and gives the task's id at once. */
  async submit(content, fields) {
    return (await this.start(content, fields)).id;
  }

  sendStream(content, fields) {
    return this.stream("SendStreamingMessage", { message: userMessage(content, fields) });
  }

  /** Sends on a stream that is read in the background, and gives `{id, events, ended}`. */
  async watch(content) {
    const stream = collect(await this.sendStream(content));
    const { task } = await until(() => stream.events[0]);
    return { ...stream, id: task.id };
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

  /** Polls until `holds(task)`, and gives that task. */
  when(id, holds) {
    return until(async () => {
      const task = await this.get(id);
      assert.ok(holds(task), JSON.stringify(task.status));
      return task;
    }, PATIENCE);
  }

  reaches(id, state) {
    return this.when(id, (task) => stateOf(task) === state);
  }

  /** The task once it has ended or needs input. */
  settled(id) {
    return this.when(id, (task) => !["submitted", "working"].includes(stateOf(task)));
  }

  /** The task once its artifacts hold this text. */
  showing(id, text) {
    return this.when(id, (task) => answerOf(task) === text);
  }

  /** A completed task's whole answer as the REST dialect gives it: artifacts, then the closing message. */
  async answer(id) {
    assertCompleted(await this.settled(id));
    return textOf((await this.api.get(`/a2a/tasks/${id}`)).json.result_message);
  }

  /** A 0.3 client reads whatever a streaming method answers as a stream, so there an error is the only event. */
  async #refusal(operation, reply) {
    if (this.binding !== LEGACY || OPERATIONS[operation].shape !== "event") {
      return { error: reply.json?.error, text: reply.text };
    }
    assert.match(reply.headers.get("content-type"), /^text\/event-stream/, reply.text);
    const { value: event } = await reply.events.next();
    const error = event?.json?.error;
    if (error) assert.ok((await reply.events.next()).done, "nothing follows the error");
    return { error, text: event?.data };
  }

  #open(operation, params, headers) {
    const request = a2aRequest(this.binding, this.agent, operation, params);
    return this.api.stream(request.path, request.body, {
      method: request.method,
      headers: { ...request.headers, ...headers },
    });
  }

  async *#events(operation, events) {
    for await (const { id, json } of events) yield { id, ...a2aResult(this.binding, operation, json) };
  }
}
