// Sums of usage, by day and in all.

/** @import { Counts, Usage } from "../api/admin.js" */
import { csv, inert } from "./csv.js";

const DAY_MS = 86_400_000;
/** More bars than this would be too thin to read, so each stands for several days. */
const MAX_BARS = 92;

/** @type {(keyof Counts)[]} */
export const COUNTS = ["completed", "failed", "cancelled", "input_tokens", "output_tokens"];

/** The day in UTC, as the server counts them. @param {number} time */
export const dayOf = (time) => new Date(time).toISOString().slice(0, "YYYY-MM-DD".length);

/** @param {string} day @param {number} days */
export const dayAfter = (day, days) => dayOf(Date.parse(day) + days * DAY_MS);

/** @param {string} text */
export const isDay = (text) => /^\d{4}-\d\d-\d\d$/.test(text) && !Number.isNaN(Date.parse(text));

/** @param {Usage[]} rows */
export function totalOf(rows) {
  const total = { completed: 0, failed: 0, cancelled: 0, input_tokens: 0, output_tokens: 0 };
  for (const row of rows) {
    for (const name of COUNTS) total[name] += row[name];
  }
  return total;
}

/** Totals for equal spans from one day to another, empty ones too. @param {Usage[]} rows @param {string} from @param {string} to */
export function barsOf(rows, from, to) {
  const placeOf = (/** @type {string} */ day) => (Date.parse(day) - Date.parse(from)) / DAY_MS;
  const days = placeOf(to) + 1;
  const span = Math.ceil(days / MAX_BARS);
  const groups = Map.groupBy(rows, (row) => Math.floor(placeOf(row.day) / span));
  return Array.from({ length: Math.ceil(days / span) }, (_, place) => ({
    from: dayAfter(from, place * span),
    to: dayAfter(from, Math.min((place + 1) * span, days) - 1),
    total: totalOf(groups.get(place) ?? []),
  }));
}

/** @param {Usage[]} rows */
export function usageCsv(rows) {
  const lines = rows.map((row) => [
    row.day,
    row.owner,
    inert(row.org ?? ""),
    inert(row.sub ?? ""),
    inert(row.agent),
    ...COUNTS.map((name) => row[name]),
  ]);
  return csv([["day", "owner", "org", "sub", "agent", ...COUNTS], ...lines]);
}
