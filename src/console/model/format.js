// Times, sizes and counts, as people read them.

const MINUTE_MS = 60_000;
const DATE = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const COUNT = new Intl.NumberFormat();

/** @param {string} time */
export const moment = (time) => MOMENT.format(new Date(time));

/** @param {number} number */
export const count = (number) => COUNT.format(number);

/** @param {string} time @param {number} now */
export function age(time, now) {
  const minutes = Math.floor((now - Date.parse(time)) / MINUTE_MS);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes} min`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h`;
  return DATE.format(new Date(time));
}

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1000) return `${bytes} B`;
  if (bytes < 1_000_000) return `${Math.round(bytes / 1000)} kB`;
  return `${(bytes / 1_000_000).toFixed(1)} MB`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 100) return `${seconds.toFixed(1)} s`;
  if (seconds < 6000) return `${Math.round(seconds / 60)} min`;
  return `${count(Math.round(seconds / 3600))} h`;
}

/** What people call an owner. @param {{owner: string, org?: string, sub?: string}} row */
export const customerOf = ({ owner, org, sub }) => org ?? sub ?? owner;

/** Two issuers can each have a customer of one name. @param {Parameters<typeof customerOf>[0] & {issuer?: string}} row */
export const fullNameOf = (row) => (row.issuer ? `${customerOf(row)} (${row.issuer})` : customerOf(row));
