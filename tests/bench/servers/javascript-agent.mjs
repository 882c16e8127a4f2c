// Runs in workerd: a project's entry file, whose agent streams what it fetches from a model.

import { defineAgents } from "a2a-edge/agents";

export { default } from "a2a-edge";
export * from "a2a-edge";

defineAgents({
  model: {
    format: "openai",
    run({ message }, { env, signal }) {
      const messages = [{ role: "user", content: message.parts[0].text }];
      return fetch(env.MODEL_URL, { method: "POST", body: JSON.stringify({ messages, stream: true }), signal });
    },
  },
});
