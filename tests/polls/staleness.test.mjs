// No poll is older than a reply that anyone had received when it was sent, on any edge isolate.
//
// Each change is made just after an edge took a lease. An object that did not hold the change back
// would acknowledge it at once, and that edge would go on answering from its old copy.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { answerOf, repeat, serveCounted, until } from "../harness/index.mjs";

const POLLERS_ON_AN_EDGE = 2;
const CANCELLED = Infinity;

/** A task that the test moves through numbered steps, while two edges poll it without a pause. */
class HotTask {
  /** The latest step that any reply has shown or acknowledged. */
  #known = 0;
  #stale = [];
  #polling = true;
  #pollers;
  /** For each edge: how many polls the object has answered, and whether memory answered the last. */
  #edges;

  constructor(id, turn, clients) {
    Object.assign(this, { id, turn });
    this.#edges = clients.map((api) => ({ api, fromObject: 0, leased: false }));
    const poller = async (edge) => {
      while (this.#polling) await this.#poll(edge);
    };
    const pollers = this.#edges.flatMap((edge) => Array.from({ length: POLLERS_ON_AN_EDGE }, () => poller(edge)));
    this.#pollers = Promise.allSettled(pollers);
  }

  async #poll(edge) {
    const known = this.#known;
    const reply = await edge.api.get(`/a2a/agents/puppet/tasks/${this.id}`);
    assert.equal(reply.status, 200, reply.text);
    const { status, artifacts } = reply.json;
    const step =
      status.state === "TASK_STATE_CANCELED" ? CANCELLED : (answerOf({ artifacts }).match(/step/g)?.length ?? 0);
    const source = reply.headers.get("x-task-source");
    if (step < known) this.#stale.push(`${edge.api.url} showed step ${step} from ${source}, after step ${known}`);
    this.#known = Math.max(this.#known, step);
    edge.leased = source === "memory";
    if (source === "object") edge.fromObject += 1;
  }

  /** Waits until both edges answer from memory, and the one named has just renewed its lease. */
  leased(index) {
    const edge = this.#edges[index % this.#edges.length];
    const before = edge.fromObject;
    return until(() => edge.fromObject > before && this.#edges.every(({ leased }) => leased), { interval: 1 });
  }

  async append(step) {
    await this.turn.append(`step ${step}`);
    await this.#acknowledged(step);
  }

  async cancel(api) {
    const reply = await api.post(`/a2a/tasks/${this.id}/cancel`);
    assert.equal(reply.json.status, "cancelled", reply.text);
    await this.#acknowledged(CANCELLED);
  }

  #acknowledged(step) {
    this.#known = Math.max(this.#known, step);
    return Promise.all(this.#edges.map((edge) => this.#poll(edge)));
  }

  /** Stops the pollers, and fails if any poll was stale or refused. */
  async judge() {
    this.#polling = false;
    for (const { reason } of await this.#pollers) assert.ifError(reason);
    assert.equal(this.#stale.length, 0, `${this.#stale.length} stale polls, such as: ${this.#stale[0]}`);
  }
}

/** The first isolate hosts the objects and takes the changes, so the other two learn of none but by asking. */
async function serveHotTasks(t) {
  const { server, api, puppet } = await serveCounted(t, { edges: 3, cache: true });
  const clients = await Promise.all([1, 2].map((edge) => server.client({}, { edge })));
  async function withHotTask(drive) {
    const id = await api.submit("work", { skill: "puppet" });
    const task = new HotTask(id, await puppet.turn(id), clients);
    await drive(task).finally(() => task.judge());
  }
  return { server, api, withHotTask };
}

describe("no poll is stale", () => {
  test("while a hot task is updated", async (t) => {
    const { withHotTask } = await serveHotTasks(t);
    await withHotTask(async (task) => {
      for (let step = 1; step <= 8; step++) {
        await task.leased(step);
        await task.append(step);
      }
    });
  });

  test("when a hot task is cancelled", async (t) => {
    const { api, withHotTask } = await serveHotTasks(t);
    const cancel = (round) =>
      withHotTask(async (task) => {
        await task.leased(round);
        await task.cancel(api);
      });
    await repeat(6, cancel, 1);
  });

  test("when the object that granted the leases is reset before the change", async (t) => {
    const { server, api, withHotTask } = await serveHotTasks(t);
    const reset = async (task, edge) => {
      await task.leased(edge);
      assert.ok((await server.resetObjects()) >= 1);
    };
    await withHotTask(async (task) => {
      for (let step = 1; step <= 4; step++) {
        await reset(task, step);
        await task.append(step);
      }
      await reset(task, 0);
      await task.cancel(api);
    });
  });
});
