// A runner's requests for jobs, and their end.

import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { attempt, insist } from "./wire.js";

const WAIT_SECONDS = 30;
/** For so long, a runner that stops waits for the server to end its takes. */
const LEAVING_MS = 1500;

export class Takes {
  #request;
  #open = 0;
  #aborter = new AbortController();

  /** @param {{url: string, key: string, agent: string, name: string}} runner */
  constructor({ url, key, agent, name }) {
    const jobs = `${url}/a2a/agents/${encodeURIComponent(agent)}/jobs`;
    /** @param {string} verb */
    this.#request = (verb) => ({ url: `${jobs}:${verb}`, token: key, body: JSON.stringify({ runner: name }) });
    setMaxListeners(0, this.#aborter.signal);
  }

  /** Gives nothing if there was no job. `ageMs` is the most time that may have passed since the job's take. */
  async next() {
    const take = { ...this.#request("take"), headers: { prefer: `wait=${WAIT_SECONDS}` }, seconds: WAIT_SECONDS + 15 };
    this.#open++;
    const reply = await insist(take, this.#aborter.signal).finally(() => this.#open--);
    if (reply.status === 204) return undefined;
    const ageMs = Date.now() - reply.askedAt - Number(reply.headers.get("x-waited-ms"));
    return { given: JSON.parse(reply.text), ageMs };
  }

  /** A take that is only cut off may still be given a job. One may be on its way, so this asks until none is open. */
  async leave() {
    const patience = AbortSignal.timeout(LEAVING_MS);
    do {
      await attempt(this.#request("leave"), patience).catch(() => {});
      if (this.#open > 0) await sleep(20);
    } while (this.#open > 0 && !patience.aborted);
    this.#aborter.abort();
  }
}
