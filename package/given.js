// Checks what a function gives its context, and what its steps throw.

const MAX_NAME_LENGTH = 200;

/** @param {unknown} name @param {unknown} work @param {unknown} options */
export function problemWithStep(name, work, options) {
  if (typeof name !== "string" || name === "" || name.length > MAX_NAME_LENGTH) {
    return `A step's name must be a string of 1 to ${MAX_NAME_LENGTH} characters.`;
  }
  if (typeof work !== "function")
    return `The step "${name}" needs a function that does its work, and not that work's result.`;
  const unknown = Object.keys(options ?? {}).find((key) => key !== "once");
  return unknown === undefined ? undefined : `The step "${name}" has the option "${unknown}". The only one is "once".`;
}

/** @param {unknown} thrown */
export function describe(thrown) {
  try {
    return String(thrown);
  } catch {
    return "a value that has no text";
  }
}

/** @param {unknown} counts */
export function areCounts(counts) {
  if (typeof counts !== "object" || counts === null) return false;
  return Object.values(counts).every((count) => Number.isSafeInteger(count ?? 0));
}
