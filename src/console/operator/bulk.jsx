// Retrying and cancelling many tasks at once. The server finishes either by itself.

import { useSignal } from "@preact/signals";
import { retryFailures } from "../api/admin.js";
import { cancelAll } from "../api/tasks.js";
import { nameOf } from "../state/customers.js";
import { question } from "../state/question.js";

/** @param {{verb: string, subject: string, consequence: string, order: () => Promise<unknown>}} props */
function Bulk({ verb, subject, consequence, order }) {
  const orderedFor = useSignal("");
  const act = () => order().then(() => (orderedFor.value = subject));
  return (
    <>
      <button onClick={() => (question.value = { title: `${verb}?`, subject, consequence, verb, act })}>{verb}…</button>
      <small role="status">{orderedFor.value === subject && "Begun. It goes on if you leave."}</small>
    </>
  );
}

/** @param {{agent: string, owner?: string}} props */
export function RetryAll({ agent, owner }) {
  return (
    <Bulk
      verb={owner ? "Retry all failures" : "Retry for all customers"}
      subject={`${agent} · ${owner ? nameOf(owner).value : "all customers"}`}
      consequence="Each failure of the last 7 days that has no retry yet runs again, and counts in its customer's usage."
      order={() => retryFailures(agent, owner || undefined)}
    />
  );
}

/** @param {{agent: string, owner: string}} props */
export function CancelAll({ agent, owner }) {
  return (
    <Bulk
      verb="Cancel all open tasks"
      subject={`${agent} · ${nameOf(owner).value}`}
      consequence="Each of this customer's tasks for that agent that has not ended is cancelled."
      order={() => cancelAll(owner, agent)}
    />
  );
}
