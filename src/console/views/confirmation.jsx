// The dialog that asks before something is erased. It stays open until that is done, or says why not.

/** @import { Question } from "../state/question.js" */
import { useSignal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import { explain } from "../api/http.js";
import { question } from "../state/question.js";
import { focusTitle } from "./focus.js";
import { Problem } from "./notices.jsx";

/** Nobody can see how many spaces a name has. @param {string} name */
const spaced = (name) => name.trim().replace(/\s+/g, " ");

/** @param {{asked: Question}} props */
export function Confirmation({ asked }) {
  const dialog = useRef(/** @type {HTMLDialogElement | null} */ (null));
  const typed = useSignal("");
  const problem = useSignal(asked.problem ?? "");
  const isBusy = useSignal(false);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const isReady = !isBusy.value && (!asked.asksForSubject || spaced(typed.value) === spaced(asked.subject));

  function dismiss() {
    if (question.peek() === asked) question.value = undefined;
  }

  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    if (!isReady) return;
    isBusy.value = true;
    problem.value = "";
    try {
      await asked.act();
    } catch (error) {
      problem.value = explain(error);
      isBusy.value = false;
      // A browser lets the Back button, or a second Escape, close any dialog.
      if (question.peek() !== asked) question.value = { ...asked, problem: problem.value };
      return;
    }
    if (question.peek() !== asked) return;
    dialog.current?.close();
    // The button that asked goes with what it has erased.
    focusTitle();
  }

  return (
    <dialog
      ref={dialog}
      class="card"
      aria-labelledby="question"
      aria-describedby="consequence"
      onCancel={(event) => isBusy.value && event.preventDefault()}
      onClose={dismiss}
    >
      <form onSubmit={submit}>
        <h2 id="question">{asked.title}</h2>
        <div id="consequence">
          <blockquote>{asked.subject}</blockquote>
          <p>{asked.consequence}</p>
        </div>
        {asked.asksForSubject && (
          <label class="field">
            Type the name to confirm
            <input
              autocomplete="off"
              autocapitalize="off"
              spellcheck={false}
              onInput={(event) => (typed.value = event.currentTarget.value)}
            />
          </label>
        )}
        <Problem text={problem.value} />
        <div class="buttons">
          <small role="status">{isBusy.value && "Under way. It cannot be stopped now."}</small>
          <button type="button" aria-disabled={isBusy.value} onClick={() => isBusy.value || dialog.current?.close()}>
            Keep
          </button>
          <button class="danger" aria-disabled={!isReady}>
            {asked.verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}
