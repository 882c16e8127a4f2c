// Who is signed in, and what they may do.

/** @import { Account } from "../types.js" */
import { computed, signal } from "@preact/signals";
import { keepToken, token } from "../api/credential.js";
import { getAccount, tradeKey } from "../api/tasks.js";
import { wake } from "./pace.js";

export const account = signal(/** @type {Account | undefined} */ (undefined));

export const agents = computed(() => account.value?.agents ?? []);
export const runnableAgents = computed(() => agents.value.filter((agent) => agent.can_run));
export const canOperate = computed(() => account.value?.caller.can_operate ?? false);

/** @param {Account} someone */
export const identityOf = ({ caller }) => `${caller.owner} ${encodeURIComponent(caller.sub)}`;

/** An agent that is gone from the settings is left for the server to judge. @param {string} id */
export const canRun = (id) => agents.value.find((agent) => agent.id === id)?.can_run ?? true;

/** Goes on with the token that this tab has kept. */
export async function resume() {
  account.value = await getAccount(token.peek());
}

/** Takes a JWT as it is, and trades anything else as an API key, which is not kept. @param {string} pasted */
export async function signIn(pasted) {
  const credential = pasted.trim().replace(/^bearer\s+/i, "");
  const bearer = /^eyJ[\w-]*\.[\w-]*\.[\w-]*$/.test(credential) ? credential : await tradeKey(credential);
  const arriving = await getAccount(bearer);
  const leaving = account.peek();
  keepToken(bearer);
  if (leaving && identityOf(leaving) !== identityOf(arriving)) {
    // Nothing of one caller's may stay in the page for the next.
    location.reload();
    return;
  }
  account.value = arriving;
  wake();
}

/** Leaves nothing behind: no token, no draft and no task. */
export function signOut() {
  sessionStorage.clear();
  // A reload, since the Back button could bring back a page that was only left.
  history.replaceState(null, "", location.pathname);
  location.reload();
}
