// The webhook receiver. It turns away at most one delivery of each job, so that retries are tried too.

import { fromLegacy, listen, stateOf, textOf } from "../../harness/index.mjs";
import { hasEnded } from "../view.mjs";

export async function startReceiver({ jobs, history, signal }) {
  const inboxes = jobs.map(() => ({ count: 0, ending: Promise.withResolvers() }));
  signal.addEventListener("abort", () => inboxes.forEach(({ ending }) => ending.resolve(false)));
  const server = await listen(({ path, headers, text, json }, response) => {
    const job = Number(path.slice(1));
    const event = json.kind ? fromLegacy.event(json) : json;
    const id = event.task?.id ?? (event.statusUpdate ?? event.artifactUpdate).taskId;
    const key = headers["webhook-id"];
    const shown = { job, id, seq: Number(key.split("-").at(-1)), state: stateOf(event) };
    const taken = ++inboxes[job].count !== jobs[job].refusesDelivery;
    history.add("sighting", { via: "webhook", ...shown });
    const piece = textOf(event.artifactUpdate?.artifact);
    history.add("delivery", { ...shown, key, body: text, text: piece, everyEvent: !json.kind, taken });
    response.writeHead(taken ? 200 : 503).end();
    if (taken && hasEnded(shown.state)) inboxes[job].ending.resolve(true);
  });
  return {
    host: server.host,
    urlFor: (job) => `${server.url}/${job.number}`,
    /** Waits for the job's ending to be delivered, which costs its task no request. */
    async ending(job) {
      if (!(await inboxes[job.number].ending.promise)) signal.throwIfAborted();
    },
    close: server.close,
  };
}
