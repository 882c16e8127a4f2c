// The glue copies a string into the wasm one character at a time. For a token, until V8 has optimised
// that loop, it is 6% of a poll, and more for a long one.

const encoder = new TextEncoder();

/**
 * Returns how many bytes it has written. That is none if the header is absent or does not fit.
 *
 * @param {Headers} headers
 * @param {string} name
 * @param {Uint8Array} into
 */
export function copyHeader(headers, name, into) {
  const value = headers.get(name) ?? "";
  const { read, written } = encoder.encodeInto(value, into);
  return read === value.length ? written : 0;
}
