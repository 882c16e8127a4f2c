// Who is signed in, and what they may do.

/** @import { Account } from "../types.js" */
import { computed, signal } from "@preact/signals";
import { keepToken, token } from "../api/credential.js";
import { getAccount, tradeKey } from "../api/tasks.js";
import { wake } from "./pace.js";

export const account = signal(/** @type {Account | undefined} */ (undefined));

/** The page is about to be loaded afresh. Until then it shows nothing, and stores nothing more. */
export const isLeaving = signal(false);

export const agents = computed(() => account.value?.agents ?? []);
export const runnableAgents = computed(() => agents.value.filter((agent) => agent.can_run));
export const canOperate = computed(() => account.value?.caller.can_operate ?? false);

/** @param {Account} someone */
export const identityOf = ({ caller }) => `${caller.owner} ${encodeURIComponent(caller.sub)}`;

/** An agent that is gone from the settings is left for the server to judge. @param {string} id */
export const canRun = (id) => agents.value.find((agent) => agent.id === id)?.can_run ?? true;

/** To cancel and delete its tasks. @param {string} id */
export const canManage = (id) => agents.value.find((agent) => agent.id === id)?.can_manage ?? true;

/** The form for another token has been asked for. */
export const isChangingToken = signal(false);

/** Goes on with the token that this tab has kept. */
export async function resume() {
  const kept = token.peek();
  const resumed = await getAccount(kept);
  // Someone may have signed in while the server was slow.
  if (token.peek() === kept) account.value = resumed;
}

/** Nothing of one caller's may stay in the page for the next. */
function leave() {
  isLeaving.value = true;
  // A reload, since the Back button could bring back a page that was only left.
  location.reload();
}

/** Takes a JWT as it is, and trades anything else as an API key, which is not kept. @param {string} pasted */
export async function identify(pasted) {
  const credential = pasted.trim().replace(/^bearer\s+/i, "");
  const bearer = /^eyJ[\w-]*\.[\w-]*\.[\w-]*$/.test(credential) ? credential : await tradeKey(credential);
  return { bearer, arriving: await getAccount(bearer) };
}

/** @param {string} bearer @param {Account} arriving */
export function signIn(bearer, arriving) {
  const leaving = account.peek();
  keepToken(bearer);
  if (leaving && identityOf(leaving) !== identityOf(arriving)) return leave();
  account.value = arriving;
  isChangingToken.value = false;
  wake();
}

/** Leaves nothing behind: no token, no draft and no task. */
export function signOut() {
  sessionStorage.clear();
  history.replaceState(null, "", location.pathname);
  leave();
}
