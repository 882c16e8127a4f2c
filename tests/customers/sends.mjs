// A send that does not wait, in each dialect. Each gives its reply, with the task's `id` if it was accepted.

import { agentOsMessage, BINDINGS, restSend, userMessage } from "../harness/index.mjs";
import { mcpRequest, TASKS } from "../mcp/caller.mjs";

const withId = async (asked, idIn) => ({
  ...(await asked),
  id: (await asked).status < 300 ? idIn((await asked).json) : undefined,
});
const keyed = (key) => ({ "idempotency-key": key });

export const SENDS = {
  REST: (api, text, key) =>
    withId(api.post("/a2a/tasks", restSend(text, { skill: "echo" }), { headers: keyed(key) }), ({ id }) => id),
  AgentOS(api, text, key) {
    const params = { message: agentOsMessage(text), configuration: { blocking: false } };
    return withId(api.agentOs("message:send", params, { headers: keyed(key) }), ({ result }) => result.id);
  },
  OpenAI(api, input, key) {
    return withId(
      api.post("/v1/responses", { model: "echo", input, background: true }, { headers: keyed(key) }),
      ({ id }) => id.replace("resp_", ""),
    );
  },
  MCP(api, text, key) {
    const { body, headers } = mcpRequest(
      "tools/call",
      { name: "echo", arguments: { message: text } },
      { capabilities: TASKS },
    );
    const options = { headers: { ...headers, ...keyed(key), prefer: "wait=0" } };
    return withId(api.post("/mcp", body, options), ({ result }) => result.taskId ?? result.structuredContent.task_id);
  },
  ...Object.fromEntries(
    BINDINGS.map((binding) => [
      binding,
      (api, text, key) => {
        const params = { message: userMessage(text), configuration: { returnImmediately: true } };
        const idIn = (json) => (json.result ?? json).task?.id ?? json.result.id;
        return withId(api.a2a("echo", binding).request("SendMessage", params, keyed(key)), idIn);
      },
    ]),
  ),
};

/** In one dialect after another. */
export function sendNumber(number, api, text = "Hello") {
  const dialects = Object.values(SENDS);
  return dialects[number % dialects.length](api, text, `send ${number}`);
}
