// What the built-in `echo` agent does with its commands.

/** Keeps a task running for longer than any test. */
export const LONG_SLEEP = "/sleep 3600";

/** What `/count N` answers. */
export function counted(count) {
  return Array.from({ length: count }, (_, index) => `${index + 1} `).join("");
}
