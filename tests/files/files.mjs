// What the tests of files share.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { until } from "../harness/index.mjs";

export const MIB = 1024 * 1024;

export const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

/** The reply as `{status, headers, json}`. `api` is a client, or anything with its `url` and `token`. */
export async function post(api, body, { name, headers } = {}) {
  const url = new URL("/a2a/files", api.url);
  if (name !== undefined) url.searchParams.set("name", name);
  headers = { authorization: `Bearer ${api.token}`, ...headers };
  const reply = await fetch(url, { method: "POST", body, headers, duplex: "half" });
  return { status: reply.status, headers: reply.headers, json: await reply.json() };
}

/** Gives the A2A part that names it. */
export async function upload(api, body, { name, type = "application/pdf" } = {}) {
  const { status, json } = await post(api, body, { name, headers: { "content-type": type } });
  assert.equal(status, 201, JSON.stringify(json));
  return { url: json.url, ...(name && { filename: json.name }), mediaType: json.media_type };
}

export async function download({ url }) {
  const reply = await fetch(url);
  assert.equal(reply.status, 200);
  return Buffer.from(await reply.arrayBuffer());
}

export const exists = async ({ url }) => (await fetch(url, { method: "HEAD" })).status === 200;

export const gone = (file) => until(async () => !(await exists(file)));

export const restFile = ({ url, filename, mediaType }) => ({
  type: "file",
  file: { uri: url, name: filename, mimeType: mediaType },
});

/** The REST task, once it is at rest. */
export async function send(api, skill, text, files = [], more = {}) {
  const parts = [{ type: "text", text }, ...files.map(restFile)];
  const body = { skill, messages: [{ role: "user", parts }], ...more };
  const reply = await api.post("/a2a/tasks", body, { headers: { prefer: "wait=60" } });
  assert.equal(reply.status, 200, reply.text);
  return reply.json;
}

/** Those of a REST task's answer, as A2A parts. */
export function filesOf(task) {
  assert.equal(task.status, "completed", JSON.stringify(task.error));
  const files = task.result_message.parts.flatMap(({ data }) => data?.file ?? []);
  return files.map(({ uri, name, mimeType }) => ({ url: uri, filename: name, mediaType: mimeType }));
}

export async function remove(api, { id }) {
  assert.equal((await api.delete(`/a2a/tasks/${id}`)).status, 202);
}
