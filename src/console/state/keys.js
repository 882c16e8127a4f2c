// The form for a new key, and the key that it made. Both outlast a look at another screen.

/** @import { Key } from "../api/admin.js" */
import { signal } from "@preact/signals";
import { makeKey } from "../api/admin.js";
import { explain, isRejection } from "../api/http.js";
import { dayAfter } from "../model/usage.js";
import { isLeaving } from "./session.js";

const BLANK = { org: "", name: "", scopes: ["agents:read", "agents:run"], lastDay: "" };

export const keyForm = signal(BLANK);
export const keyProblem = signal("");
export const isMakingKey = signal(false);
/** The server never shows it again, and the console stores it nowhere. */
export const madeKey = signal(/** @type {(Key & {key: string}) | undefined} */ (undefined));

addEventListener("beforeunload", (event) => {
  if (!isLeaving.peek() && (madeKey.peek() || isMakingKey.peek())) event.preventDefault();
});

export async function submitKeyForm() {
  if (isMakingKey.peek()) return;
  const form = keyForm.peek();
  isMakingKey.value = true;
  keyProblem.value = "";
  try {
    madeKey.value = await makeKey({
      org: form.org.trim(),
      name: form.name.trim() || undefined,
      scopes: form.scopes,
      expires_at: form.lastDay ? `${dayAfter(form.lastDay, 1)}T00:00:00Z` : undefined,
    });
    if (keyForm.peek() === form) keyForm.value = BLANK;
  } catch (error) {
    const doubt = isRejection(error) ? "" : " If a key appears below even so, revoke it: its text was lost.";
    keyProblem.value = explain(error) + doubt;
  }
  isMakingKey.value = false;
}
