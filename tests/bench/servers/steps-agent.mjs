// Runs in workerd: a project's entry file, whose agent takes the steps that its message asks for.

import { defineAgents } from "a2a-edge/agents";
import { takeSteps } from "./take-steps.mjs";

export { default } from "a2a-edge";
export * from "a2a-edge";

defineAgents({
  steps: async ({ message }, { step }) => String(await takeSteps(step, JSON.parse(message.parts[0].text))),
});
