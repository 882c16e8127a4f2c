// The caller's side of the agent tests: one agent, through A2A 1.0 JSON-RPC.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { until } from "../harness/index.mjs";

/** Long enough for several rounds of backoff, or a crash recovery, on a busy machine. */
const PATIENCE = { timeout: 60_000 };

/** `content` is a text or a list of parts. */
export function userMessage(content, fields) {
  const parts = typeof content === "string" ? [{ text: content }] : content;
  return { messageId: randomUUID(), role: "ROLE_USER", parts, ...fields };
}

/** The task's state without its prefix, such as "INPUT_REQUIRED". */
export const stateOf = (task) => task.status.state.replace("TASK_STATE_", "");

/** The text of a message or an artifact. */
export const textOf = (holder) => (holder?.parts ?? []).map((part) => part.text ?? "").join("");

/** The text of all the task's artifacts. */
export const outputOf = (task) => (task.artifacts ?? []).map(textOf).join("");

export function assertCompleted(task, output) {
  assert.equal(stateOf(task), "COMPLETED", JSON.stringify(task.status));
  if (output !== undefined) assert.equal(outputOf(task), output);
}

/** Checks that the task failed with one of `codes`, and gives the reason. */
export function assertFailed(task, ...codes) {
  const status = JSON.stringify(task.status);
  assert.equal(stateOf(task), "FAILED", status);
  assert.ok(codes.includes(task.status.message.metadata.code), `not ${codes}: ${status}`);
  const reason = textOf(task.status.message);
  assert.notEqual(reason, "");
  return reason;
}

export class Caller {
  constructor(api, agent) {
    this.api = api;
    this.agent = agent;
  }

  /** The JSON-RPC reply, which may be an error. */
  async rpc(method, params, headers) {
    const options = { headers: { "a2a-version": "1.0", ...headers } };
    return (await this.api.rpc(this.agent, method, params, options)).json;
  }

  async #result(method, params, headers) {
    const reply = await this.rpc(method, params, headers);
    assert.ok(reply.result, JSON.stringify(reply));
    return reply.result;
  }

  /** Sends without waiting, and gives the task's id. */
  async submit(content, fields, headers) {
    const message = userMessage(content, fields);
    const params = { message, configuration: { returnImmediately: true } };
    return (await this.#result("SendMessage", params, headers)).task.id;
  }

  /** Sends, and gives the task once it has ended or needs input. */
  async send(content, fields, headers) {
    const params = { message: userMessage(content, fields) };
    return (await this.#result("SendMessage", params, headers)).task;
  }

  get(id) {
    return this.#result("GetTask", { id });
  }

  cancel(id) {
    return this.#result("CancelTask", { id });
  }

  /** Polls until `holds(task)`, and gives that task. */
  when(id, holds) {
    return until(async () => {
      const task = await this.get(id);
      return holds(task) && task;
    }, PATIENCE);
  }

  /** The task once it has ended or needs input. */
  settled(id) {
    return this.when(id, (task) => !["SUBMITTED", "WORKING"].includes(stateOf(task)));
  }

  /** The task once it shows this output. */
  showing(id, output) {
    return this.when(id, (task) => outputOf(task) === output);
  }

  /** The whole answer as the REST dialect gives it: artifacts, then the closing message. */
  async answer(id) {
    assertCompleted(await this.settled(id));
    return textOf((await this.api.get(`/a2a/tasks/${id}`)).json.result_message);
  }

  /** Sends on a stream. `events` fills as results arrive, and `ended` gives them all. */
  async stream(content) {
    const params = { message: userMessage(content) };
    const body = { jsonrpc: "2.0", id: 1, method: "SendStreamingMessage", params };
    const stream = await this.#read("", body, { "a2a-version": "1.0" });
    const { task } = await until(() => stream.events[0]);
    return { ...stream, id: task.id };
  }

  /** The same through the AgentOS dialect, whose events are 0.3 objects. */
  streamAgentOs(text) {
    const message = { messageId: randomUUID(), role: "user", parts: [{ kind: "text", text }] };
    return this.#read("/v1/message:stream", { id: "1", params: { message } });
  }

  async #read(path, body, headers) {
    const stream = await this.api.stream(`/a2a/agents/${this.agent}${path}`, body, { headers });
    assert.equal(stream.status, 200);
    const events = [];
    const readAll = async () => {
      for await (const event of stream.events) events.push(event.json.result);
      return events;
    };
    return { events, ended: readAll() };
  }
}

/** A caller for each agent id, with one token. */
export async function callersOf(server, agents, claims) {
  const api = await server.client({ org: "acme", sub: "tester", ...claims });
  return Object.fromEntries(Object.keys(agents).map((id) => [id, new Caller(api, id)]));
}
