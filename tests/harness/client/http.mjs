// One caller's HTTP requests. Bodies and statuses are left as they are, for the test to judge.

import assert from "node:assert/strict";
import { request as httpRequest } from "node:http";
import { text as readText } from "node:stream/consumers";
import { jsonOrUndefined } from "../json.mjs";
import { readEvents } from "./sse.mjs";

/**
 * Replies are `{status, headers, text, json}`, where `headers` is a `Headers`.
 * Options are `{headers, signal}`; a header set to undefined is left out.
 */
export class Http {
  /** With no `token`, requests carry no Authorization header. */
  constructor(url, token) {
    this.url = url;
    this.token = token;
  }

  get(path, options) {
    return this.request("GET", path, undefined, options);
  }

  post(path, body, options) {
    return this.request("POST", path, body, options);
  }

  patch(path, body, options) {
    return this.request("PATCH", path, body, options);
  }

  delete(path, options) {
    return this.request("DELETE", path, undefined, options);
  }

  /** A string or bytes body is sent as it is, and any other as JSON. */
  async request(method, path, body, options) {
    const response = await this.#open(method, path, body, options);
    return { ...head(response), ...(await content(response)) };
  }

  /**
   * Opens a stream: by POST with a body, else by GET, unless `options.method` says otherwise.
   * Nothing is read until `events` is, and leaving a loop over it keeps the stream open.
   * A reply that is not a stream has `text` and `json`, and no events.
   */
  async stream(path, body, options = {}) {
    const method = options.method ?? (body === undefined ? "GET" : "POST");
    const headers = { accept: "text/event-stream", ...options.headers };
    const response = await this.#open(method, path, body, { ...options, headers });
    const streaming = response.headers["content-type"]?.startsWith("text/event-stream");
    const source = readEvents(streaming ? response.setEncoding("utf8") : []);
    let closed = false;
    const events = {
      next: () => source.next().catch((error) => (closed ? { done: true } : Promise.reject(error))),
      [Symbol.asyncIterator]: () => events,
    };
    const close = () => {
      closed = true;
      response.destroy();
    };
    return { ...head(response), ...(streaming ? {} : await content(response)), events, close };
  }

  /**
   * Sends a request that will not be answered, and gives the function that hangs up on it.
   * That resets the connection, since workerd takes a plain close for a caller who is still listening.
   */
  abandon(method, path, body, options) {
    const request = this.#send(method, path, body, options);
    let outcome;
    request.on("response", (response) => (outcome = `status ${response.statusCode}`));
    request.on("error", (error) => (outcome = error.message));
    return () => {
      assert.equal(outcome, undefined, `The request had already ended, with ${outcome}`);
      request.socket.resetAndDestroy();
    };
  }

  #open(method, path, body, options) {
    return new Promise((resolve, reject) => {
      this.#send(method, path, body, options).on("response", resolve).on("error", reject);
    });
  }

  #send(method, path, body, { headers = {}, signal } = {}) {
    const verbatim = body === undefined || typeof body === "string" || body instanceof Uint8Array;
    const payload = verbatim ? body : JSON.stringify(body);
    // A connection for each request: a pooled one could belong to a server that has been killed.
    const request = httpRequest(new URL(path, this.url), { method, signal, agent: false });
    if (this.token) request.setHeader("authorization", `Bearer ${this.token}`);
    if (payload !== undefined) request.setHeader("content-type", "application/json");
    for (const [name, value] of Object.entries(headers)) {
      if (value === undefined) request.removeHeader(name);
      else request.setHeader(name, value);
    }
    return request.end(payload);
  }
}

function head(response) {
  return { status: response.statusCode, headers: new Headers(response.headers) };
}

async function content(response) {
  const text = await readText(response);
  return { text, json: jsonOrUndefined(text) };
}
