// Mastra's A2A client, behind the same function as the clients in programs/.

import assert from "node:assert/strict";
import { NO_TELEMETRY } from "./programs.mjs";

// Set before Mastra loads.
Object.assign(process.env, NO_TELEMETRY);
const { A2AAgent } = await import("@mastra/core/a2a");

async function generate(agent, question) {
  return (await agent.generate(question)).text;
}

/** Mastra reads a stream twice, by different rules: for the pieces that it passes on, and for the whole text. */
async function stream(agent, question) {
  const { fullStream, text } = await agent.stream(question);
  const deltas = (await Array.fromAsync(fullStream)).filter(({ type }) => type === "text-delta");
  assert.equal(deltas.map(({ payload }) => payload.text).join(""), await text);
  return text;
}

const CLIENTS = {
  mastra: { protocolVersion: "0.3", ask: generate },
  "mastra-streaming": { protocolVersion: "0.3", ask: stream },
  "mastra-1.0": { protocolVersion: "1.0", ask: generate },
  "mastra-1.0-streaming": { protocolVersion: "1.0", ask: stream },
};

export const MASTRA_CLIENTS = Object.keys(CLIENTS);

/** Has the named client ask `questions` of the agent at `url`, and gives the answers. */
export async function mastra(name, { url, token, questions }) {
  const { protocolVersion, ask } = CLIENTS[name];
  const agent = new A2AAgent({ url, protocolVersion, headers: { authorization: `Bearer ${token}` } });
  const answers = [];
  for (const question of questions) answers.push(await ask(agent, question));
  return answers;
}
