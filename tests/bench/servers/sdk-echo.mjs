// An echo agent with `/sleep SECONDS` on the official JavaScript SDK, over any Kysely dialect.

import { AgentCard, TaskState } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler } from "@a2a-js/sdk/server";
import { DatabaseTaskStore } from "@a2a-js/sdk/server/database";
import { Kysely } from "kysely";

const card = AgentCard.fromJSON({
  name: "echo",
  supportedInterfaces: ["JSONRPC", "HTTP+JSON"].map((protocolBinding) => ({ protocolBinding, protocolVersion: "1.0" })),
  capabilities: {},
});

const executor = {
  async execute({ taskId, contextId, userMessage }, bus) {
    const status = (state) => ({ state, timestamp: new Date().toISOString() });
    const enter = (state) => bus.publish(AgentEvent.statusUpdate({ taskId, contextId, status: status(state) }));
    const submitted = status(TaskState.TASK_STATE_SUBMITTED);
    bus.publish(AgentEvent.task({ id: taskId, contextId, status: submitted, history: [userMessage], artifacts: [] }));
    enter(TaskState.TASK_STATE_WORKING);
    const [command, seconds] = userMessage.parts[0].content.value.split(" ");
    if (command === "/sleep") await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    const artifact = { artifactId: "echo", parts: userMessage.parts };
    bus.publish(AgentEvent.artifactUpdate({ taskId, contextId, artifact, lastChunk: true }));
    enter(TaskState.TASK_STATE_COMPLETED);
    bus.finished();
  },
};

export function echoHandler(dialect) {
  return new DefaultRequestHandler(card, new DatabaseTaskStore(new Kysely({ dialect })), executor);
}
