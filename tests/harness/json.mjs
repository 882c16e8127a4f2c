// Bodies that may or may not be JSON.

/** The parsed text, or undefined where it is not JSON. */
export function jsonOrUndefined(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
