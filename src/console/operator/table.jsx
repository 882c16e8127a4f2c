// What the operator's screens share: a live list of `/admin`, and its table.

/** @import { ComponentChild } from "preact" */
/** @import { Named, Rows } from "../api/admin.js" */
import { getPage } from "../api/admin.js";
import { fullNameOf } from "../model/format.js";
import { hrefOf } from "../state/route.js";
import { useLiveList } from "../views/reported.jsx";

/**
 * @template Row
 * @typedef {{name: string, draw: (row: Row) => ComponentChild, kind?: "number" | "wide" | "action"}} Column
 */

/**
 * @template {keyof Rows} Name
 * @param {Name} name @param {Record<string, string>} query @param {number} [pages]
 */
export function useReport(name, query, pages) {
  return useLiveList((cursor, stop) => getPage(name, { ...query, cursor }, stop), query, pages);
}

/** @param {Named} row */
export const drawCustomer = (row) => <a href={hrefOf({ view: "customers", customer: row.owner })}>{fullNameOf(row)}</a>;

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
