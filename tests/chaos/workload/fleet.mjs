// Real runners, behind a proxy that loses replies. In each round one of them is killed, frozen or stopped.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { listen, restSend, textOf, WAIT } from "../../harness/index.mjs";
import { LIBRARIES, serveScope } from "../../runners/fleet.mjs";
import { startLossyProxy } from "../../runners/lossy.mjs";
import { FLEET_OWNERS, HEARTBEAT_SECONDS, RUNNERS, seeded } from "../plan.mjs";
import { finishes, Line } from "./line.mjs";

export const FLEET_AGENTS = { runners: { kind: "runner", heartbeat_seconds: HEARTBEAT_SECONDS, attempts: 100 } };
const LOST_REPLIES = 0.1;
const STEP_MS = 150;
/** Long enough to lose its job. */
const FROZEN_MS = (2 * HEARTBEAT_SECONDS + 2) * 1000;

export class Fleet {
  #context;
  #random;
  #options;
  #servers;
  /** By name. */
  #runners = new Map();
  #started = 0;
  #isCalm = false;
  #working = [];
  /** Hears of each step as it begins, and may keep it from ending. */
  #onStep = () => {};

  async start(context) {
    const { server, seed } = context;
    const onEachEdge = (org) => Promise.all(server.urls.map((_, edge) => server.client({ org }, { edge })));
    const clients = Object.fromEntries(
      await Promise.all(FLEET_OWNERS.map(async (org) => [org, await onEachEdge(org)])),
    );
    this.#context = { ...context, clients };
    this.#random = seeded(`${seed} proxy`);
    const witness = await listen(({ json }, response) => this.#witness(json).then(() => response.end("0")));
    const proxy = await startLossyProxy(server.url, (...exchange) => this.#loses(...exchange));
    this.#servers = [witness, proxy];
    const key = await server.token(serveScope("runners"));
    this.#options = { url: proxy.url, key, agent: "runners", witness: witness.url, graceSeconds: 0.5 };
    for (let count = 0; count < RUNNERS; count++) this.#startRunner();
  }

  play(round) {
    const { fleet } = this.#context;
    this.#onStep = ({ runner }) => {
      this.#onStep = () => {};
      this.#working.push(this.#harm(runner, fleet.harms[round]));
    };
    for (const job of fleet.jobs.filter((each) => each.round === round)) {
      this.#working.push(this.#send(job).then((follow) => follow()));
    }
  }

  /** Then, with no faults, a backlog waits for new runners. One has it first, and at last all must hold a job. */
  async settle() {
    const { fleet, history, signal } = this.#context;
    [this.#isCalm, this.#onStep] = [true, () => {}];
    await Promise.all(this.#working);
    await this.#stopRunners("SIGTERM");
    const calm = fleet.jobs.filter(({ isCalm }) => isCalm);
    const followers = [];
    for (const job of calm) followers.push(await this.#send(job));

    const [allBusy, holders] = [Promise.withResolvers(), new Set()];
    signal.addEventListener("abort", allBusy.resolve);
    let begun = 0;
    this.#onStep = async ({ runner }) => {
      if (++begun <= calm.length - RUNNERS) return;
      holders.add(runner);
      if (holders.size === RUNNERS) allBusy.resolve();
      while (this.#runners.size < RUNNERS) this.#startRunner();
      await allBusy.promise;
    };
    this.#startRunner();
    await Promise.all(followers.map((follow) => follow()));
    history.add("busy", { runners: holders.size });
  }

  async close() {
    await this.#stopRunners("SIGKILL");
    await Promise.all(this.#servers?.map(({ close }) => close()) ?? []);
  }

  /** Gives the function that follows the task to its end. */
  async #send(job) {
    const { signal } = this.#context;
    const line = new Line(job, this.#context);
    const step = (place) => ["step", `${place}`, { inside: [["write", `${place} `]], tells: { job: job.number } }];
    const script = Array.from({ length: job.steps }, (_, place) => step(place));
    const body = { ...restSend(JSON.stringify({ script, returns: null })), skill: job.agent };
    const sending = line.ask("send", { path: "/a2a/tasks", body, headers: { "idempotency-key": `job ${job.number}` } });
    await finishes(sending, signal);
    async function follow() {
      let task = (await sending).json;
      while (["submitted", "working"].includes(task.status)) {
        task = (await line.ask("poll", { method: "GET", path: `/a2a/tasks/${task.id}`, ...WAIT })).json;
      }
      line.record("done", { id: task.id, state: task.status, text: textOf(task.result_message) });
    }
    return () => finishes(follow(), signal);
  }

  async #witness({ job, step, runner }) {
    this.#context.history.add("ran", { job, step: Number(step), runner });
    await Promise.all([this.#onStep({ runner }), sleep(STEP_MS)]);
  }

  #loses({ url, headers }, reply, sentAt) {
    const { history } = this.#context;
    const isLost = !this.#isCalm && this.#random.chance(LOST_REPLIES);
    if (url.includes("/callbacks/")) {
      const isStored = reply.status === 200 && !reply.headers["idempotent-replayed"];
      const sent = history.now() - (performance.now() - sentAt);
      history.add("callback", { token: headers.authorization.split(" ")[1], sent, isStored, isLost });
    } else if (reply.status === 200 && !isLost) {
      const { task, callback } = JSON.parse(reply.text);
      history.add("given", { id: task.id, token: callback.token });
    }
    return isLost;
  }

  async #harm(name, kind) {
    const runner = this.#runners.get(name);
    if (!runner) return;
    this.#context.history.add("harm", { kind });
    runner.child.kill(kind);
    if (kind === "SIGSTOP") return sleep(FROZEN_MS).then(() => runner.child.kill("SIGCONT"));
    this.#runners.delete(name);
    this.#startRunner();
    await runner.exited;
  }

  #startRunner() {
    const name = `runner ${++this.#started}`;
    const [command, ...args] = LIBRARIES.Node(JSON.stringify({ ...this.#options, name }));
    const child = spawn(command, args, { stdio: "ignore" });
    this.#runners.set(name, { child, exited: once(child, "exit") });
  }

  async #stopRunners(kind) {
    const runners = [...this.#runners.values()];
    this.#runners.clear();
    for (const { child } of runners) child.kill(kind);
    await Promise.all(runners.map(({ exited }) => exited));
  }
}
