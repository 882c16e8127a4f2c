// A runner's requests. Each is safe to repeat, and is repeated until the server has answered it.

import { setTimeout as sleep } from "node:timers/promises";
import { explain } from "../explain.js";

/**
 * @typedef {object} Call
 * @property {string} url
 * @property {string} token
 * @property {string | Blob} [body] With none it is a `GET`.
 * @property {Record<string, string>} [headers]
 * @property {number} [seconds] For one try.
 */

const USUAL_SECONDS = 60;
const LONGEST_PAUSE_MS = 5000;

/** The server has answered, and would answer a repeat the same. */
export class Refusal extends Error {
  /** @param {number} status @param {string} body */
  constructor(status, body) {
    super(`HTTP ${status}: ${messageIn(body)}`);
    this.status = status;
  }

  /** For a job's request: its task has ended or been cancelled, or another runner has it. */
  get endsJob() {
    return this.status === 401 || this.status === 409;
  }
}

/** @param {string} body */
function messageIn(body) {
  try {
    return String(JSON.parse(body).message ?? body.slice(0, 200));
  } catch {
    return body.slice(0, 200);
  }
}

/** One try. @param {Call} call @param {AbortSignal} signal */
export async function attempt({ url, token, body, headers, seconds = USUAL_SECONDS }, signal) {
  const askedAt = Date.now();
  const aborter = new AbortController();
  const abort = () => aborter.abort();
  const timer = setTimeout(abort, seconds * 1000);
  signal.addEventListener("abort", abort);
  try {
    signal.throwIfAborted();
    const reply = await fetch(url, {
      method: body === undefined ? "GET" : "POST",
      headers: { authorization: `Bearer ${token}`, ...headers },
      body,
      redirect: "manual",
      signal: aborter.signal,
    });
    const { status } = reply;
    const text = await reply.text();
    if (reply.ok) return { status, headers: reply.headers, text, askedAt };
    const isPassing = status === 408 || status === 429 || (status >= 500 && status !== 501);
    throw isPassing ? new Error(`HTTP ${status}: ${messageIn(text)}`) : new Refusal(status, text);
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", abort);
  }
}

/** It rejects only with a `Refusal`, or once `signal` is aborted. @param {Call} call @param {AbortSignal} signal */
export async function insist(call, signal) {
  for (let failures = 0; ; failures++) {
    try {
      return await attempt(call, signal);
    } catch (error) {
      if (error instanceof Refusal || signal.aborted) throw error;
      if (failures === 0) console.error(`a2a-edge: waiting for the server. ${explain(error)}`);
    }
    // Runners that lost the server together must not return together.
    await sleep(Math.min(100 * 2 ** failures, LONGEST_PAUSE_MS) * (0.5 + Math.random() / 2), undefined, { signal });
  }
}
