// What one caller does with its task, from the first send to the ending.

import { DIALECTS, promptOf, STANDARD } from "../plan.mjs";
import { hasEnded } from "../view.mjs";
import { saysEnded, WIRE } from "./dialects.mjs";
import { streamTurn, subscribe } from "./streams.mjs";

/** The edge of each hot poller. An edge asks for a lease past ten polls a second, even if replies are slow. */
const HOT_POLLERS = [0, 0, 0, 1, 1, 1];
const HOT_PAUSE = 90;
const HOT_POLLS = 50;

export async function play(line, receiver) {
  const { job } = line;
  const webhook = job.webhook ? { id: "chaos", url: receiver.urlFor(job) } : undefined;
  const inline = STANDARD.includes(job.dialect) ? webhook : undefined;
  await takeTurn(line, 1, inline);
  if (webhook && !inline) await line.ask("webhook", WIRE["1.0 JSON-RPC"].addWebhook(line.agent, line.id, webhook));
  if (job.quiet) return receiver.ending(job);
  const [turns] = await Promise.all([
    converse(line),
    job.subscribes && subscribe(line),
    job.cancelAfter !== undefined && cancel(line),
    ...(job.hot ? HOT_POLLERS.map((edge) => pollHard(line, edge)) : []),
  ]);
  if (!job.repeats) return;
  for (let turn = 1; turn <= turns; turn++) await send(line, turn, { mode: "immediate" });
}

function takeTurn(line, turn, webhook) {
  const { mode, twin } = line.job;
  return Promise.all([
    send(line, turn, { mode, webhook, edge: twin ? 0 : undefined }),
    twin && send(line, turn, { mode: "immediate", webhook, edge: 1 }),
  ]);
}

async function send(line, turn, { mode, webhook, edge }) {
  const { job, agent } = line;
  const wire = WIRE[job.dialect];
  const [id, key] = [turn > 1 ? line.id : undefined, `message-${job.number}-${turn}`];
  const request = wire.send({ agent, id, key, text: promptOf(job, turn), mode, webhook });
  // REST has no stream, and waits instead.
  if (mode === "stream" && wire.event) return streamTurn(line, turn, request);
  const reply = await line.ask("send", request, { edge });
  const shown = wire.task(reply.json);
  line.accepted(turn, shown.id, reply);
  line.record("sighting", { via: "reply", ...shown });
}

/** Polls at an ordinary pace, and answers each question. Gives the number of turns that were sent. */
async function converse(line) {
  for (let turn = 1; ;) {
    const state = await poll(line);
    if (hasEnded(state)) return turn;
    if (state === "input-required" && turn <= line.job.questions) await takeTurn(line, ++turn);
    else await line.pause(line.random.between(300, 900));
  }
}

async function pollHard(line, edge) {
  for (let polls = 0; polls < HOT_POLLS && !hasEnded(await poll(line, edge)); polls++)
    await line.pause(line.random.between(HOT_PAUSE / 2, HOT_PAUSE));
}

/** Polls in any dialect, whichever made the task. The ETag ends in the sequence number. */
async function poll(line, edge) {
  const wire = WIRE[line.random.pick(DIALECTS)];
  const { json, headers, sent } = await line.ask("poll", wire.get(line.agent, line.id), { edge });
  const shown = wire.task(json);
  const seq = Number(/\.(\d+)"$/.exec(headers.get("etag"))[1]);
  line.record("sighting", { via: "poll", ...shown, seq, sent, source: headers.get("x-task-source") });
  return shown.state;
}

async function cancel(line) {
  await line.pause(line.job.cancelAfter);
  const wire = WIRE[line.random.pick(DIALECTS)];
  const reply = await line.ask("cancel", wire.cancel(line.agent, line.id), { expects: saysEnded });
  if (reply.declined) return;
  line.record("cancelled");
  line.record("sighting", { via: "reply", ...wire.task(reply.json) });
  // An edge that still had a lease would now show the task as running.
  await Promise.all([poll(line, 0), poll(line, 1)]);
}
