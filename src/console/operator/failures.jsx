// Recent failures, over all customers. Each opens its task.

/** @import { Failure, Trouble } from "../api/admin.js" */
/** @import { Column } from "./table.jsx" */
import { moment } from "../model/format.js";
import { deeds } from "../state/actions.js";
import { hrefOf, route } from "../state/route.js";
import { agents } from "../state/session.js";
import { AgentFilter } from "../views/filters.jsx";
import { Empty } from "../views/notices.jsx";
import { Reported } from "../views/reported.jsx";
import { RetryAll } from "./bulk.jsx";
import { CustomerFilter, OncePicked } from "./picker.jsx";
import { drawCustomer, Table, useReport } from "./table.jsx";

/** The address of a customer's task, over the screen that is shown. @param {string} task @param {string} owner */
export const taskHref = (task, owner) => hrefOf({ ...route.value, view: route.value.view || "agents", task, owner });

/** @param {Trouble} trouble */
export function drawCause({ task_id, owner, code, cause }) {
  return (
    <a class="cause" href={taskHref(task_id, owner)} data-task={task_id}>
      <code>{code}</code>
      <span>{cause}</span>
    </a>
  );
}

/** @param {Failure} failure */
function drawSequel({ task_id, owner, retrying, retried_as, retry_refused }) {
  const deed = deeds.value.get(task_id);
  if (deed === "Deleted") return deed;
  if (retried_as) return <a href={taskHref(retried_as, owner)}>Retried</a>;
  if (deed || retrying) return deed ?? "Retrying";
  return retry_refused ? `Retry refused: ${retry_refused}` : "Not retried";
}

/** @type {Column<Failure>[]} */
const COLUMNS = [
  { name: "Failure", kind: "wide", draw: drawCause },
  { name: "Customer", draw: drawCustomer },
  { name: "Agent", draw: (row) => row.agent },
  { name: "When", draw: (row) => <time>{moment(row.at)}</time> },
  { name: "Since then", draw: drawSequel },
];

/** @param {{limit?: string}} props */
export function FailureList({ limit = "" }) {
  const { agent, customer } = route.value;
  const empty = (
    <Empty title="No failures">No task {agent || customer ? "that matches " : ""}has failed in 7 days.</Empty>
  );
  return (
    <Reported report={useReport("failures", { agent, owner: customer, limit })} what="failures" empty={empty}>
      {(rows) => <Table label="Failures" columns={COLUMNS} rows={rows} keyOf={(row) => row.task_id + row.at} />}
    </Reported>
  );
}

export function Failures() {
  const { agent, customer, org } = route.value;
  return (
    <>
      <div class="toolbar">
        <CustomerFilter />
        <AgentFilter offered={agents.value} />
        {agent && !org && <RetryAll agent={agent} owner={customer} />}
      </div>
      <OncePicked>
        <FailureList />
      </OncePicked>
    </>
  );
}
