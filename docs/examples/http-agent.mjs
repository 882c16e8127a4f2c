// An `http` agent for a2a-edge, on Node alone. "countdown 10" is a long job that reports through
// callbacks; any other message gets its word count as a direct reply.
//
//   AGENT_TOKEN=<shared secret> PORT=9000 node docs/examples/http-agent.mjs

import { createHash, timingSafeEqual } from "node:crypto";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

/**
 * @typedef {{ url: string, token: string }} Callback
 * @typedef {{ task: { id: string }, message: { parts: { text?: string }[] }, callback: Callback }} Turn
 * @typedef {{ artifactId: string, parts: { text: string }[], append?: boolean }} Artifact
 * @typedef {{ state?: string, text?: string, data?: object, artifacts?: Artifact[] }} Update
 * @typedef {{ status: number, update?: Update }} Reply
 */

const { AGENT_TOKEN, PORT = "9000" } = process.env;
if (!AGENT_TOKEN) throw new Error("Set AGENT_TOKEN to the secret that `token_secret` names.");

/**
 * Replies by Idempotency-Key. A turn can arrive more than once, and must not start a second job.
 * An agent that has to outlive its own restarts keeps these, and its jobs, in a database.
 * @type {Map<string, Reply>}
 */
const replies = new Map();

/** @type {Map<string, AbortController>} Running jobs by task id. */
const jobs = new Map();

/**
 * @param {Turn} turn
 * @returns {Reply}
 */
function startTurn({ task, message, callback }) {
  const text = message.parts.map((part) => part.text ?? "").join(" ");
  const countdown = /^countdown (\d{1,4})$/.exec(text);
  if (!countdown) {
    const words = text.match(/\S+/g)?.length ?? 0;
    return { status: 200, update: { text: `Words: ${words}`, data: { words } } };
  }
  const job = new AbortController();
  jobs.set(task.id, job);
  console.log(`started ${task.id}`);
  countDown(Number(countdown[1]), callback, job.signal)
    .catch((error) => console.log(`stopped ${task.id}: ${job.signal.reason ?? error.message}`))
    .finally(() => jobs.delete(task.id));
  return { status: 202 };
}

/**
 * @param {number} from
 * @param {Callback} callback
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
async function countDown(from, callback, signal) {
  for (let left = from; left > 0; left--) {
    const chunk = { artifactId: "countdown", parts: [{ text: `${left} ` }], append: true };
    await report(callback, `step-${left}`, { text: `${left} to go`, artifacts: [chunk] }, signal);
    await sleep(1000, undefined, { signal });
  }
  await report(callback, "end", { state: "completed", text: "Lift-off." }, signal);
}

/**
 * Posts one update until it is stored. Its key makes a repeat harmless.
 * @param {Callback} callback
 * @param {string} key
 * @param {Update} update
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
async function report({ url, token }, key, update, signal) {
  const headers = {
    authorization: `Bearer ${token}`,
    "content-type": "application/json",
    "idempotency-key": key,
  };
  const request = { method: "POST", headers, body: JSON.stringify(update), signal };
  for (let pause = 500; ; pause = Math.min(pause * 2, 30_000)) {
    const status = await fetch(url, request).then(
      (response) => response.status,
      () => 503,
    );
    if (status < 300) return;
    // 409 says that the task has ended, or that another job has it. No other refusal gets better by repeating either.
    if (status < 500 && status !== 429) throw new Error(`the callback answered ${status}`);
    await sleep(pause, undefined, { signal });
  }
}

/**
 * @param {string} text
 * @returns {Buffer} A value of fixed length, which can be compared in constant time.
 */
function digest(text) {
  return createHash("sha256").update(text).digest();
}

/**
 * @param {import("node:http").IncomingMessage} request
 * @returns {Promise<Reply>}
 */
async function handle(request) {
  const { authorization = "", "idempotency-key": key } = request.headers;
  if (!timingSafeEqual(digest(authorization), digest(`Bearer ${AGENT_TOKEN}`))) {
    return { status: 401 };
  }
  const body = await json(request);
  if (request.url === "/cancel") {
    jobs.get(/** @type {{ taskId: string }} */ (body).taskId)?.abort("cancelled");
    return { status: 200 };
  }
  if (typeof key !== "string") return { status: 400 };
  const reply = replies.get(key) ?? startTurn(/** @type {Turn} */ (body));
  replies.set(key, reply);
  return reply;
}

const server = createServer(async (request, response) => {
  /** @type {Reply} */
  const { status, update } = await handle(request).catch(() => ({ status: 400 }));
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(update));
});

server.listen(Number(PORT), "127.0.0.1", () => {
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.log(`listening on http://127.0.0.1:${port}`);
});
