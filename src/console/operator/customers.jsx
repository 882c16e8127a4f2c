// The list of customers, and one page for all about each of them.

/** @import { Owner } from "../api/admin.js" */
/** @import { Summary } from "../types.js" */
/** @import { Column } from "./table.jsx" */
import { useSignal } from "@preact/signals";
import { eraseOwner, getTerms } from "../api/admin.js";
import { statusOf } from "../api/http.js";
import { listTasks } from "../api/tasks.js";
import { customerOf, moment } from "../model/format.js";
import { statusNamed, titleOf } from "../model/status.js";
import { question } from "../state/question.js";
import { hrefOf, route } from "../state/route.js";
import { agents } from "../state/session.js";
import { AgentFilter, StatusFilter } from "../views/filters.jsx";
import { Empty } from "../views/notices.jsx";
import { Reported, useLiveList } from "../views/reported.jsx";
import { StatusName } from "../views/status.jsx";
import { Allowance } from "./allowance.jsx";
import { CancelAll, RetryAll } from "./bulk.jsx";
import { FailureList, taskHref } from "./failures.jsx";
import { KeyList } from "./keys.jsx";
import { CustomerFilter, Matches } from "./picker.jsx";
import { Table } from "./table.jsx";

const ROWS_AT_ONCE = "10";

/** @param {Owner} owner @param {() => void} onBegun */
function askToErase(owner, onBegun) {
  // Two issuers can each have a customer of one name.
  const origin = owner.issuer ? `They sign in through ${owner.issuer}. ` : "";
  question.value = {
    title: "Erase this customer?",
    subject: customerOf(owner),
    consequence: `${origin}Their keys are revoked, and all their tasks are cancelled and erased for good. Their usage stays.`,
    verb: "Erase customer",
    asksForSubject: true,
    act: () => eraseOwner(owner.owner).then(onBegun),
  };
}

/** @param {{owner: string}} props */
function TaskTable({ owner }) {
  const { agent, status } = route.value;
  const query = { ...statusNamed(status)?.rest, agent, limit: ROWS_AT_ONCE };
  const report = useLiveList(async (cursor, stop) => {
    const { tasks, next_cursor } = await listTasks({ ...query, cursor }, stop, owner);
    return { rows: tasks, cursor: next_cursor ?? "" };
  }, query);
  /** @param {Summary} task */
  const drawTitle = (task) => (
    <a href={taskHref(task.id, owner)} data-task={task.id}>
      {titleOf(task)}
    </a>
  );
  /** @type {Column<Summary>[]} */
  const columns = [
    { name: "Task", kind: "wide", draw: drawTitle },
    { name: "Status", draw: (task) => <StatusName task={task} /> },
    { name: "Agent", draw: (task) => task.agent },
    { name: "Changed", draw: (task) => <time>{moment(task.updated_at)}</time> },
  ];
  return (
    <Reported report={report} what="tasks" empty={<Empty title={agent || status ? "No tasks match" : "No tasks"} />}>
      {(rows) => <Table label="Tasks" columns={columns} rows={rows} keyOf={(task) => task.id} />}
    </Reported>
  );
}

/** A list of one, or of none once they have been erased. @param {string} owner @param {AbortSignal} stop */
async function readTerms(owner, stop) {
  try {
    return { rows: [await getTerms(owner, stop)], cursor: "" };
  } catch (error) {
    if (statusOf(error) !== 404) throw error;
    return { rows: [], cursor: "" };
  }
}

/** @param {{owner: string}} props */
function Customer({ owner }) {
  const { agent } = route.value;
  const report = useLiveList((_cursor, stop) => readTerms(owner, stop), owner);
  const note = useSignal("");
  const usage = <a href={hrefOf({ view: "usage", customer: owner })}>Usage by day</a>;

  /** @param {Owner} terms */
  function erase(terms) {
    askToErase(terms, () => {
      note.value = `${customerOf(terms)} is being erased. That goes on if you leave.`;
      report.readAgain();
    });
  }
  return (
    <>
      <div class="toolbar">
        <CustomerFilter />
        {usage}
        <span role="status">{note}</span>
      </div>
      <Reported
        report={report}
        what="the customer"
        empty={<Empty title="No such customer">They may have been erased.</Empty>}
      >
        {([terms]) => (
          <>
            <small>
              {[owner, terms.issuer, terms.webhook && `webhook ${terms.webhook.url}`].filter(Boolean).join(" · ")}
            </small>
            <Allowance terms={terms} onChanged={() => report.readAgain()} />
            <h2>Tasks</h2>
            <div class="toolbar">
              <StatusFilter />
              <AgentFilter offered={agents.value} />
              {agent && <CancelAll agent={agent} owner={owner} />}
              {agent && <RetryAll agent={agent} owner={owner} />}
            </div>
            <TaskTable owner={owner} />
            <h2>Failures</h2>
            <FailureList limit={ROWS_AT_ONCE} />
            <h2>Keys</h2>
            <KeyList />
            <div class="toolbar">
              {terms.erasing ? (
                <span class="status working">Erasing</span>
              ) : (
                <button onClick={() => erase(terms)}>Erase {customerOf(terms)}</button>
              )}
            </div>
          </>
        )}
      </Reported>
    </>
  );
}

export function Customers() {
  const { customer } = route.value;
  if (customer) return <Customer key={customer} owner={customer} />;
  return (
    <>
      <div class="toolbar">
        <CustomerFilter />
      </div>
      <Matches />
    </>
  );
}
