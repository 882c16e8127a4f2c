// A server whose agents show what they were sent, and OpenAI's Node client for it.

import { after } from "node:test";
import OpenAI from "openai";
import { listen, serve } from "../harness/index.mjs";

export const user = (content) => ({ role: "user", content });
export const assistant = (content) => ({ role: "assistant", content });

/** `agent.reply(request, response)` may take the `scripted` agent's call over. By default it tells its history's texts. */
export async function stage(context = { after }, options) {
  const agent = await listen(async (request, response) => {
    if (agent.reply) return agent.reply(request, response);
    const text = request.json.task.history.map(({ parts }) => parts[0].text).join("|");
    response.end(JSON.stringify({ text, usage: { input_tokens: 7, output_tokens: 3 } }));
  });
  context.after(agent.close);
  const AGENTS = {
    echo: { kind: "echo" },
    scripted: { kind: "http", url: agent.url },
    closed: { kind: "echo", scope: "vip" },
  };
  const server = await serve({ vars: { AGENTS }, ...options }, context);
  const api = await server.client();
  const settings = { baseURL: `${server.url}/v1`, apiKey: api.token };
  const env = { PATH: process.env.PATH, OPENAI_BASE_URL: settings.baseURL, OPENAI_API_KEY: api.token };
  return { server, agent, api, settings, env, client: new OpenAI(settings) };
}

/** Begins a stream of the `http` agent's, and gives the function that sends an update. */
export function streamOn(response) {
  response.writeHead(200, { "content-type": "text/event-stream" });
  return (update) => response.write(`data: ${JSON.stringify(update)}\n\n`);
}

export const textOfEvents = (events) =>
  events.map(({ type, delta }) => (type === "response.output_text.delta" ? delta : "")).join("");
export const textOfChunks = (chunks) => chunks.map(({ choices }) => choices[0]?.delta.content ?? "").join("");
