// An `http` agent that keeps each turn until the test ends it, and counts how many it has at once.

import assert from "node:assert/strict";
import { accept, startHandler } from "../agents/mocks/handler.mjs";
import { Client, serve, textOf, until } from "../harness/index.mjs";

export const FOR_A_SLOT = /waiting for a slot/i;
export const FOR_A_MESSAGE = /waiting for an earlier message/i;

class Workshop {
  calls = [];
  /** The most tasks that it has had at once. */
  peak = 0;
  /** How it answers a call. */
  step = accept;
  #held = new Set();

  async open() {
    this.handler = await startHandler({ fallback: (call) => this.#take(call) });
    return this;
  }

  /** The text of each call, in the order that they came. */
  get texts() {
    return this.calls.map((call) => textOf(call.body.message));
  }

  callsFor(id) {
    return this.calls.filter((call) => call.body.task.id === id);
  }

  /** Waits for a task's call with this index. */
  call(id, index = 0) {
    return until(() => this.callsFor(id)[index], { interval: 5, timeout: 45_000 });
  }

  called(count) {
    return until(() => this.calls.length >= count, { interval: 2, timeout: 45_000 });
  }

  /** The unchecked reply to a callback for the task's latest call. */
  async post(id, update) {
    await this.call(id);
    const { url, token } = this.callsFor(id).at(-1).body.callback;
    return new Client(url, token).post(url, update);
  }

  /** Lets go of a task, and then says so in a callback. */
  async finish(id, update = { state: "completed", text: "Done." }) {
    await this.call(id);
    this.#held.delete(id);
    const reply = await this.post(id, update);
    assert.equal(reply.status, 200, reply.text);
  }

  /** Finishes `total` calls in their order, each only once the agent is as busy as `cap` allows. */
  async drain(total, cap) {
    for (let index = 0; index < total; index++) {
      await this.called(Math.min(index + cap, total));
      await this.finish(this.calls[index].body.task.id);
    }
  }

  #take(call) {
    this.calls.push(call);
    this.#held.add(call.body.task.id);
    const live = [...this.#held].filter((id) => this.handler.cancelsOf(id).length === 0);
    this.peak = Math.max(this.peak, live.length);
    return this.step(call);
  }
}

/**
 * A server for one test, whose default agent `shop` is a workshop with these settings.
 * `change(settings)` restarts it with others.
 */
export async function serveWorkshop(context, settings, { vars, ...options } = {}) {
  const shop = await new Workshop().open();
  context.after(shop.handler.close);
  const agentsWith = (extra) => ({ shop: { ...shop.handler.settings, ...extra }, echo: { kind: "echo" } });
  const defaults = { AGENTS: agentsWith(settings), DEFAULT_AGENT: "shop" };
  const server = await serve({ vars: { ...defaults, ...vars }, ...options }, context);
  const change = (extra) => server.restart({ vars: { ...defaults, AGENTS: agentsWith(extra) } });
  return { shop, server, change, api: await server.client() };
}

/** Sends each text once the one before is accepted, and gives the ids. */
export async function submitInOrder(api, texts, fields) {
  const ids = [];
  for (const text of texts) ids.push(await api.submit(text, fields));
  return ids;
}

export function numbered(count, prefix = "job") {
  return Array.from({ length: count }, (_, index) => `${prefix} ${index}`);
}

/** Checks that a task is waiting now, for the reason that `note` matches. */
export async function assertWaits(api, id, note = FOR_A_SLOT) {
  const { json, text } = await api.get(`/a2a/tasks/${id}`);
  assert.equal(json.status, "submitted", text);
  assert.match(json.status_message ?? "", note, text);
}
