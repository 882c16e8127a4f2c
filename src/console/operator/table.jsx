// What the operator's screens share: a live list, its table, and the filter for a customer.

/** @import { ComponentChild, ComponentChildren } from "preact" */
/** @import { Rows } from "../api/admin.js" */
import { useEffect, useMemo } from "preact/hooks";
import { start } from "../state/pace.js";
import { Report } from "../state/report.js";
import { go, route } from "../state/route.js";
import { Interruption, Loading } from "../views/notices.jsx";

/**
 * @template Row
 * @typedef {{name: string, draw: (row: Row) => ComponentChild, kind?: "number" | "wide" | "action"}} Column
 */

/** What people call an owner. @param {{owner: string, org?: string, sub?: string}} row */
export const customerOf = ({ owner, org, sub }) => org ?? sub ?? owner;

/**
 * @template {keyof Rows} Name
 * @param {Name} name @param {Record<string, string>} query @param {number} [pages]
 */
export function useReport(name, query, pages = 1) {
  const report = useMemo(() => new Report(name, query, pages), [JSON.stringify(query)]);
  useEffect(() => start((stop) => report.keepLive(stop)), [report]);
  return report;
}

/**
 * A report in each of its states. What has been read stays on the screen through a problem.
 * @template {keyof Rows} Name
 * @param {{report: Report<Name>, what: string, empty: ComponentChildren, children: (rows: Rows[Name][]) => ComponentChildren}} props
 */
export function Reported({ report, what, empty, children }) {
  const rows = report.rows.value;
  const problem = report.problem.value;
  return (
    <>
      <Interruption text={problem && rows ? `${problem} This may be out of date.` : problem} />
      {!rows && !problem && <Loading what={what} />}
      {rows && (rows.length > 0 ? children(rows) : empty)}
      {report.hasMore.value && (
        <button class="more" onClick={() => report.showMore()}>
          Show more
        </button>
      )}
    </>
  );
}

/**
 * On a narrow screen each row becomes a card, whose cells carry their column's name.
 * @template Row
 * @param {{label: string, columns: Column<Row>[], rows: Row[], keyOf: (row: Row) => string}} props
 */
export function Table({ label, columns, rows, keyOf }) {
  return (
    <table aria-label={label}>
      <thead>
        <tr>
          {columns.map(({ name, kind }) => (
            <th class={kind}>{kind === "action" ? <span class="unseen">{name}</span> : name}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={keyOf(row)}>
            {columns.map(({ name, kind, draw }) => (
              <td class={kind} data-name={name}>
                {draw(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function OrgFilter() {
  const { org } = route.value;
  // The field is the browser's own until Enter, so that a refresh cannot write over what is being typed.
  return useMemo(
    () => (
      <input
        type="search"
        aria-label="Filter by customer"
        placeholder="Filter by exact org"
        autocapitalize="off"
        value={org}
        onChange={(event) => go({ org: event.currentTarget.value.trim() })}
        onInput={(event) => event.currentTarget.value === "" && go({ org: "" })}
      />
    ),
    [org],
  );
}
