// The cases of the streams part: which agent passes the scripted answer on, and in which dialect it is read.
// REST and MCP stream no text.

import { HTTP, JSONRPC, LEGACY } from "../../harness/index.mjs";
import { startEdge, startRelay, withEntry } from "../servers.mjs";
import { a2aReader, agentOsReader, chatReader, responsesReader, scriptedReader } from "./readers.mjs";

function agent(kind, format, settings) {
  const start = (model, options) =>
    startEdge({ ...options, agents: { model: { kind, url: `${model.url}/${format}`, ...settings } } });
  return { title: `\`${kind}\` agent, 1.0 JSON-RPC`, format, start, reader: a2aReader(JSONRPC) };
}

function startJavaScriptAgent(model, { build, ...options }) {
  const vars = { MODEL_URL: `${model.url}/openai` };
  return startEdge({ build: withEntry(build, "javascript-agent.mjs"), ...options, agents: {}, vars });
}

const openai = agent("openai", "openai", { model: "scripted" });

/** `format` is the scripted server's. `start(model, options)` gives a server whose agent is named "model". */
export const STREAMS = {
  openai,
  http: agent("http", "native"),
  javascript: { ...openai, title: "JavaScript agent, 1.0 JSON-RPC", start: startJavaScriptAgent },
  a2a: agent("a2a", "a2a"),
  "rpc-0.3": { ...openai, title: "`openai` agent, 0.3 JSON-RPC", reader: a2aReader(LEGACY) },
  "http-json": { ...openai, title: "`openai` agent, 1.0 HTTP+JSON", reader: a2aReader(HTTP) },
  agentos: { ...openai, title: "`openai` agent, AgentOS", reader: agentOsReader },
  chat: { ...openai, title: "`openai` agent, Chat Completions", reader: chatReader },
  responses: { ...openai, title: "`openai` agent, Responses", reader: responsesReader },
};

export function yardstick(format) {
  const start = (model) => startRelay(model.url);
  return { title: "Yardstick: a Worker that passes the stream on", start, reader: scriptedReader(format) };
}
