// Callers that read streams, and pick them up again when they break.

import { stateOf, textOf } from "../../harness/index.mjs";
import { STANDARD } from "../plan.mjs";
import { hasEnded, isAtRest } from "../view.mjs";
import { saysEnded, WIRE } from "./dialects.mjs";

const taskIdOf = ({ task, statusUpdate, artifactUpdate }) => task?.id ?? (statusUpdate ?? artifactUpdate).taskId;

export const resuming = (request, seq) => ({ ...request, headers: { ...request.headers, "last-event-id": seq } });

/** Sends a turn's message and reads its stream until the turn is over. */
export function streamTurn(line, turn, request) {
  const wire = WIRE[line.job.dialect];
  if (line.job.dialect === "AgentOS") return transcribe(line, turn, request);
  return follow(line, wire, isAtRest, async (after) => {
    // There are two ways back into a stream: the same send again, and a subscription.
    const resends = after === undefined || line.random.chance(0.5);
    const again = resends ? request : wire.subscribe(line.agent, line.id);
    const reply = await line.ask("stream", resuming(again, after), { streams: true });
    return { reply, opened: (id) => resends && line.accepted(turn, id, reply) };
  });
}

/** Follows the task to its end, over all its turns. */
export function subscribe(line) {
  const wire = WIRE[line.random.pick(STANDARD)];
  const request = wire.subscribe(line.agent, line.id);
  return follow(line, wire, hasEnded, async (after) => {
    const expects = after === undefined ? saysEnded : undefined;
    const reply = await line.ask("subscribe", resuming(request, after), { streams: true, expects });
    return { reply: reply.declined ? await line.ask("subscribe", resuming(request, 1), { streams: true }) : reply };
  });
}

/** Reads from `connect(last event id)` until a state `isLast`. It also hangs up once of its own accord. */
async function follow(line, wire, isLast, connect) {
  const stream = { segments: [], whole: false };
  let after;
  let read = 0;
  try {
    for (;;) {
      const { reply, opened } = await connect(after);
      const events = [];
      for await (const { id, json } of line.events(reply)) {
        const event = { seq: Number(id), ...wire.event(json) };
        if (events.push(event) === 1) {
          stream.id ??= taskIdOf(event);
          stream.segments.push({ after, events });
          opened?.(taskIdOf(event));
        }
        after = event.seq;
        line.record("sighting", { via: "event", id: taskIdOf(event), seq: event.seq, state: stateOf(event) });
        stream.whole = isLast(stateOf(event));
        if (stream.whole) return;
        if (++read === line.job.hangsUpAfter) break;
      }
      await line.pause(50);
    }
  } finally {
    line.record("stream", stream);
  }
}

/** The AgentOS stream has no ids, so its reader starts again from the same send. */
async function transcribe(line, turn, request) {
  for (;;) {
    const reply = await line.ask("stream", request, { streams: true });
    let text;
    for await (const { json } of line.events(reply)) {
      const event = WIRE.AgentOS.event(json);
      if (text === undefined) line.accepted(turn, taskIdOf(event), reply);
      text = (text ?? "") + (event.artifactUpdate ? textOf(event.artifactUpdate.artifact) : "");
      if (!event.task) continue;
      const shown = WIRE.AgentOS.task(json);
      line.record("sighting", { via: "event", ...shown });
      line.record("transcript", { id: shown.id, state: shown.state, text });
      return;
    }
    await line.pause(50);
  }
}
