// Servers and a recording agent that are stopped when their test, or their file, ends.

import { after } from "node:test";
import { listen } from "./listen.mjs";
import { startPuppet } from "./puppet.mjs";
import { startServer } from "./server.mjs";

/** Without a test context, the server is shared by the whole file. */
export async function serve(options, context = { after }) {
  const server = await startServer(options);
  context.after(() => server.stop());
  return server;
}

/**
 * An instrumented server with a puppet, for one test, since the counts are the whole server's.
 * A2A_EDGE_BUILD names another build's folder, such as one with a fault put in on purpose.
 */
export async function serveCounted(context, options) {
  const puppet = await startPuppet();
  context.after(() => puppet.close());
  const defaults = { vars: { AGENTS: puppet.agents }, instrument: true, build: process.env.A2A_EDGE_BUILD };
  const server = await serve({ ...defaults, ...options }, context);
  return { server, puppet, api: await server.client() };
}

/**
 * An `http` agent that shows how often it was run. It answers with the text that it was sent.
 * It asks a question on "ask", and leaves a call with "hold" open until `release()`.
 */
export async function recordingAgent(context = { after }) {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  const { url, requests, close } = await listen(async (request, response) => {
    const [{ text }] = request.json.message.parts;
    if (text === "hold") await released;
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify(text === "ask" ? { state: "input-required", text: "Which one?" } : { text }));
  });
  context.after(close);
  return {
    settings: { kind: "http", url },
    release,
    callsFor: (id) => requests.filter((request) => request.json.task.id === id),
  };
}

/** Every value that the objects have on disk, as one string to search. */
export function storedText(server, className) {
  return server
    .storage()
    .filter((object) => !className || object.className === className)
    .flatMap(({ tables }) => Object.values(tables).flat())
    .flatMap(Object.values)
    .map((value) => (value instanceof Uint8Array ? Buffer.from(value).toString() : value))
    .join("\n");
}
