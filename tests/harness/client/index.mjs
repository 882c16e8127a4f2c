// One caller of the Worker, in every dialect. REST is the client's own, since it spans all agents.

import assert from "node:assert/strict";
import { until } from "../until.mjs";
import { A2aCaller, JSONRPC } from "./a2a.mjs";
import { agentOsRequest } from "./agentos.mjs";
import { Http } from "./http.mjs";
import { restSend } from "./rest.mjs";

const ENDINGS = ["completed", "failed", "cancelled"];

export class Client extends Http {
  #nextId = 1;

  /** This caller at one agent, on one binding of standard A2A. */
  a2a(agent = "echo", binding = JSONRPC) {
    return new A2aCaller(this, agent, binding);
  }

  /** A JSON-RPC call exactly as it is given, with no version header. The envelope is the reply's `json`. */
  rpc(agent, method, params, options) {
    return this.post(`/a2a/agents/${agent}`, { jsonrpc: "2.0", id: this.#nextId++, method, params }, options);
  }

  /** The unchecked reply to an AgentOS action, such as "tasks:get". */
  agentOs(action, params, { agent, ...options } = {}) {
    const { path, body } = agentOsRequest(action, params, agent);
    return this.post(path, body, options);
  }

  agentOsStream(message, { agent, ...options } = {}) {
    const { path, body } = agentOsRequest("message:stream", { message }, agent);
    return this.stream(path, body, options);
  }

  /** Starts a task through the REST dialect, and gives its id. `fields` join the body. */
  async submit(text, fields) {
    const reply = await this.post("/a2a/tasks", restSend(text, fields));
    assert.equal(reply.status, 202, reply.text);
    return reply.json.id;
  }

  /** Polls until the REST task satisfies `accept`, and gives it. */
  reaches(id, accept, options) {
    return until(async () => {
      const reply = await this.get(`/a2a/tasks/${id}`);
      assert.ok(reply.status === 200 && accept(reply.json), `${reply.status} ${reply.text.slice(0, 2000)}`);
      return reply.json;
    }, options);
  }

  finished(id, options) {
    return this.reaches(id, (task) => ENDINGS.includes(task.status), options);
  }

  waiting(id, options) {
    return this.reaches(id, (task) => task.waiting_for, options);
  }
}
