// A chat completions server for the frameworks and the `openai` kind alike, which streams only when asked to.

import { Call, Jobs, serveCalls } from "../agents/mocks/scripted.mjs";

class Completion extends Call {
  /** The conversation that the model was shown, without system prompts. */
  get conversation() {
    const turns = this.body.messages.filter(({ role }) => role === "user" || role === "assistant");
    return turns.map(({ role, content }) => `${role}: ${textOf(content)}`);
  }

  async answer(chunks) {
    const head = { id: "chatcmpl-1", created: Math.floor(this.at / 1000), model: this.body.model };
    const usage = { prompt_tokens: 11, completion_tokens: 7, total_tokens: 18 };
    if (!this.body.stream) {
      const message = { role: "assistant", content: chunks.join("") };
      const choices = [{ index: 0, message, finish_reason: "stop" }];
      this.reply(200, { ...head, object: "chat.completion", choices, usage });
      return;
    }
    const send = (fields) => this.event({ ...head, object: "chat.completion.chunk", ...fields });
    for (const content of chunks) {
      await send({ choices: [{ index: 0, delta: { role: "assistant", content }, finish_reason: null }] });
    }
    await send({ choices: [{ index: 0, delta: {}, finish_reason: "stop" }] });
    await send({ choices: [], usage });
    await this.write("data: [DONE]\n\n");
    this.end();
  }
}

function textOf(content) {
  return typeof content === "string" ? content : content.map((part) => part.text).join("");
}

export async function startModel() {
  const jobs = new Jobs();
  const server = await serveCalls(Completion, (call) => jobs.run(JSON.stringify(call.body.messages.at(-1)), call));
  return { ...server, script: (...steps) => jobs.add(steps) };
}
