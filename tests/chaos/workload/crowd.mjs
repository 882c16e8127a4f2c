// The crowd's callers: conversations that are sent with no wait for an answer, and then left to the queue.

import { setTimeout as sleep } from "node:timers/promises";
import { restState } from "../../harness/index.mjs";
import { promptOf } from "../plan.mjs";
import { hasEnded, isAtRest } from "../view.mjs";
import { saysEnded, WIRE } from "./dialects.mjs";
import { finishes, Line } from "./line.mjs";
import { readLeftovers, readSeats, whilePaused } from "./seats.mjs";

const LOOK_EVERY = 300;

const isGone = ({ status }) => status === 404;

export class Crowd {
  #context;
  #cap;
  #lookedAt;
  #playing = [];
  /** `{line, id}` for each task that is not yet read back. */
  #tasks = [];

  constructor(context) {
    this.#context = context;
    this.#cap = context.crowd.cap;
    this.look();
  }

  /** Starts the conversations of the jobs that `accept` takes. */
  start(accept) {
    const conversations = Map.groupBy(this.#context.crowd.jobs.filter(accept), (job) => job.conversation);
    this.#playing.push(...conversations.values().map((jobs) => this.#converse(jobs)));
  }

  /** Records the agent's queue as it is on disk, while workerd runs. */
  look() {
    whilePaused(this.#context.server, () => this.lookAtRestart(this.#cap));
  }

  lookIfDue() {
    if (this.#context.history.now() - this.#lookedAt >= LOOK_EVERY) this.look();
  }

  /** Records it while workerd is down, with the cap that it will come back with. */
  lookAtRestart(cap) {
    const { history, server } = this.#context;
    this.#cap = cap;
    this.#lookedAt = history.now();
    history.add("look", { cap, seats: readSeats(server) });
  }

  /** Once the faults are over: waits for every task, asks for the whole cap at once, and sees what is left. */
  async settle() {
    const { backend, history, server, signal } = this.#context;
    await this.#drain();
    if (!signal.aborted) {
      this.start(({ plot }) => plot === "probe");
      await finishes(backend.fills(this.#cap), signal);
      await this.#drain();
    }
    const leftovers = () => whilePaused(server, () => readLeftovers(server));
    while (!signal.aborted && leftovers().length > 0) await sleep(LOOK_EVERY);
    history.add("leftovers", { rows: leftovers() });
  }

  async #drain() {
    const done = Promise.all(this.#playing).then(() => true);
    do this.look();
    while (!(await Promise.race([done, sleep(LOOK_EVERY)])));
    await Promise.all(this.#tasks.splice(0).map(({ line, id }) => this.#attend(line, readBack(line, id))));
  }

  /** Each message is sent once the one before it is acknowledged. */
  async #converse(jobs) {
    const following = [];
    for (const job of jobs) {
      const line = new Line(job, this.#context);
      const sending = this.#send(line, 1);
      if (await this.#attend(line, sending)) following.push(this.#attend(line, this.#follow(line, await sending)));
    }
    await Promise.all(following);
  }

  async #attend(line, work) {
    const { signal } = this.#context;
    const finished = await finishes(work, signal);
    if (!finished && signal.aborted) line.record("abandoned");
    return finished;
  }

  async #send(line, turn, id) {
    const { job, agent } = line;
    const wire = WIRE[job.dialect];
    const message = { key: `message-${job.number}-${turn}`, text: promptOf(job, turn), context: job.conversation };
    const request = wire.send({ agent, id, ...message, mode: "immediate" });
    return this.#join(line, turn, async () => wire.task((await line.ask("send", request)).json).id);
  }

  async #join(line, turn, ask) {
    const sent = this.#context.history.now();
    const id = await ask();
    line.record("joined", { id, turn, sent });
    if (turn === 1) this.#tasks.push({ line, id });
    return id;
  }

  async #follow(line, id) {
    const { backend } = this.#context;
    const { plot, cancelAfter, retries, deletes } = line.job;
    if (plot === "stopped" || plot === "cancelled") {
      await (plot === "stopped" ? backend.takes(id) : line.pause(cancelAfter));
      await line.ask("cancel", WIRE[line.job.dialect].cancel(line.agent, id), { expects: saysEnded });
    } else {
      await backend.frees(id, 1);
    }
    if (plot === "asks") {
      await pollUntil(line, id, isAtRest);
      await this.#send(line, 2, id);
      await backend.frees(id, 2);
    }
    if (!retries && !deletes) return;
    const state = await pollUntil(line, id, hasEnded);
    const again = retries && state !== "completed" && (await this.#retry(line, id));
    if (deletes) {
      // A delete whose reply was lost finds nothing when it is repeated.
      await line.ask("delete", { method: "DELETE", path: `/a2a/tasks/${id}` }, { expects: isGone });
      line.record("deleted", { id, state });
    }
    if (again) await backend.frees(again, 1);
  }

  /** Asks twice, which must make one task. */
  async #retry(line, id) {
    const ask = async () => {
      const { json } = await line.ask("retry", { path: `/a2a/tasks/${id}/retry` });
      line.record("revived", { id: json.id, from: id });
      return json.id;
    };
    const again = await this.#join(line, 1, ask);
    await ask();
    return again;
  }
}

async function pollUntil(line, id, accept) {
  for (;;) {
    const reply = await line.ask("poll", WIRE.REST.get(line.agent, id), { expects: isGone });
    const state = reply.declined ? "gone" : restState(reply.json);
    if (state === "gone" || accept(state)) return state;
    await line.pause(line.random.between(200, 500));
  }
}

async function readBack(line, id) {
  const state = await pollUntil(line, id, hasEnded);
  // An edge may show its copy of a deleted task for some minutes, but a cancel always reaches the task.
  const reply = await line.ask("audit", WIRE.REST.cancel(line.agent, id), {
    expects: (each) => isGone(each) || saysEnded(each),
  });
  line.record("outcome", { id, state: isGone(reply) ? "gone" : state });
}
