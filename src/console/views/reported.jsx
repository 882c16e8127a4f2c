// A live list in each of its states. What has been read stays on the screen through a problem.

/** @import { ComponentChildren } from "preact" */
/** @import { ReadPage } from "../state/report.js" */
import { useEffect, useMemo } from "preact/hooks";
import { start } from "../state/pace.js";
import { Report } from "../state/report.js";
import { Interruption, Loading } from "./notices.jsx";

/**
 * @template Row
 * @param {ReadPage<Row>} readPage @param {unknown} subject When it changes, so does the list. @param {number} [pages]
 */
export function useLiveList(readPage, subject, pages = 1) {
  const report = useMemo(() => new Report(readPage, pages), [JSON.stringify(subject)]);
  useEffect(() => start((stop) => report.keepLive(stop)), [report]);
  return report;
}

/**
 * @template Row
 * @param {{report: Report<Row>, what: string, empty?: ComponentChildren, children: (rows: Row[]) => ComponentChildren}} props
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
