// Requests whose replies are counted and not kept, since a crowd of them comes to gigabytes.

import assert from "node:assert/strict";
import { once } from "node:events";
import { request as httpRequest } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

const KEPT_BYTES = 2000;
const SHORT_BODY_BYTES = 8 * 1024;
const WAVE = 500;

/** Gives the request, unsent. `body` is a list of strings and buffers, so that a long one is shared. */
export function open(api, method, path, { headers, body } = {}) {
  const length = body?.reduce((sum, piece) => sum + Buffer.byteLength(piece), 0);
  const own = body && { "content-type": "application/json", "content-length": length };
  const authorization = api.token && { authorization: `Bearer ${api.token}` };
  const options = { method, agent: false, headers: { ...authorization, ...own, ...headers } };
  return httpRequest(new URL(path, api.url), options);
}

/** Gives `{status, length, start, end}`: the last two are the first and last of the body, as text. */
export async function call(api, method, path, options = {}) {
  const request = open(api, method, path, options);
  const response = await new Promise((resolve, reject) => {
    request.on("response", resolve);
    const isLong = request.getHeader("content-length") > SHORT_BODY_BYTES;
    request.on("error", (error) => {
      if (isLong && (error.code === "EPIPE" || error.code === "ECONNRESET")) resolve();
      else reject(new Error(`${method} ${path.slice(0, 80)}: ${error.message}`, { cause: error }));
    });
    for (const piece of options.body ?? []) request.write(piece);
    request.end();
  });
  // With no room even to read a body and drop it, the refusal comes while that is still being sent.
  if (!response) return { status: 503, length: 0, start: "The connection was closed.", end: "" };
  const reply = { status: response.statusCode, length: 0, start: "", end: "" };
  if (reply.status === 503) assert.ok(response.headers["retry-after"], "a 503 has no Retry-After");
  for await (const piece of response) {
    if (reply.length < KEPT_BYTES) reply.start += piece.toString("latin1", 0, KEPT_BYTES);
    reply.end = (reply.end + piece.toString("latin1", Math.max(0, piece.length - KEPT_BYTES))).slice(-KEPT_BYTES);
    reply.length += piece.length;
    options.onProgress?.(reply.length);
  }
  return reply;
}

/** Takes only the reply's headers, and hangs up when the test ends. Gives `{status, hangUp}`. */
export async function leaveUnread(t, api, method, path, options = {}) {
  const request = open(api, method, path, options).on("error", () => {});
  const hangUp = () => request.destroy();
  t.after(hangUp);
  for (const piece of options.body ?? []) request.write(piece);
  const [response] = await once(request.end(), "response");
  return { status: response.on("error", () => {}).statusCode, hangUp };
}

/**
 * For `request(index)` of thousands at once. Each wave connects once the server has accepted the one
 * before, since the kernel resets connections that overflow its queue.
 */
export function inWaves(api, request) {
  let accepted = Promise.resolve();
  return async (index) => {
    if (index > 0 && index % WAVE === 0) accepted = accepted.then(() => call(api, "GET", "/healthz"));
    await accepted;
    return request(index);
  };
}

/** Repeats a request until it is not refused for want of room. */
export async function insist(request) {
  for (;;) {
    const reply = await request();
    if (reply.status !== 503) return reply;
    await sleep(500);
  }
}

/** The pieces of a REST send of this text, which must need no escapes. */
export function sendOf(skill, text) {
  return [`{"skill":"${skill}","messages":[{"role":"user","parts":[{"text":"`, text, `"}]}]}`];
}

export function idOf(reply) {
  return /"id":"([^"]+)"/.exec(reply.start)[1];
}
