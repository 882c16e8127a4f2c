// Usage as stacked bars. The table below it has the same figures for those who cannot see it.

/** @import { Counts } from "../api/admin.js" */
/** @import { barsOf } from "../model/usage.js" */
import { count } from "../model/format.js";

/** @typedef {{name: keyof Counts, label: string}} Series */

const COMPACT = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 3 });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });

/** @param {string} day */
const shortDay = (day) => DAY.format(new Date(day));

/** The least round, even number that is no less, so that the line at its half is a whole one. @param {number} most */
function ceilingOf(most) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(most, 1)));
  return ([2, 4, 6, 8].find((step) => step * unit >= most) ?? 10) * unit;
}

/** @param {{title: string, series: Series[], bars: ReturnType<typeof barsOf>}} props */
export function Chart({ title, series, bars }) {
  const heights = bars.map(({ total }) => series.reduce((sum, { name }) => sum + total[name], 0));
  const most = Math.max(...heights);
  const ceiling = ceilingOf(most);
  const busiest = shortDay(bars[heights.indexOf(most)].from);

  /** @param {(typeof bars)[number]} bar */
  function describe({ from, to, total }) {
    const days = from === to ? shortDay(from) : `${shortDay(from)} to ${shortDay(to)}`;
    return [days, ...series.map(({ name, label }) => `${label}: ${count(total[name])}`)].join("\n");
  }

  return (
    <figure class="chart">
      <figcaption>
        <b>{title}</b>
        {series.map(({ name, label }) => (
          <small>
            <i class={`series-${name}`} /> {label}
          </small>
        ))}
      </figcaption>
      <div class="plot" role="img" aria-label={`${title} over time. The most was ${count(most)}, on ${busiest}.`}>
        <div class="scale">
          {[ceiling, ceiling / 2, 0].map((mark) => (
            <small>{COMPACT.format(mark)}</small>
          ))}
        </div>
        <div class="bars">
          {bars.map((bar) => (
            <div key={bar.from} title={describe(bar)}>
              {series.map(
                ({ name }) =>
                  bar.total[name] > 0 && (
                    <i class={`series-${name}`} style={{ height: `${(100 * bar.total[name]) / ceiling}%` }} />
                  ),
              )}
            </div>
          ))}
        </div>
        <div class="days">
          <small>{shortDay(bars[0].from)}</small>
          <small>{shortDay(bars[bars.length - 1].to)}</small>
        </div>
      </div>
    </figure>
  );
}
