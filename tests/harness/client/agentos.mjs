// Requests of the AgentOS dialect.

import { randomUUID } from "node:crypto";
import { REQUEST_ID } from "./operations.mjs";

export function agentOsPath(action, agent = "echo") {
  return `/a2a/agents/${agent}/v1/${action}`;
}

export function agentOsRequest(action, params, agent) {
  return { method: "POST", path: agentOsPath(action, agent), body: { id: REQUEST_ID, params } };
}

/** A message as Agno's client writes it, with no `kind`. */
export function agnoMessage(text, fields) {
  return { messageId: randomUUID(), role: "user", parts: [{ kind: "text", text }], ...fields };
}

export function agentOsMessage(text, fields) {
  return { kind: "message", ...agnoMessage(text, fields) };
}
