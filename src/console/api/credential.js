// The token, which stays in this tab.

import { signal } from "@preact/signals";

export const token = signal(sessionStorage.getItem("token") ?? "");

/** Why the server no longer takes the token, if it does not. */
export const lapse = signal("");

/** @param {string} accepted */
export function keepToken(accepted) {
  sessionStorage.setItem("token", accepted);
  token.value = accepted;
  lapse.value = "";
}
