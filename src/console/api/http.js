// Requests to the server. None can hang: each fails once the server has been silent for too long.

import { lapse, token } from "./credential.js";
import { parse } from "./json.js";

/** A quiet stream has a heartbeat every 5 s, so this is two missed. */
const SILENCE_MS = 12_000;
/** A browser does not report how an upload is going, so a body is given time at this pace. */
const SLOW_UPLOAD_BYTES_PER_MS = 20;
/** A proxy's maintenance page may ask for hours. */
const MAX_RESPITE_MS = 60_000;

/**
 * @typedef {object} Options
 * @property {string} [method]
 * @property {unknown} [body] Sent as JSON.
 * @property {Record<string, string | undefined>} [query] Empty values are left out.
 * @property {Record<string, string>} [headers]
 * @property {string} [bearer] In place of the session's token.
 * @property {AbortSignal} [signal]
 * @property {(headers: Headers) => void} [onHeaders]
 */

/** The server's own no, as opposed to a reply that never came. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export const explain = (error) => (error instanceof Error ? error.message : String(error));

/** A refusal's HTTP status, or 0 for any other error. @param {unknown} error */
export const statusOf = (error) => (error instanceof Refusal ? error.status : 0);

/** Whether the request surely did nothing. After a 5xx, as after no reply, it may have. @param {unknown} error */
export const isRejection = (error) => statusOf(error) >= 400 && statusOf(error) < 500;

let busyUntil = 0;

/** How much longer the server has asked not to be polled. */
export const respiteMs = () => busyUntil - performance.now();

/** @param {Response} response */
function noteRetryAfter(response) {
  const ms = 1000 * Number(response.headers.get("Retry-After"));
  if (ms > 0) busyUntil = Math.max(busyUntil, performance.now() + Math.min(ms, MAX_RESPITE_MS));
}

/** @param {Response} response */
async function refusalOf(response) {
  // A proxy's error page is not JSON.
  const body = await response.json().catch(() => ({}));
  const message = body.message ?? body.error?.message ?? body.error_description;
  return new Refusal(response.status, message ?? `The server answered HTTP ${response.status}.`);
}

/** @param {string} path @param {Options["query"]} query */
function urlOf(path, query = {}) {
  const url = new URL(path, location.origin);
  for (const [name, value] of Object.entries(query)) {
    if (value) url.searchParams.set(name, value);
  }
  return url;
}

/**
 * Gives a reply's text as it arrives.
 * @param {string} path @param {Options} options
 */
export async function* receive(path, options) {
  const { method = "GET", body, query, headers, bearer = token.peek(), signal, onHeaders } = options;
  const text = JSON.stringify(body);
  const hangUp = new AbortController();
  let timer = setTimeout(() => hangUp.abort(), SILENCE_MS + (text?.length ?? 0) / SLOW_UPLOAD_BYTES_PER_MS);
  try {
    const response = await fetch(urlOf(path, query), {
      method,
      body: text,
      headers: { "Content-Type": "application/json", ...(bearer && { Authorization: `Bearer ${bearer}` }), ...headers },
      // Keeps tasks out of the browser's disk cache, which outlives a sign-out.
      cache: "no-store",
      signal: signal ? AbortSignal.any([signal, hangUp.signal]) : hangUp.signal,
    });
    if (!response.ok) {
      // A full queue refuses sends, and has nothing against polls.
      if (method === "GET") noteRetryAfter(response);
      throw await refusalOf(response);
    }
    onHeaders?.(response.headers);
    if (!response.body) return;
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let read = await reader.read(); !read.done; read = await reader.read()) {
      clearTimeout(timer);
      timer = setTimeout(() => hangUp.abort(), SILENCE_MS);
      yield read.value;
    }
  } catch (error) {
    if (statusOf(error) === 401 && bearer && bearer === token.peek()) lapse.value = explain(error);
    if (error instanceof Refusal) throw error;
    const message = hangUp.signal.aborted ? "The server has stopped answering." : "The server cannot be reached.";
    throw new Error(message, { cause: error });
  } finally {
    clearTimeout(timer);
    hangUp.abort();
  }
}

/**
 * Gives a reply's JSON, if it has a body.
 * @param {string} path @param {Options} [options]
 */
export async function request(path, options = {}) {
  let text = "";
  for await (const piece of receive(path, options)) text += piece;
  if (!text) return undefined;
  try {
    return parse(text);
  } catch (error) {
    throw new Error("Something other than the server answered. Is a proxy in the way?", { cause: error });
  }
}
