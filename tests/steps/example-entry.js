// The manual's example, with a call to the test before each step is stored.

import { defineAgents } from "a2a-edge/agents";
import { assistant } from "../../docs/examples/ai-sdk-agent.js";

export { default } from "a2a-edge";
export * from "a2a-edge";

defineAgents({
  assistant(turn, context) {
    const hooks = globalThis[Symbol.for("a2a-edge")];
    hooks.beforeStepIsStored = async (name) => {
      // The step's usage goes to the task at the next tick, and no request leaves before that is stored.
      await new Promise((resolve) => setTimeout(resolve, 0));
      await fetch(`${context.env.TEST_URL}/done`, { method: "POST", body: name });
    };
    return assistant(turn, context);
  },
});
