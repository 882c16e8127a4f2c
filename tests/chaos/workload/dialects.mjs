// The client's requests as values, so that a line can repeat them, and what each reply shows of a task.

import {
  a2aRequest,
  a2aResult,
  agentOsRequest,
  BINDINGS,
  fromLegacy,
  legacyParams,
  restParts,
  restSend,
  restState,
  userMessage,
} from "../../harness/index.mjs";
import { viewOf } from "../view.mjs";

const shown = (task) => ({ id: task.id, ...viewOf(task) });

/** The 1.0 parameters of a send. The key is the same for each try of one turn. */
function sendParams({ id, key, text, context, mode, webhook }) {
  return {
    message: userMessage(text, { messageId: key, taskId: id, contextId: context }),
    configuration: { returnImmediately: mode === "immediate", taskPushNotificationConfig: webhook },
  };
}

const rest = {
  send({ agent, id, key, text, context, mode }) {
    const headers = { "idempotency-key": key, prefer: mode === "immediate" ? undefined : "wait=10" };
    if (id) return { path: `/a2a/tasks/${id}/messages`, body: { parts: restParts(text) }, headers };
    return { path: "/a2a/tasks", body: restSend(text, { skill: agent, context_id: context }), headers };
  },
  get: (_agent, id) => ({ method: "GET", path: `/a2a/tasks/${id}` }),
  cancel: (_agent, id) => ({ path: `/a2a/tasks/${id}/cancel` }),
  task: (json) => ({ id: json.id, state: restState(json) }),
};

const agentOs = {
  send(send) {
    const action = send.mode === "stream" ? "message:stream" : "message:send";
    return agentOsRequest(action, legacyParams("SendMessage", sendParams(send)), send.agent);
  },
  get: (agent, id) => agentOsRequest("tasks:get", { id }, agent),
  cancel: (agent, id) => agentOsRequest("tasks:cancel", { id }, agent),
  task: ({ result }) => shown(fromLegacy.task(result)),
  event: ({ result }) => fromLegacy.event(result),
};

function standard(binding) {
  return {
    send(send) {
      const operation = send.mode === "stream" ? "SendStreamingMessage" : "SendMessage";
      return a2aRequest(binding, send.agent, operation, sendParams(send));
    },
    get: (agent, id) => a2aRequest(binding, agent, "GetTask", { id }),
    cancel: (agent, id) => a2aRequest(binding, agent, "CancelTask", { id }),
    subscribe: (agent, id) => a2aRequest(binding, agent, "SubscribeToTask", { id }),
    addWebhook: (agent, taskId, webhook) =>
      a2aRequest(binding, agent, "CreateTaskPushNotificationConfig", { taskId, ...webhook }),
    task(json) {
      // Only the reply to a 1.0 send wraps its Task.
      if ((json.result ?? json).task) return shown(a2aResult(binding, "SendMessage", json).task);
      return shown(a2aResult(binding, "GetTask", json));
    },
    event: (json) => a2aResult(binding, "SubscribeToTask", json),
  };
}

export const WIRE = {
  REST: rest,
  AgentOS: agentOs,
  ...Object.fromEntries(BINDINGS.map((binding) => [binding, standard(binding)])),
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
