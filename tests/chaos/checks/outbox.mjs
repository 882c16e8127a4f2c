// The outbox: every ending reaches the task's webhook and its owner's list.

import { textOf } from "../../harness/index.mjs";
import { hasEnded } from "../view.mjs";

export function* missedWebhook({ job, id, final, events, of }) {
  if (!job.webhook || !final || !hasEnded(final.state)) return;
  const deliveries = of("delivery").filter((delivery) => delivery.id === id);
  const taken = deliveries.filter((delivery) => delivery.taken);
  // The audit's requests revive a stalled delivery, so one that came after the wait does not count.
  const heard = of("unheard").length === 0 && taken.some(({ state }) => state === final.state);
  if (!heard) yield `its ending, ${final.state}, was not delivered`;
  const seqs = [...new Set(taken.filter(({ everyEvent }) => everyEvent).map(({ seq }) => seq))];
  // Pieces of text that were stored together come in one delivery, under the id of the last.
  const bodies = new Map(taken.map(({ seq, text }) => [seq, text]));
  for (const [place, seq] of seqs.slice(1).entries()) {
    const covered = events.filter((event) => event.seq > seqs[place] && event.seq <= seq);
    const isJoined = covered.every(({ artifactUpdate }) => artifactUpdate?.append);
    const text = covered.map(({ artifactUpdate }) => textOf(artifactUpdate?.artifact)).join("");
    if (bodies.get(seq) !== text || !(covered.length === 1 || (covered.length > 1 && isJoined))) {
      yield `events were delivered as ${seqs}`;
    }
  }
  for (const [key, tries] of Map.groupBy(deliveries, ({ key }) => key)) {
    if (tries.some(({ body }) => body !== tries[0].body)) yield `delivery ${key} came with two bodies`;
  }
}

export function* missedList({ final, listed }) {
  if (!final || !hasEnded(final.state)) return;
  const states = listed.map(({ state }) => state).join(" and ");
  if (states !== final.state) yield `it is ${final.state}, and listed as ${states || "nothing"}`;
}

/** Every send is repeated until it is acknowledged, so a task that no caller knows is a double. */
export function* strangers(all) {
  const known = new Set([...all("accepted"), ...all("joined")].map(({ id }) => id));
  for (const { id } of all("listed")) if (!known.has(id)) yield `task ${id} is listed, and no caller was told of it`;
}
