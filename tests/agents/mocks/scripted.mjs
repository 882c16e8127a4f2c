// The core of every mock agent: a loopback server whose replies follow a script for each job, so
// that many cases share one server at the same time.
//
// A job is known by its `prompt`, a unique word that the test puts in its message. Each call that
// carries the word runs the job's next step, and the last step repeats.

import { randomUUID } from "node:crypto";
import { listen, until } from "../../harness/index.mjs";

const PROMPT = /job-[0-9a-f]{32}/g;

/** One request to a mock, and the means to answer it now or later. */
export class Call {
  at = Date.now();
  closed = false;

  constructor({ method, url, headers, text, json }, response) {
    Object.assign(this, { method, url, headers, text, body: json, response });
    response.on("close", () => (this.closed = true));
  }

  /** Answers in full. A string or bytes go out as they are, and anything else as JSON. */
  reply(status, body = "", headers = {}) {
    const raw = typeof body === "string" || Buffer.isBuffer(body);
    this.response.writeHead(status, { "content-type": "application/json", ...headers });
    this.response.end(raw ? body : JSON.stringify(body));
  }

  /** Sends part of an event stream, and resolves once it has left. */
  write(bytes) {
    if (!this.response.headersSent) {
      this.response.writeHead(200, { "content-type": "text/event-stream; charset=utf-8" });
    }
    return new Promise((resolve) => this.response.write(bytes, resolve));
  }

  event(data) {
    return this.write(`data: ${JSON.stringify(data)}\n\n`);
  }

  /** Writes `piece` again and again, until the other side hangs up. */
  async flood(piece) {
    while (!this.closed && !this.response.destroyed) await this.write(piece);
  }

  end() {
    this.response.end();
  }

  /** Breaks the connection, as a crash would. */
  drop() {
    this.response.destroy();
  }

  hungUp() {
    return until(() => this.closed);
  }
}

/** A step that leaves its call open, for good or for the test to answer. */
export const hold = () => {};

/** A step that breaks the connection. */
export const drop = (call) => call.drop();

/** A step that answers in full. */
export const reply = (status, body, headers) => (call) => call.reply(status, body, headers);

/** The jobs of one mock. `fallback` is the step for calls that belong to no job. */
export class Jobs {
  #byPrompt = new Map();
  #fallback;

  constructor(fallback = reply(404)) {
    this.#fallback = fallback;
  }

  add(steps) {
    const calls = [];
    const job = {
      prompt: `job-${randomUUID().replaceAll("-", "")}`,
      steps,
      calls,
      /** Waits for the call with this index, long enough for a crashed run to resume. */
      call: (index) => until(() => calls[index], { timeout: 45_000 }),
    };
    this.#byPrompt.set(job.prompt, job);
    return job;
  }

  /** Runs the next step of the job that `text` names last. */
  run(text, call) {
    const job = this.#byPrompt.get(text.match(PROMPT)?.at(-1));
    if (!job) return this.#fallback(call);
    const step = job.steps[job.calls.length] ?? job.steps.at(-1);
    job.calls.push(call);
    return step(call);
  }
}

/** Starts a server that hands each request to `route` as a `Type`, but for those that ask whether it is there. */
export function serveCalls(Type, route) {
  return listen((request, response) => {
    if (request.method === "OPTIONS") return response.writeHead(204).end();
    return route(new Type(request, response));
  });
}
