// Promise 3, and streams: whatever anyone was shown is the stored task as it then stood.

import { isDeepStrictEqual } from "node:util";
import { hasEnded, viewsAlong } from "../view.mjs";

/** No poll shows less than anyone had received before the poll was sent. */
export function* stalePoll({ sightings, log, of }) {
  // Replies carry no sequence number, but the log says where an ending and each answer stand.
  const where = (accept) => [...log].filter(([, { state }]) => accept(state)).map(([seq]) => seq);
  const [[ending], questions] = [where(hasEnded), where((state) => state === "input-required")];
  const known = [
    ...sightings.map(({ via, at, seq, state }) => ({ via, at, seq: seq ?? (hasEnded(state) ? ending : 0) })),
    ...of("accepted").map(({ at, turn }) => ({ via: "reply", at, seq: (questions[turn - 2] ?? 0) + 1 })),
  ];
  for (const poll of sightings.filter(({ via }) => via === "poll")) {
    const newer = known.find(({ at, seq }) => at < poll.sent && seq > poll.seq);
    if (!newer) continue;
    const age = Math.round(poll.sent - newer.at);
    yield `a poll from ${poll.source} showed event ${poll.seq}, ${age} ms after ${newer.seq} came by ${newer.via}`;
  }
}

/**
 * Whatever was shown is what the log has under that id, or is text that a crash lost. For that the log
 * has a replacement next, and still no id was on two contents.
 */
export function* falseSighting({ sightings, events, log }) {
  if (log.size === 0) return;
  const lost = new Map();
  for (const sighting of sightings.filter(({ seq }) => seq !== undefined)) {
    if (!log.has(sighting.seq) && isReplaced(sighting.seq, events)) {
      const defined = Object.entries(sighting).filter(([, value]) => value !== undefined);
      lost.set(sighting.seq, { ...Object.fromEntries(defined), ...lost.get(sighting.seq) });
    }
    const stored = log.get(sighting.seq) ?? lost.get(sighting.seq);
    const differs = (field) => sighting[field] !== undefined && sighting[field] !== stored[field];
    if (!stored || ["state", "text", "said"].some(differs)) {
      yield `${JSON.stringify(sighting)} was stored as ${JSON.stringify(stored)}`;
    }
  }
}

function isReplaced(seq, events) {
  return events.find((event) => event.seq > seq)?.artifactUpdate?.append === false;
}

export function* brokenStream({ id, final, events, log, of }) {
  if (!final || !hasEnded(final.state)) return;
  if (!isDeepStrictEqual(viewsAlong(events).at(-1), final)) yield "its events do not add up to the stored task";
  for (const { segments } of of("stream").filter((stream) => stream.id === id)) {
    const fault = faultIn(segments, log, events);
    if (fault) yield fault;
  }
  for (const { state, text } of of("transcript").filter((transcript) => transcript.id === id)) {
    if (state === "completed" && text !== final.text + final.said) yield `an AgentOS stream gave "${text}"`;
  }
}

function faultIn(segments, log, stored) {
  const isLost = (seq) => !log.has(seq) && isReplaced(seq, stored);
  for (const { after, events } of segments) {
    const [{ task, seq }] = events;
    if (!task) return "a stream did not open with the Task";
    if (after !== undefined && seq !== after && !(isLost(after) && isLost(seq) && seq > after)) {
      return `a stream resumed after event ${after} opened at ${seq}`;
    }
    if (!isLost(seq) && !isDeepStrictEqual(viewsAlong(events)[0], log.get(seq))) {
      return `a stream opened with a wrong Task at ${seq}`;
    }
  }
  // A resumed stream's opening Task is left out, so that it cannot make up for an event that was missed.
  const events = segments.flatMap((segment, place) => segment.events.slice(place === 0 ? 0 : 1));
  for (const [place, view] of viewsAlong(events).entries()) {
    const [before, { seq }] = [events[place - 1]?.seq, events[place]];
    const isNext = seq === before + 1 || seq === stored.find((event) => event.seq > before)?.seq;
    if (place > 0 && !isNext) return `a stream went from event ${before} to ${seq}`;
    if (!isLost(seq) && !isDeepStrictEqual(view, log.get(seq))) {
      return `a stream added up to ${JSON.stringify(view)} at event ${seq}`;
    }
  }
  return undefined;
}
