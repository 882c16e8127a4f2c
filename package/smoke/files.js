// The smoke check's file: up, into a task, down, and gone with that task.

import assert from "node:assert/strict";
import { TEXT } from "./dialects.js";

/** @import { Server } from "./dialects.js" */

/** Gives its URL, or nothing if the server has no bucket. @param {Server} server @returns {Promise<string | undefined>} */
export async function uploadFile(server) {
  const headers = { "Content-Type": "text/plain" };
  const reply = await server.request("POST", "/a2a/files?name=smoke.txt", TEXT, headers);
  if (reply.status === 501) return undefined;
  const text = await reply.text();
  assert(reply.status === 201, `POST /a2a/files gave ${reply.status}: ${text.slice(0, 300)}`);
  const { url } = JSON.parse(text);
  const fetched = await fetchFile(url);
  assert(fetched.ok && (await fetched.text()) === TEXT, `The file's URL gave ${fetched.status}, and not the file.`);
  return url;
}

/** Names the file in a task, and deletes that. @param {Server} server @param {string} agent @param {string} url */
export async function discardFile(server, agent, url) {
  const parts = [{ type: "file", file: { uri: url, mimeType: "text/plain" } }];
  const body = { skill: agent, messages: [{ role: "user", parts }] };
  const { id } = await server.json("POST", "/a2a/tasks", { body, headers: { Prefer: "wait=60" } });
  await server.call("DELETE", `/a2a/tasks/${id}`, { status: 202 });
}

/** @param {string} url */
export async function assertGone(url) {
  assert((await fetchFile(url)).status === 404, "The file has outlived its task.");
}

/** @param {string} url */
function fetchFile(url) {
  return fetch(url, { redirect: "manual", signal: AbortSignal.timeout(30_000) });
}
