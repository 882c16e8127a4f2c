// How each agent is doing just now.

/** @import { Load } from "../api/admin.js" */
import { count, customerOf, moment } from "../model/format.js";
import { hrefOf } from "../state/route.js";
import { agents } from "../state/session.js";
import { Empty } from "../views/notices.jsx";
import { Reported } from "../views/reported.jsx";
import { RetryAll } from "./bulk.jsx";
import { drawCause } from "./failures.jsx";
import { drawCustomer, useReport } from "./table.jsx";

/** @param {Load} load */
function healthOf({ running, waiting, stalled, removed, failing, runners }) {
  if (removed) return { tone: "failed", label: "Not in the settings" };
  if (stalled > 0) return { tone: "failed", label: "Away" };
  if (runners?.length === 0 && waiting > 0) return { tone: "failed", label: "No runner" };
  if (failing) return { tone: "failed", label: "Failing" };
  if (running + waiting > 0) return { tone: "working", label: "Busy" };
  return { tone: "cancelled", label: "Idle" };
}

/** Each leads to that customer's tasks for this agent. @param {{load: Load}} props */
function Waiters({ load: { id, owners } }) {
  if (!owners) return null;
  return (
    <ul aria-label="Customers who wait">
      {owners.map((waiter) => (
        <li key={waiter.owner}>
          <a href={hrefOf({ view: "customers", customer: waiter.owner, agent: id })}>{customerOf(waiter)}</a>
          <small>
            {count(waiter.waiting)} waiting, {count(waiter.stalled)} stalled
          </small>
        </li>
      ))}
    </ul>
  );
}

/** @param {{load: Load}} props */
function Runners({ load: { runners } }) {
  if (!runners) return null;
  if (runners.length === 0) return <small>No runner has been heard from.</small>;
  return (
    <ul aria-label="Runners">
      {runners.map(({ name, open_jobs, last_seen }) => (
        <li>
          <code>{name}</code>
          <small>
            {count(open_jobs)} open · {moment(last_seen)}
          </small>
        </li>
      ))}
    </ul>
  );
}

/** @param {{load: Load}} props */
function LatestTrouble({ load: { id, trouble, removed } }) {
  if (!trouble) return null;
  return (
    <div class="trouble">
      <small>
        Latest trouble: {moment(trouble.at)}, for {drawCustomer(trouble)}
      </small>
      {drawCause(trouble)}
      <div class="toolbar">{!removed && <RetryAll agent={id} />}</div>
    </div>
  );
}

/** @param {{load: Load}} props */
function AgentCard({ load }) {
  const name = agents.value.find(({ id }) => id === load.id)?.name ?? load.id;
  const { tone, label } = healthOf(load);
  return (
    <article class="load" aria-label={name}>
      <header>
        <h2>{name}</h2>
        <span class={`status ${tone}`}>{label}</span>
      </header>
      <dl class="figures">
        <div>
          <dt>Running</dt>
          <dd>
            {count(load.running)}
            {load.max_concurrency && <small> of {count(load.max_concurrency)}</small>}
          </dd>
        </div>
        <div>
          <dt>Waiting</dt>
          <dd>{count(load.waiting)}</dd>
        </div>
        <div class={load.stalled > 0 ? "bad" : undefined}>
          <dt>Stalled</dt>
          <dd>{count(load.stalled)}</dd>
        </div>
      </dl>
      <LatestTrouble load={load} />
      <Waiters load={load} />
      <Runners load={load} />
      <footer>
        <span>
          <code>{load.id}</code>
          {load.asking > 0 && ` · ${count(load.asking)} awaiting input`}
        </span>
        <a href={hrefOf({ view: "failures", agent: load.id })} aria-label={`Failures of ${name}`}>
          Failures
        </a>
      </footer>
    </article>
  );
}

export function Agents() {
  return (
    <Reported report={useReport("agents", {})} what="agents" empty={<Empty title="No agents are set up" />}>
      {(rows) => (
        <>
          <div class="loads">
            {rows.map((load) => (
              <AgentCard key={load.id} load={load} />
            ))}
          </div>
          <small>
            A task waits for a free slot or an earlier message, and is stalled while its agent is away. Figures may be
            15 seconds behind.
          </small>
        </>
      )}
    </Reported>
  );
}
