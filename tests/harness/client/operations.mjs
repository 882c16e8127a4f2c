// The protocol's operations and errors, as each binding spells them.

/** The id of every envelope that the client writes for a dialect. */
export const REQUEST_ID = "call";

const WEBHOOKS = "/tasks/{taskId}/pushNotificationConfigs";
const operation = (route, legacy, shape) => ({ route, legacy, shape });

/** By 1.0 name: the HTTP+JSON route, the 0.3 method, and the shape of the result. */
export const OPERATIONS = {
  SendMessage: operation("POST /message:send", "message/send", "sent"),
  SendStreamingMessage: operation("POST /message:stream", "message/stream", "event"),
  GetTask: operation("GET /tasks/{id}", "tasks/get", "task"),
  ListTasks: operation("GET /tasks", undefined, "page"),
  CancelTask: operation("POST /tasks/{id}:cancel", "tasks/cancel", "task"),
  SubscribeToTask: operation("GET /tasks/{id}:subscribe", "tasks/resubscribe", "event"),
  CreateTaskPushNotificationConfig: operation(`POST ${WEBHOOKS}`, "tasks/pushNotificationConfig/set", "config"),
  GetTaskPushNotificationConfig: operation(`GET ${WEBHOOKS}/{id}`, "tasks/pushNotificationConfig/get", "config"),
  ListTaskPushNotificationConfigs: operation(`GET ${WEBHOOKS}`, "tasks/pushNotificationConfig/list", "configs"),
  DeleteTaskPushNotificationConfig: operation(
    `DELETE ${WEBHOOKS}/{id}`,
    "tasks/pushNotificationConfig/delete",
    "nothing",
  ),
  GetExtendedAgentCard: operation("GET /extendedAgentCard", "agent/getAuthenticatedExtendedCard", "card"),
};

/** Section 5.4 of the specification. */
export const ERRORS = {
  TASK_NOT_FOUND: { code: -32001, http: 404, status: "NOT_FOUND" },
  TASK_NOT_CANCELABLE: { code: -32002, http: 400, status: "FAILED_PRECONDITION" },
  UNSUPPORTED_OPERATION: { code: -32004, http: 400, status: "FAILED_PRECONDITION" },
  CONTENT_TYPE_NOT_SUPPORTED: { code: -32005, http: 400, status: "INVALID_ARGUMENT" },
  VERSION_NOT_SUPPORTED: { code: -32009, http: 400, status: "FAILED_PRECONDITION" },
  INVALID_PARAMS: { code: -32602, http: 400, status: "INVALID_ARGUMENT" },
};
