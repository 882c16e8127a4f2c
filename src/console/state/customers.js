// Customers' names, for the places that have only their id.

/** @import { Signal } from "@preact/signals" */
import { signal } from "@preact/signals";
import { getTerms } from "../api/admin.js";
import { fullNameOf } from "../model/format.js";

/** @type {Map<string, Signal<string>>} */
const names = new Map();

/** Their id stands in until the server has said. @param {string} owner */
export function nameOf(owner) {
  const known = names.get(owner);
  if (known) return known;
  const name = signal(owner);
  names.set(owner, name);
  getTerms(owner).then(
    (terms) => (name.value = fullNameOf(terms)),
    () => names.delete(owner),
  );
  return name;
}
