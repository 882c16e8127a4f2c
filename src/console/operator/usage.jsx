// Usage over a span of days: totals, charts, a table, and the same as CSV.

/** @import { Counts, Usage } from "../api/admin.js" */
/** @import { Column } from "./table.jsx" */
import { useMemo, useState } from "preact/hooks";
import { count, customerOf } from "../model/format.js";
import { barsOf, COUNTS, dayAfter, dayOf, isDay, totalOf, usageCsv } from "../model/usage.js";
import { now } from "../state/pace.js";
import { go, route } from "../state/route.js";
import { Empty, Problem } from "../views/notices.jsx";
import { Reported } from "../views/reported.jsx";
import { save } from "../views/save.js";
import { Chart } from "./chart.jsx";
import { CustomerFilter, OncePicked } from "./picker.jsx";
import { drawCustomer, Table, useReport } from "./table.jsx";

const DEFAULT_DAYS = 30;
const ROWS_AT_ONCE = 100;

/** @type {Record<keyof Counts, string>} */
const LABELS = {
  completed: "Completed",
  failed: "Failed",
  cancelled: "Cancelled",
  input_tokens: "Tokens in",
  output_tokens: "Tokens out",
};
const SERIES = COUNTS.map((name) => ({ name, label: LABELS[name] }));
const TOKEN_SERIES = SERIES.filter(({ name }) => name.endsWith("_tokens"));
const TASK_SERIES = SERIES.filter((series) => !TOKEN_SERIES.includes(series));

/** @type {Column<Usage>[]} */
const COLUMNS = [
  { name: "Day", draw: (row) => <time>{row.day}</time> },
  { name: "Customer", draw: drawCustomer },
  { name: "Agent", draw: (row) => row.agent },
  ...SERIES.map(
    /** @returns {Column<Usage>} */
    ({ name, label }) => ({ name: label, kind: "number", draw: (row) => count(row[name]) }),
  ),
];

/** A date field reports each digit of a year as it is typed, and must be left alone meanwhile. @param {{label: string, field: "from" | "to", day: string}} props */
function DayField({ label, field, day }) {
  /** @param {string} picked */
  function pick(picked) {
    if (isDay(picked) && picked >= "2000") go({ [field]: picked }, { replace: true });
  }
  return useMemo(
    () => (
      <label class="inline">
        {label}
        <input type="date" value={day} onInput={(event) => pick(event.currentTarget.value)} />
      </label>
    ),
    [day],
  );
}

/** @param {{rows: Usage[], from: string, to: string}} props */
function Figures({ rows, from, to }) {
  const [shown, setShown] = useState(ROWS_AT_ONCE);
  const total = totalOf(rows);
  const bars = barsOf(rows, from, to);
  const newestFirst = rows.toSorted((a, b) => b.day.localeCompare(a.day) || customerOf(a).localeCompare(customerOf(b)));
  return (
    <>
      <dl class="figures totals">
        {SERIES.map(({ name, label }) => (
          <div>
            <dt>{label}</dt>
            <dd>{count(total[name])}</dd>
          </div>
        ))}
      </dl>
      <div class="charts">
        <Chart title="Tasks" series={TASK_SERIES} bars={bars} />
        {total.input_tokens + total.output_tokens > 0 && <Chart title="Tokens" series={TOKEN_SERIES} bars={bars} />}
      </div>
      <Table
        label="Usage"
        columns={COLUMNS}
        rows={newestFirst.slice(0, shown)}
        keyOf={(row) => `${row.day} ${row.owner} ${row.agent}`}
      />
      {rows.length > shown && (
        <button class="more" onClick={() => setShown(shown + ROWS_AT_ONCE)}>
          Show more ({count(rows.length - shown)} left)
        </button>
      )}
    </>
  );
}

export function UsageScreen() {
  const { org, customer, ...asked } = route.value;
  const to = isDay(asked.to) ? asked.to : dayOf(now.value);
  const from = isDay(asked.from) ? asked.from : dayAfter(to, 1 - DEFAULT_DAYS);
  // Every page, since a bill from some of them would be wrong.
  const report = useReport("usage", { from, to, owner: customer, limit: "1000" }, Infinity);
  const rows = report.rows.value ?? [];
  return (
    <>
      <div class="toolbar">
        <CustomerFilter />
        <DayField label="From" field="from" day={from} />
        <DayField label="To" field="to" day={to} />
        <button
          class="last"
          disabled={rows.length === 0 || org !== ""}
          onClick={() => save(`usage-${from}-to-${to}.csv`, usageCsv(rows))}
        >
          Export CSV
        </button>
      </div>
      {from > to ? (
        <Problem text="The first day is after the last." />
      ) : (
        <OncePicked>
          <Reported report={report} what="usage" empty={<Empty title="No usage">No task ended on these days.</Empty>}>
            {(rows) => <Figures rows={rows} from={from} to={to} />}
          </Reported>
        </OncePicked>
      )}
    </>
  );
}
