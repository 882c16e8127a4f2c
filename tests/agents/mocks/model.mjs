// A scripted chat completions server for the `openai` kind. Its stream has the shape in OpenAI's
// API reference: a chunk with the role, content chunks, a chunk with the finish reason, a chunk
// with usage and no choices if `stream_options.include_usage` asked for it, and `[DONE]`.

import { Call, Jobs, serveCalls } from "./scripted.mjs";

export const USAGE = { prompt_tokens: 11, completion_tokens: 7, total_tokens: 18 };

/** The body of an error reply, or of an error event in a stream. */
export function apiError(message, type = "invalid_request_error", code = null) {
  return { error: { message, type, param: null, code } };
}

class Completion extends Call {
  #opened = false;

  get #wantsUsage() {
    return this.body.stream_options?.include_usage === true;
  }

  chunk(fields) {
    return {
      id: "chatcmpl-1",
      object: "chat.completion.chunk",
      created: Math.floor(this.at / 1000),
      model: `${this.body.model}-snapshot`,
      ...(this.#wantsUsage && { usage: null }),
      ...fields,
    };
  }

  delta(delta, finish_reason = null) {
    return this.chunk({ choices: [{ index: 0, delta, logprobs: null, finish_reason }] });
  }

  /** Streams each token as a chunk of its own. */
  async say(...tokens) {
    const deltas = tokens.map((content) => ({ content }));
    if (!this.#opened) deltas.unshift({ role: "assistant", content: "", refusal: null });
    this.#opened = true;
    await Promise.all(deltas.map((delta) => this.event(this.delta(delta))));
  }

  async finish(reason = "stop") {
    await this.event(this.delta({}, reason));
    if (this.#wantsUsage) await this.event(this.chunk({ choices: [], usage: USAGE }));
    await this.write("data: [DONE]\n\n");
    this.end();
  }

  async answer(...tokens) {
    await this.say(...tokens);
    await this.finish();
  }
}

/** A step that streams a whole answer. */
export const answer =
  (...tokens) =>
  (call) =>
    call.answer(...tokens);

/** A step that streams the start of an answer and leaves the call open. */
export const begin =
  (...tokens) =>
  (call) =>
    call.say(...tokens);

function isValidPart(part) {
  if (part.type === "text") return typeof part.text === "string";
  return part.type === "image_url" && typeof part.image_url?.url === "string";
}

function isValidMessage({ role, content }) {
  if (!["system", "user", "assistant"].includes(role)) return false;
  if (typeof content === "string") return true;
  return Array.isArray(content) && content.length > 0 && content.every(isValidPart);
}

/** Why the request is not a streaming chat completion, if it is not. */
function faultIn({ method, url, headers, body }) {
  if (method !== "POST" || url !== "/v1/chat/completions") return `No route ${method} ${url}.`;
  if (!headers["content-type"]?.startsWith("application/json")) return "The body must be JSON.";
  if (typeof body.model !== "string") return "'model' is required.";
  if (body.stream !== true) return "'stream' must be true.";
  if (!body.messages?.length || !body.messages.every(isValidMessage)) return "Invalid 'messages'.";
  return undefined;
}

export async function startModel({ fallback } = {}) {
  const jobs = new Jobs(fallback);
  const server = await serveCalls(Completion, (call) => {
    const fault = faultIn(call);
    if (fault) return call.reply(400, apiError(fault));
    return jobs.run(JSON.stringify(call.body.messages.at(-1)), call);
  });
  return {
    ...server,
    settings: { kind: "openai", url: `${server.url}/v1`, model: "small" },
    script: (...steps) => jobs.add(steps),
  };
}
