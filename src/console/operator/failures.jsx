// Recent failures, over all customers. Each opens its task.

/** @import { Failure } from "../api/admin.js" */
/** @import { Column } from "./table.jsx" */
import { moment } from "../model/format.js";
import { hrefOf, route } from "../state/route.js";
import { agents } from "../state/session.js";
import { AgentFilter } from "../views/filters.jsx";
import { Empty } from "../views/notices.jsx";
import { customerOf, OrgFilter, Reported, Table, useReport } from "./table.jsx";

/** @param {Failure} failure */
function drawCause({ task_id, owner, code, cause }) {
  return (
    <a class="cause" href={hrefOf({ ...route.value, task: task_id, owner })} data-task={task_id}>
      <code>{code}</code>
      <span>{cause}</span>
    </a>
  );
}

/** @type {Column<Failure>[]} */
const COLUMNS = [
  { name: "Failure", kind: "wide", draw: drawCause },
  { name: "Customer", draw: customerOf },
  { name: "Agent", draw: (row) => row.agent },
  { name: "When", draw: (row) => <time>{moment(row.at)}</time> },
];

export function Failures() {
  const { agent, org } = route.value;
  const empty = <Empty title="No failures">No task {agent || org ? "that matches " : ""}has failed in 7 days.</Empty>;
  return (
    <>
      <div class="toolbar">
        <OrgFilter />
        <AgentFilter offered={agents.value} />
      </div>
      <Reported report={useReport("failures", { agent, org })} what="failures" empty={empty}>
        {(rows) => <Table label="Failures" columns={COLUMNS} rows={rows} keyOf={(row) => row.task_id + row.at} />}
      </Reported>
    </>
  );
}
