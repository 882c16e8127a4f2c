// What a caller has typed, kept in the tab over a reload. Each caller has their own.

import { account, identityOf, isLeaving } from "./session.js";

function prefix() {
  const someone = account.peek();
  return someone ? `${identityOf(someone)} ` : "";
}

/** @param {string} name */
export const recall = (name) => sessionStorage.getItem(prefix() + name) ?? undefined;

/** @param {string} name */
export const discard = (name) => sessionStorage.removeItem(prefix() + name);

/** Says whether there was room. @param {string} name @param {string} text */
export function keep(name, text) {
  if (isLeaving.peek()) return false;
  try {
    sessionStorage.setItem(prefix() + name, text);
    return true;
  } catch {
    return false;
  }
}

/** The rest of each name that starts so. @param {string} start */
export function namesAfter(start) {
  const whole = prefix() + start;
  return Object.keys(sessionStorage).flatMap((name) => (name.startsWith(whole) ? name.slice(whole.length) : []));
}
