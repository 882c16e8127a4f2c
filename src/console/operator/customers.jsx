// The owners of tasks, and erasing one.

/** @import { Owner } from "../api/admin.js" */
/** @import { Column } from "./table.jsx" */
import { useSignal } from "@preact/signals";
import { eraseOwner } from "../api/admin.js";
import { moment } from "../model/format.js";
import { question } from "../state/question.js";
import { hrefOf, route } from "../state/route.js";
import { Empty } from "../views/notices.jsx";
import { customerOf, OrgFilter, Reported, Table, useReport } from "./table.jsx";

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

/** @param {Owner} owner */
function drawName(owner) {
  return (
    <>
      <div>{customerOf(owner)}</div>
      <small>{owner.issuer ? `${owner.owner} · ${owner.issuer}` : owner.owner}</small>
    </>
  );
}

/** The other screens find a customer by their org. @param {Owner} owner */
function drawLinks({ org }) {
  if (!org) return <small>Has no org</small>;
  return (
    <span class="links">
      <a href={hrefOf({ view: "usage", org })}>Usage</a>
      <a href={hrefOf({ view: "failures", org })}>Failures</a>
      <a href={hrefOf({ view: "keys", org })}>Keys</a>
    </span>
  );
}

export function Customers() {
  const { org } = route.value;
  const report = useReport("owners", { org });
  const note = useSignal("");

  /** @param {Owner} owner */
  function drawErase(owner) {
    if (owner.erasing) return <span class="status working">Erasing</span>;
    const onBegun = () => {
      note.value = `${customerOf(owner)} is being erased. That goes on if you leave.`;
      report.readAgain();
    };
    return (
      <button aria-label={`Erase ${customerOf(owner)}`} onClick={() => askToErase(owner, onBegun)}>
        Erase
      </button>
    );
  }
  /** @type {Column<Owner>[]} */
  const columns = [
    { name: "Customer", kind: "wide", draw: drawName },
    { name: "Last seen", draw: (owner) => <time>{moment(owner.last_seen)}</time> },
    { name: "See", draw: drawLinks },
    { name: "Actions", kind: "action", draw: drawErase },
  ];
  const empty = <Empty title={org ? "No such customer" : "No customers yet"}>One appears with their first task.</Empty>;
  return (
    <>
      <div class="toolbar">
        <OrgFilter />
        <span role="status">{note}</span>
      </div>
      <Reported report={report} what="customers" empty={empty}>
        {(rows) => <Table label="Customers" columns={columns} rows={rows} keyOf={(row) => row.owner} />}
      </Reported>
    </>
  );
}
