// The console. `api/` calls the server, `model/` is pure, and `state/` holds all that the console knows.
// `views/` and `operator/` draw that state. Strings only ever become text, so nothing that a caller or an
// agent wrote is parsed as markup.

/*! Includes Preact and Preact Signals. Copyright (c) Jason Miller and the Preact team. MIT License.
    Includes Marked. Copyright (c) MarkedJS and Christopher Jeffrey. MIT License. */
import { computed, effect, untracked } from "@preact/signals";
import { render } from "preact";
import { restoreDrafts } from "./state/drafts.js";
import { keepLive } from "./state/live.js";
import { settleAnswers } from "./state/sending.js";
import { account, isLeaving } from "./state/session.js";
import { App } from "./views/app.jsx";
import { ignoreStrayClicks } from "./views/clicks.js";
import { Door } from "./views/door.jsx";

// Signing out reloads the page, so this turns true only once.
const isSignedIn = computed(() => account.value !== undefined);

effect(() => {
  if (!isSignedIn.value) return;
  untracked(() => {
    restoreDrafts();
    keepLive();
    settleAnswers();
  });
});

function Console() {
  if (isLeaving.value) return null;
  return isSignedIn.value ? <App /> : <Door />;
}

ignoreStrayClicks();
render(<Console />, /** @type {HTMLElement} */ (document.getElementById("root")));
