// Sets of requests, for what must hold on every route.

import { agentOsMessage } from "./agentos.mjs";
import { restParts } from "./rest.mjs";

/** Every way in the REST and AgentOS dialects to read or change an existing task, by name. */
export function taskRequests(api, id, options) {
  const message = agentOsMessage("An answer", { taskId: id });
  return {
    "REST get": () => api.get(`/a2a/tasks/${id}`, options),
    "REST answer": () => api.post(`/a2a/tasks/${id}/messages`, { parts: restParts("An answer") }, options),
    "REST cancel": () => api.post(`/a2a/tasks/${id}/cancel`, undefined, options),
    "REST delete": () => api.delete(`/a2a/tasks/${id}`, options),
    "AgentOS get": () => api.agentOs("tasks:get", { id }, options),
    "AgentOS answer": () => api.agentOs("message:send", { message }, options),
    "AgentOS cancel": () => api.agentOs("tasks:cancel", { id }, options),
  };
}
