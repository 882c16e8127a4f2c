// The mock behind the crowd's agents. It works on whatever it is given, and records when it has each turn.

import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { startHandler } from "../../agents/mocks/handler.mjs";
import { Call, serveCalls } from "../../agents/mocks/scripted.mjs";
import { HEARTBEAT_SECONDS, readPrompt } from "../plan.mjs";

const BEAT = 400;

export async function startBackend({ crowd, history, signal }) {
  const jobs = new Map(crowd.jobs.map((job) => [job.number, job]));
  /** By idempotency key. */
  const turns = new Map();
  /** The first task of each job. Any other is its retry. */
  const originals = new Map();
  const stopped = new Set();
  const changes = new EventEmitter().setMaxListeners(0);
  let isProbed = false;

  function note(type, turn) {
    turn.isHeld = type === "taken";
    const { job, id, number, owner, attempt } = turn;
    history.add(type, { job: job.number, id, turn: number, owner, attempt });
    changes.emit("change");
  }

  /** This comes before the words that free the slot, so the record never shows a turn longer than it was held. */
  function letGo(turn) {
    if (turn.isHeld) note("freed", turn);
  }

  function serve(call) {
    const { id } = call.body.task;
    // A call that was on its way can be overtaken by its cancel.
    if (stopped.has(id)) return call.reply(202);
    const prompt = readPrompt(call.body.message.parts[0].text);
    const job = jobs.get(prompt.number);
    if (!originals.has(job)) originals.set(job, id);
    if (!turns.has(call.key))
      turns.set(call.key, { job, id, number: prompt.turn, owner: call.body.caller.owner, calls: 0 });
    const turn = turns.get(call.key);
    if (turn.isDetached) return call.reply(202);
    const plot = originals.get(job) === id ? job.plot : "plain";
    turn.attempt = call.body.attempt;
    note("taken", turn);
    const isFirst = ++turn.calls === 1;
    if (isFirst && plot === "dies") return call.reply(202);
    if (isFirst && plot === "flaky") return call.reply(500, {});
    return job.callsBack ? workAlone(call, turn, plot) : workInCall(call, turn, plot);
  }

  function lastWords({ number }, plot) {
    if (plot === "failing") return { state: "failed", text: "It cannot be done." };
    return plot === "asks" && number === 1
      ? { state: "input-required", text: "Which one?" }
      : { state: "completed", text: "Done" };
  }

  async function workInCall(call, turn, plot) {
    await sleep(turn.job.work);
    // The turn of a call that was cut off stays with the agent, which will be called again.
    if (call.closed) return;
    letGo(turn);
    call.reply(200, lastWords(turn, plot));
  }

  async function workAlone(call, turn, plot) {
    turn.isDetached = true;
    call.reply(202);
    const post = (update, key) => call.callback(update, { key }).catch(() => 503);
    const isWanted = () => !signal.aborted && !stopped.has(turn.id);
    await sleep(turn.job.work);
    const until = performance.now() + (plot === "long" ? HEARTBEAT_SECONDS * 1000 + BEAT : 0);
    while (isWanted() && (plot === "stopped" || (plot === "probe" && !isProbed) || performance.now() < until)) {
      await Promise.all([post({}), sleep(BEAT)]);
    }
    letGo(turn);
    while (isWanted() && (await post(lastWords(turn, plot), "last")) >= 500) await sleep(250);
  }

  function stop(call) {
    stopped.add(call.body.taskId);
    for (const turn of turns.values()) if (turn.id === call.body.taskId) letGo(turn);
    call.reply(200, {});
  }

  const handler = await startHandler({ fallback: serve });
  const canceller = await serveCalls(Call, stop);
  const ordered = {
    ...handler.settings,
    cancel_url: canceller.url,
    ordered: true,
    heartbeat_seconds: HEARTBEAT_SECONDS,
  };
  const when = async (isSo) => {
    while (!isSo([...turns.values()])) await once(changes, "change", { signal });
  };
  return {
    settings: (cap) => ({ ordered, capped: { ...ordered, max_concurrency: cap } }),
    // These waits cost the task no request, which would hide a lost alarm or a lost grant.
    takes: (id) => when((all) => all.some((turn) => turn.id === id)),
    frees: (id, number) => when((all) => all.some((turn) => turn.id === id && turn.number === number && !turn.isHeld)),
    /** Keeps the probes until it has this many at once. */
    async fills(cap) {
      await when((all) => all.filter(({ job, isHeld }) => job.plot === "probe" && isHeld).length >= cap);
      isProbed = true;
    },
    close: () => Promise.all([handler.close(), canceller.close()]),
  };
}
