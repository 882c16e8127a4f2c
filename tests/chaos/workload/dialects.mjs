// How each dialect spells a request and shows a task. A request is `{method?, path, body?, headers?}`.

import { fromLegacy, legacyParams } from "../../a2a/support/legacy.mjs";
import { viewOf } from "../view.mjs";

const V1 = { "a2a-version": "1.0" };
const base = (agent) => `/a2a/agents/${agent}`;
const shown = (task) => ({ id: task.id, ...viewOf(task) });

/** The 1.0 parameters of a send. The key is the same for each try of one turn. */
function sendParams({ id, key, text, mode, webhook }) {
  return {
    message: { messageId: key, taskId: id, role: "ROLE_USER", parts: [{ text }] },
    configuration: { returnImmediately: mode === "immediate", taskPushNotificationConfig: webhook },
  };
}

const legacySend = (send) => legacyParams("SendMessage", sendParams(send));

/** A REST status under its A2A name. */
export const restState = ({ status, waiting_for }) =>
  waiting_for ? "input-required" : status.replace("cancelled", "canceled");

const rest = {
  send({ agent, id, key, text, mode }) {
    const parts = [{ type: "text", text }];
    const headers = { "idempotency-key": key, prefer: mode === "immediate" ? undefined : "wait=10" };
    if (id) return { path: `/a2a/tasks/${id}/messages`, body: { parts }, headers };
    return { path: "/a2a/tasks", body: { skill: agent, messages: [{ role: "user", parts }] }, headers };
  },
  get: (_agent, id) => ({ method: "GET", path: `/a2a/tasks/${id}` }),
  cancel: (_agent, id) => ({ path: `/a2a/tasks/${id}/cancel` }),
  task: (json) => ({ id: json.id, state: restState(json) }),
};

const agentOsCall = (agent, action, params) => ({ path: `${base(agent)}/v1/${action}`, body: { id: 1, params } });
const agentOs = {
  send: (send) => agentOsCall(send.agent, send.mode === "stream" ? "message:stream" : "message:send", legacySend(send)),
  get: (agent, id) => agentOsCall(agent, "tasks:get", { id }),
  cancel: (agent, id) => agentOsCall(agent, "tasks:cancel", { id }),
  task: ({ result }) => shown(fromLegacy.task(result)),
  event: ({ result }) => fromLegacy.event(result),
};

const rpc = (agent, method, params, headers) => ({
  path: base(agent),
  body: { jsonrpc: "2.0", id: 1, method, params },
  headers,
});

const jsonRpc = {
  send: (send) =>
    rpc(send.agent, send.mode === "stream" ? "SendStreamingMessage" : "SendMessage", sendParams(send), V1),
  get: (agent, id) => rpc(agent, "GetTask", { id }, V1),
  cancel: (agent, id) => rpc(agent, "CancelTask", { id }, V1),
  subscribe: (agent, id) => rpc(agent, "SubscribeToTask", { id }, V1),
  addWebhook: (agent, taskId, webhook) => rpc(agent, "CreateTaskPushNotificationConfig", { taskId, ...webhook }, V1),
  task: ({ result }) => shown(result.task ?? result),
  event: ({ result }) => result,
};

const httpJson = {
  send: (send) => ({
    path: `${base(send.agent)}/message:${send.mode === "stream" ? "stream" : "send"}`,
    body: sendParams(send),
    headers: V1,
  }),
  get: (agent, id) => ({ method: "GET", path: `${base(agent)}/tasks/${id}`, headers: V1 }),
  cancel: (agent, id) => ({ path: `${base(agent)}/tasks/${id}:cancel`, headers: V1 }),
  subscribe: (agent, id) => ({ method: "GET", path: `${base(agent)}/tasks/${id}:subscribe`, headers: V1 }),
  task: (json) => shown(json.task ?? json),
  event: (json) => json,
};

const legacy = {
  ...agentOs,
  send: (send) => rpc(send.agent, send.mode === "stream" ? "message/stream" : "message/send", legacySend(send)),
  get: (agent, id) => rpc(agent, "tasks/get", { id }),
  cancel: (agent, id) => rpc(agent, "tasks/cancel", { id }),
  subscribe: (agent, id) => rpc(agent, "tasks/resubscribe", { id }),
};

export const WIRE = {
  REST: rest,
  AgentOS: agentOs,
  "1.0 JSON-RPC": jsonRpc,
  "1.0 HTTP+JSON": httpJson,
  "0.3 JSON-RPC": legacy,
};

/** Whether a reply says that the task has ended, which is a fair answer to a cancel or a subscription. */
export function saysEnded({ status, json }) {
  const reasons = json?.error?.details?.map(({ reason }) => reason) ?? [];
  return (
    status === 409 ||
    [-32002, -32004].includes(json?.error?.code) ||
    reasons.some((reason) => ["TASK_NOT_CANCELABLE", "UNSUPPORTED_OPERATION"].includes(reason))
  );
}
