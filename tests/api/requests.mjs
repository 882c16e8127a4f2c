// Builds the requests of the REST and AgentOS dialects.

import { randomUUID } from "node:crypto";

/** Holds a REST send or poll until the task ends or needs input. */
export const WAIT = { headers: { prefer: "wait=30" } };

/** Keeps an echo task running for longer than any test. */
export const LONG_SLEEP = "/sleep 3600";

export function restParts(text) {
  return [{ type: "text", text }];
}

export function restSend(text, fields) {
  return { messages: [{ role: "user", parts: restParts(text) }], ...fields };
}

export function agentOsMessage(text, fields) {
  return { kind: "message", messageId: randomUUID(), role: "user", parts: [{ kind: "text", text }], ...fields };
}

export function agentOsPath(action, agent = "echo") {
  return `/a2a/agents/${agent}/v1/${action}`;
}

export function agentOs(api, action, params, { agent, headers } = {}) {
  return api.post(agentOsPath(action, agent), { id: "request-1", params }, { headers });
}

/** Every way in these two dialects to read or change an existing task, by name. */
export function taskRequests(api, id, options) {
  const message = agentOsMessage("An answer", { taskId: id });
  return {
    "REST get": () => api.get(`/a2a/tasks/${id}`, options),
    "REST answer": () => api.post(`/a2a/tasks/${id}/messages`, { parts: restParts("An answer") }, options),
    "REST cancel": () => api.post(`/a2a/tasks/${id}/cancel`, undefined, options),
    "REST delete": () => api.delete(`/a2a/tasks/${id}`, options),
    "AgentOS get": () => agentOs(api, "tasks:get", { id }, options),
    "AgentOS answer": () => agentOs(api, "message:send", { message }, options),
    "AgentOS cancel": () => agentOs(api, "tasks:cancel", { id }, options),
  };
}

/** Runs `action(index)` that many times at once. */
export function atOnce(count, action) {
  return Promise.all(Array.from({ length: count }, (_, index) => action(index)));
}
