// The two TypeScript SDKs, behind the calls that `clients.test.mjs` makes of every client.

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as TransportV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const INFO = { name: "tests", version: "1" };
const STATELESS = { versionNegotiation: { mode: "auto" } };

async function connect(client, Transport, { url, token, headers }) {
  const errors = [];
  client.onerror = (error) => errors.push(error);
  await client.connect(
    new Transport(new URL(url), { requestInit: { headers: { authorization: `Bearer ${token}`, ...headers } } }),
  );
  return {
    errors,
    version: async () => client.getNegotiatedProtocolVersion?.() ?? client.transport.protocolVersion,
    tools: async () => (await client.listTools()).tools,
    call: (name, args) => client.callTool({ name, arguments: args }),
    close: () => client.close(),
  };
}

export const sdk1 = (server) => connect(new ClientV1(INFO), TransportV1, server);
export const sdk2 = (server) => connect(new Client(INFO), StreamableHTTPClientTransport, server);
export const sdk2Stateless = (server) => connect(new Client(INFO, STATELESS), StreamableHTTPClientTransport, server);

/** Its user dismisses a form that asks "Send it?", and answers any other with "Filled in". */
export async function sdk2WithTasks(server) {
  const tasks = new TasksClientExtension();
  const client = new Client(INFO, { ...STATELESS, capabilities: { elicitation: { form: {} } }, extensions: [tasks] });

  async function fillIn({ taskId, inputRequests = {} }) {
    for (const [key, { params }] of Object.entries(inputRequests)) {
      const filled = { action: "accept", content: { answer: "Filled in" } };
      await tasks.update(taskId, { [key]: params.message.includes("Send it?") ? { action: "cancel" } : filled });
    }
  }

  return {
    ...(await connect(client, StreamableHTTPClientTransport, server)),
    async call(name, args) {
      const { result, task } = await tasks.callTool({ name, arguments: args });
      return result ?? (await tasks.waitFor(task.taskId, { onUpdate: fillIn })).result;
    },
    async startAndCancel(name, args) {
      const { task } = await tasks.callTool({ name, arguments: args });
      await tasks.cancel(task.taskId);
      return tasks.get(task.taskId);
    },
  };
}
