// A tool loop on the AI SDK, in which each model call and each tool call is a step.
// It needs `npm install ai @ai-sdk/openai-compatible`.

import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { jsonSchema, streamText, tool } from "ai";

const email = jsonSchema({ type: "object", properties: { to: { type: "string" }, text: { type: "string" } } });
const tools = { send_email: tool({ description: "Sends an email.", inputSchema: email }) };

/** @param {import("a2a-edge/agents").Message} message */
const textOf = ({ parts }) => parts.map((part) => part.text ?? "").join("");

/** @type {import("a2a-edge/agents").JavaScriptAgent["run"]} */
export async function assistant({ message }, { env, step, ask, write, usage, conversation }) {
  const provider = createOpenAICompatible({
    name: "model",
    baseURL: env.MODEL_URL,
    apiKey: env.MODEL_KEY,
    includeUsage: true,
  });
  /** @type {import("ai").ModelMessage[]} */
  const messages = [];
  for (const { question, answer } of await step("conversation", conversation)) {
    messages.push({ role: "user", content: question }, { role: "assistant", content: answer });
  }
  messages.push({ role: "user", content: textOf(message) });

  for (let round = 0; round < 20; round++) {
    const { said, calls } = await step("model", async ({ signal }) => {
      const reply = streamText({ model: provider(env.MODEL), messages, tools, abortSignal: signal, maxRetries: 0 });
      for await (const part of reply.stream) {
        if (part.type === "text-delta") write(part.text);
        if (part.type === "error") throw part.error;
      }
      const { inputTokens, outputTokens } = await reply.usage;
      usage({ input_tokens: inputTokens, output_tokens: outputTokens });
      const calls = (await reply.toolCalls).filter((call) => !call.invalid);
      return {
        said: await reply.responseMessages,
        calls: calls.map(({ toolCallId, input }) => ({ toolCallId, input })),
      };
    });
    messages.push(...said);
    if (messages.at(-1)?.role === "assistant" && calls.length === 0) return;

    for (const { toolCallId, input } of calls) {
      const isApproved = /^yes\b/i.test(textOf(await ask({ text: "May I send this email?", data: input })));
      const value = isApproved
        ? await step("email", ({ idempotencyKey }) => send(env, input, idempotencyKey))
        : "The user said no.";
      messages.push({
        role: "tool",
        content: [{ type: "tool-result", toolCallId, toolName: "send_email", output: { type: "text", value } }],
      });
    }
  }
  return { state: "failed", text: "The model did not finish in 20 rounds." };
}

/** A repeat has the same key, by which the mail service drops it. @param {Record<string, string>} env @param {unknown} email @param {string} key */
async function send(env, email, key) {
  const reply = await fetch(env.MAIL_URL, {
    method: "POST",
    headers: { "idempotency-key": key },
    body: JSON.stringify(email),
  });
  if (!reply.ok) throw new Error(`The mail service answered ${reply.status}.`);
  return "Sent.";
}
