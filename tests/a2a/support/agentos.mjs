// Requests of the AgentOS dialect.

import { randomUUID } from "node:crypto";

export const agentOsPath = (agent, action) => `/a2a/agents/${agent}/v1/${action}`;

/** The body of a send, as Agno's client writes it: the message has no `kind`. */
export function agentOsSend(text, fields, configuration) {
  const message = { messageId: randomUUID(), role: "user", parts: [{ kind: "text", text }], ...fields };
  return { id: "call", params: { message, configuration } };
}
