// What the conformance suite needs around the Worker: agents with its tools' names, and a way in.

import { request as httpRequest } from "node:http";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { listen } from "../harness/index.mjs";
import { PNG, withParts } from "./studio.mjs";

/** The suite wants a task for a job of one second, and the server gives one only after two. */
const slowly = (seconds) => sleep(seconds * 1000 + 2000, undefined, { ref: false });

const IMAGE = { raw: PNG, mediaType: "image/png" };
const FILE = { raw: "JVBERi0=", mediaType: "application/pdf", filename: "a.pdf" };

/** Each is given the suite's arguments, or the answer to its question, and gives an update. */
const TOOLS = {
  greet: ({ name }) => ({ text: `Hello, ${name}!` }),
  async slow_compute({ seconds }) {
    if (seconds > 0) await slowly(seconds);
    return { text: "Computed." };
  },
  async failing_job() {
    await slowly(0.5);
    return { state: "failed", text: "It broke." };
  },
  confirm_delete: ({ confirm }) => (confirm ? { text: "Deleted." } : { state: "input-required", text: "Sure?" }),
  test_simple_text: () => ({ text: "Some text." }),
  test_image_content: () => withParts(IMAGE),
  test_audio_content: () => withParts({ raw: "UklGRg==", mediaType: "audio/wav" }),
  test_embedded_resource: () => withParts(FILE),
  test_multiple_content_types: () => withParts({ text: "Three kinds." }, IMAGE, FILE),
  test_error_handling: () => ({ state: "failed", text: "It broke." }),
};

/** Gives an AGENTS setting. */
export async function startAgents() {
  const { url, close } = await listen(async ({ path, json }, response) => {
    const [{ text, data }] = json.message.parts;
    const update = await TOOLS[path.slice(1)](data ?? JSON.parse(text));
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(update));
  });
  after(close);
  return Object.fromEntries(Object.keys(TOOLS).map((name) => [name, { kind: "http", url: `${url}/${name}` }]));
}

/** Adds the token, and makes a call's arguments its `message`. All else passes as it is, both ways. */
export async function startGateway(api) {
  const { url, close } = await listen(({ method, headers, text, json }, response) => {
    let body = text;
    if (json?.method === "tools/call") {
      const message = JSON.stringify(json.params.arguments ?? {});
      body = JSON.stringify({ ...json, params: { ...json.params, arguments: { message } } });
    }
    const { host: _host, "content-length": _length, "transfer-encoding": _coding, ...kept } = headers;
    const options = { method, headers: { ...kept, authorization: `Bearer ${api.token}` }, agent: false };
    httpRequest(`${api.url}/mcp`, options, (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers)))
      .on("error", () => response.destroy())
      .end(body);
  });
  after(close);
  return `${url}/mcp`;
}
