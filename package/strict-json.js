// JSON that reads back as the value that it was made of.

/** Its `member` is a part of the value, so it is for the log and not for callers. */
export class NotJson extends Error {
  /** @param {string} kind @param {string} member */
  constructor(kind, member) {
    super(member === "" ? `it is ${kind}` : `it holds ${kind}`);
    this.member = member;
  }
}

/**
 * Throws for what `JSON.stringify` would change or drop without a word, other than an object's `undefined`.
 *
 * @param {unknown} value
 * @returns {string | undefined}
 */
export function strictJson(value) {
  return JSON.stringify(value, function (key) {
    const member = this[key];
    const kind = member === undefined && Array.isArray(this) ? "undefined in an array" : unlikeJson(member);
    if (kind) throw new NotJson(kind, key);
    return member;
  });
}

/** What it is, if it is not JSON. @param {unknown} value */
function unlikeJson(value) {
  if (typeof value === "number") return Number.isFinite(value) ? undefined : String(value);
  if (["function", "symbol", "bigint"].includes(typeof value)) return `a ${typeof value}`;
  if (typeof value !== "object" || value === null || Array.isArray(value)) return undefined;
  const prototype = Object.getPrototypeOf(value);
  if (prototype === null || prototype === Object.prototype) return undefined;
  return `an instance of ${prototype.constructor?.name || "a class"}`;
}
