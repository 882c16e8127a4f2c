import { defineAgents } from "a2a-edge/agents";

// The Worker, and the class of each of its Durable Objects.
export { default } from "a2a-edge";
export * from "a2a-edge";

// These agents are in every environment. The manual is in node_modules/a2a-edge/docs: start at agents.md.
defineAgents({
  hello: {
    description: "Says hello, and repeats what it was told.",
    async run({ message, caller }) {
      const text = message.parts.map((part) => part.text ?? "").join("");
      return { text: `Hello, ${caller.sub}. You said: ${text}` };
    },
  },

  // assistant: {
  //   kind: "openai",
  //   url: "https://api.openai.com/v1",
  //   model: "gpt-6-luna",
  //   token_secret: "OPENAI_API_KEY",
  // },
});
