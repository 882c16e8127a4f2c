// A project's entry file, whose agent returns a string.

import { defineAgents } from "../../package/agents.js";

export { default } from "../../build/index.js";
export * from "../../build/index.js";

defineAgents({ javascript: () => "The ferry leaves." });
