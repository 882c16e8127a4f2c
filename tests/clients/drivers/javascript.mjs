// Drives npm's @a2a-js/sdk: 1.x with parameters and results in 1.0 JSON, and 0.3.x in 0.3 JSON.

import * as legacy from "a2a-sdk-03/client";
import * as types from "a2a-sdk-1";
import * as modern from "a2a-sdk-1/client";

/** By operation: the client's method, and 1.x's types for its request and result. */
const METHODS = {
  SendMessage: ["sendMessage", types.SendMessageRequest, { toJSON: (task) => ({ task: types.Task.toJSON(task) }) }],
  SendStreamingMessage: ["sendMessageStream", types.SendMessageRequest, types.StreamResponse],
  GetTask: ["getTask", types.GetTaskRequest, types.Task],
  ListTasks: ["listTasks", types.ListTasksRequest, types.ListTasksResponse],
  CancelTask: ["cancelTask", types.CancelTaskRequest, types.Task],
  SubscribeToTask: ["resubscribeTask", types.SubscribeToTaskRequest, types.StreamResponse],
  CreateTaskPushNotificationConfig: [
    "createTaskPushNotificationConfig",
    types.TaskPushNotificationConfig,
    types.TaskPushNotificationConfig,
  ],
  GetTaskPushNotificationConfig: [
    "getTaskPushNotificationConfig",
    types.GetTaskPushNotificationConfigRequest,
    types.TaskPushNotificationConfig,
  ],
  ListTaskPushNotificationConfigs: [
    "listTaskPushNotificationConfig",
    types.ListTaskPushNotificationConfigsRequest,
    types.ListTaskPushNotificationConfigsResponse,
  ],
  DeleteTaskPushNotificationConfig: [
    "deleteTaskPushNotificationConfig",
    types.DeleteTaskPushNotificationConfigRequest,
    { toJSON: () => ({}) },
  ],
  GetExtendedAgentCard: ["getAgentCard", { fromJSON: () => undefined }, types.AgentCard],
};

const withToken = (token) => (url, init) => {
  const headers = new Headers(init?.headers);
  headers.set("authorization", `Bearer ${token}`);
  return fetch(url, { ...init, headers });
};

/** Yields each event of a stream, or a call's one result. Errors are named as bridge.py names them. */
async function* results(outcome) {
  try {
    if (outcome instanceof Promise) yield await outcome;
    else yield* outcome;
  } catch (cause) {
    throw new Error(`${cause.name}: ${cause.message}`, { cause });
  }
}

export async function connect1({ url, token, binding, version }) {
  const options = { fetchImpl: withToken(token), legacyCompat: { enabled: version === "0.3" } };
  const Transport = binding === "JSONRPC" ? modern.JsonRpcTransportFactory : modern.RestTransportFactory;
  const factory = new modern.ClientFactory({ transports: [new Transport(options)] });
  const card = await new modern.DefaultAgentCardResolver().resolve(url);
  // The client always prefers 1.0, so it is shown only the version under test.
  card.supportedInterfaces = card.supportedInterfaces.filter((one) => one.protocolVersion === version);
  const client = await factory.createFromAgentCard(card);
  return {
    async *perform(operation, params) {
      const [method, request, result] = METHODS[operation];
      for await (const value of results(client[method](request.fromJSON(params)))) yield result.toJSON(value);
    },
  };
}

export async function connect03({ url, token }) {
  const transports = [new legacy.JsonRpcTransportFactory({ fetchImpl: withToken(token) })];
  const client = await new legacy.ClientFactory({ transports }).createFromUrl(url);
  return { perform: (operation, params) => results(client[METHODS[operation][0].replace("create", "set")](params)) };
}
