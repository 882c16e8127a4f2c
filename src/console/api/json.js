// JSON whose numbers keep every digit.

const { rawJSON } = /** @type {JSON & {rawJSON(text: string): object}} */ (JSON);

/** @type {(key: string, value: unknown, context?: {source: string}) => unknown} */
function keepDigits(_key, value, context) {
  if (typeof value !== "number" || !context || String(value) === context.source) return value;
  return rawJSON(context.source);
}

/**
 * A number that JavaScript would write differently is kept as its text, which `JSON.stringify` gives back.
 * @param {string} text
 */
export const parse = (text) => JSON.parse(text, keepDigits);
