// Signing in: at the start, and again when the token has run out.

import { useSignal } from "@preact/signals";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { lapse, token } from "../api/credential.js";
import { explain, statusOf } from "../api/http.js";
import { draftIds } from "../state/drafts.js";
import { pause, start } from "../state/pace.js";
import { question } from "../state/question.js";
import { account, identify, identityOf, isChangingToken, resume, signIn } from "../state/session.js";
import { focusMain } from "./focus.js";
import { Problem } from "./notices.jsx";

const RECONNECT_MS = 2000;

/** Says whether it has signed in. It asks first if that would put drafts out of sight. @param {string} pasted */
async function offer(pasted) {
  const { bearer, arriving } = await identify(pasted);
  const leaving = account.peek();
  if (!leaving || identityOf(leaving) === identityOf(arriving) || draftIds.peek().size === 0) {
    signIn(bearer, arriving);
    return true;
  }
  question.value = {
    title: "This token is another caller's",
    subject: arriving.caller.sub,
    consequence: `Your drafts stay with ${leaving.caller.sub}. They are hidden until that caller gives a token in this tab.`,
    verb: "Change caller",
    act: () => signIn(bearer, arriving),
  };
  return false;
}

/** @param {{takesFocus?: boolean, onSignedIn?: () => void}} props */
function SignInForm({ takesFocus, onSignedIn }) {
  const field = useRef(/** @type {HTMLInputElement | null} */ (null));
  const problem = useSignal("");
  const isBusy = useSignal(false);
  useLayoutEffect(() => {
    if (takesFocus) field.current?.focus();
  }, []);

  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    if (isBusy.value) return;
    isBusy.value = true;
    problem.value = "";
    try {
      if (await offer(field.current?.value ?? "")) onSignedIn?.();
    } catch (error) {
      problem.value = explain(error);
    }
    isBusy.value = false;
  }

  return (
    <form class="sign-in" onSubmit={submit}>
      <label for="credential">Token or API key</label>
      <input id="credential" ref={field} type="password" autocomplete="off" required />
      <button class="primary" aria-disabled={isBusy.value}>
        {isBusy.value ? "Connecting…" : "Connect"}
      </button>
      <Problem text={problem.value} />
    </form>
  );
}

export function Door() {
  const trouble = useSignal("");
  const isResuming = token.value !== "" && !lapse.value;

  /** @param {AbortSignal} stop */
  async function keepTrying(stop) {
    while (!stop.aborted) {
      try {
        return await resume();
      } catch (error) {
        if (statusOf(error) !== 401) trouble.value = `${explain(error)} Trying again…`;
        await pause(RECONNECT_MS, stop);
      }
    }
  }
  useEffect(() => (isResuming ? start(keepTrying) : undefined), [isResuming]);

  const isWaiting = isResuming && !trouble.value;
  return (
    <main class="door">
      <div class="card">
        <img src="/console/icon.svg" alt="" width="48" height="48" />
        <h1>a2a-edge console</h1>
        <p role="status">{isWaiting ? "Connecting…" : "Send a task, and watch it run to its end."}</p>
        <Problem text={lapse.value ? `${lapse.value} Your drafts are kept.` : trouble.value} />
        {!isWaiting && (
          <>
            <SignInForm takesFocus />
            <small>
              On a local server, use the API key that it prints when it starts. The token stays in this tab.
            </small>
          </>
        )}
      </div>
    </main>
  );
}

/** It leaves the focus alone, or the rest of a sentence would be typed into it. */
export function Lapse() {
  if (!lapse.value && !isChangingToken.value) return null;
  return (
    <section class="lapse" aria-label="Sign in again">
      <p role="alert">
        <b>{lapse.value}</b> What you have written is kept.
      </p>
      <SignInForm takesFocus={!lapse.value} onSignedIn={focusMain} />
    </section>
  );
}
