// One job's line to the server. It repeats a request until there is a reply, as a careful client does.

import { setTimeout as sleep } from "node:timers/promises";
import { agentOf, seeded } from "../plan.mjs";

const INTERNAL_ERROR = -32603;

/** Ends a job whose request got an error that it had not earned. */
export class Refused extends Error {}

export class Line {
  /** The task's id, from the first acknowledged send. */
  id;
  #clients;
  #history;
  #signal;

  /** `clients` has the job's owner on each edge. `signal` ends every request and pause. */
  constructor(job, { seed, clients, history, signal }) {
    this.job = job;
    this.agent = agentOf(job);
    this.random = seeded(`${seed} ${job.number}`);
    this.#clients = clients[job.owner];
    this.#history = history;
    this.#signal = signal;
  }

  record(type, fields) {
    this.#history.add(type, { job: this.job.number, ...fields });
  }

  accepted(turn, id, reply) {
    this.id ??= id;
    this.record("accepted", { turn, id, replayed: reply.headers.has("idempotent-replayed") });
  }

  pause(span) {
    return sleep(span, undefined, { signal: this.#signal });
  }

  /** Gives the reply with `sent`, when its try began. An error that `expects` takes is marked `declined`. */
  async ask(action, { method = "POST", path, body, headers }, { edge, expects, streams } = {}) {
    for (;;) {
      const client = this.#clients[edge] ?? this.random.pick(this.#clients);
      const options = { method, headers, signal: this.#signal };
      const sent = this.#history.now();
      const asking = streams
        ? client.stream(path, body, options).then(peeked)
        : client.request(method, path, body, options);
      const reply = await asking.catch((error) => this.#broken(error));
      if (reply && reply.status < 500 && reply.json?.error?.code !== INTERNAL_ERROR) {
        // A failed REST task has an `error` too, but no `jsonrpc`.
        const declined = reply.status >= 400 || Boolean(reply.json?.jsonrpc && reply.json.error);
        if (!declined || expects?.(reply)) return { ...reply, sent, declined };
        this.record("refused", { action, status: reply.status, body: reply.text });
        throw new Refused();
      }
      this.record("retried", { status: reply?.status });
      await this.pause(this.random.between(100, 400));
    }
  }

  /** A stream's events, until it ends, breaks or reports an error. */
  async *events(reply) {
    try {
      for await (const event of reply.events) {
        if (event.json.error) return;
        yield event;
      }
    } catch (error) {
      this.#broken(error);
    } finally {
      reply.close();
    }
  }

  /** Lets pass only what a dead server does to a connection. */
  #broken(error) {
    this.#signal.throwIfAborted();
    if (!["ECONNREFUSED", "ECONNRESET", "EPIPE"].includes(error.code)) throw error;
  }
}

/** 0.3 refuses a stream with one event. Such a reply gets that as its body, and any other keeps all its events. */
async function peeked(reply) {
  const { done, value: first } = await reply.events.next();
  if (done) return reply;
  if (first.json.error) {
    reply.close();
    return { ...reply, json: first.json, text: first.data };
  }
  async function* events() {
    yield first;
    yield* reply.events;
  }
  return { ...reply, events: events() };
}

/** Waits for a job's work, and gives whether it got to its end. A fault of this program is thrown. */
export async function finishes(work, signal) {
  try {
    await work;
    return true;
  } catch (error) {
    if (error instanceof Refused || signal.aborted) return false;
    throw error;
  }
}
