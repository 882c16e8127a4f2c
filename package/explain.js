// An error as one line, with its causes: `fetch` keeps all that is useful in those.

/** @param {unknown} error @returns {string} */
export function explain(error) {
  const { message, code, cause } = /** @type {NodeJS.ErrnoException} */ (error);
  const text = message || String(code);
  return cause ? `${text}: ${explain(cause)}` : text;
}
