// Picks one customer. A name may be several customers', so a screen is filtered only by the id that is picked.

/** @import { ComponentChildren } from "preact" */
/** @import { Owner } from "../api/admin.js" */
/** @import { Column } from "./table.jsx" */
import { useMemo } from "preact/hooks";
import { customerOf, moment } from "../model/format.js";
import { nameOf } from "../state/customers.js";
import { go, hrefOf, route } from "../state/route.js";
import { Empty } from "../views/notices.jsx";
import { Reported } from "../views/reported.jsx";
import { Table, useReport } from "./table.jsx";

export function CustomerFilter() {
  const { org, customer } = route.value;
  // The field is the browser's own until Enter, so that a refresh cannot write over what is being typed.
  const search = useMemo(
    () => (
      <input
        type="search"
        aria-label="Find a customer"
        placeholder="Find a customer"
        autocapitalize="off"
        value={org}
        onChange={(event) => go({ org: event.currentTarget.value.trim() })}
        onInput={(event) => event.currentTarget.value === "" && go({ org: "" })}
      />
    ),
    [org],
  );
  if (!customer) return search;
  return (
    <span class="picked">
      <b>{nameOf(customer)}</b> <a href={hrefOf({ ...route.value, customer: "" })}>All customers</a>
    </span>
  );
}

/** @param {Owner} owner */
function drawName(owner) {
  return (
    <>
      <div>
        <a href={hrefOf({ ...route.value, org: "", customer: owner.owner })}>{customerOf(owner)}</a>
      </div>
      <small>{owner.issuer ? `${owner.owner} · ${owner.issuer}` : owner.owner}</small>
    </>
  );
}

/** @param {Owner} owner */
function drawLastSeen({ erasing, last_seen }) {
  if (erasing) return <span class="status working">Erasing</span>;
  return last_seen ? <time>{moment(last_seen)}</time> : "No task yet";
}

/** @type {Column<Owner>[]} */
const COLUMNS = [
  { name: "Customer", kind: "wide", draw: drawName },
  { name: "Last seen", draw: drawLastSeen },
];

/** @param {Owner[]} owners */
const byName = (owners) => owners.toSorted((a, b) => customerOf(a).localeCompare(customerOf(b)));

/** Those who match the search, each as a link to this screen about them. */
export function Matches() {
  const { org } = route.value;
  const empty = (
    <Empty title={org ? "No customer's name has that in it" : "No customers yet"}>
      One appears with their first key or task.
    </Empty>
  );
  return (
    <Reported report={useReport("owners", { search: org, limit: "500" })} what="customers" empty={empty}>
      {(rows) => <Table label="Customers" columns={COLUMNS} rows={byName(rows)} keyOf={(row) => row.owner} />}
    </Reported>
  );
}

/** Shows the matches in place of a screen's own figures, until one is picked. @param {{children: ComponentChildren}} props */
export function OncePicked({ children }) {
  const { org, customer } = route.value;
  return org && !customer ? <Matches /> : <>{children}</>;
}
