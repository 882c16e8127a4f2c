// How each agent is doing just now.

/** @import { Load } from "../api/admin.js" */
import { count } from "../model/format.js";
import { hrefOf } from "../state/route.js";
import { agents } from "../state/session.js";
import { Empty } from "../views/notices.jsx";
import { Reported, useReport } from "./table.jsx";

/** @param {Load} load */
function healthOf({ running, waiting, stalled, removed }) {
  if (removed) return { tone: "failed", label: "Not in the settings" };
  if (stalled > 0) return { tone: "failed", label: "Away" };
  if (running + waiting > 0) return { tone: "working", label: "Busy" };
  return { tone: "cancelled", label: "Idle" };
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
