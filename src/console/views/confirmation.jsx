// The dialog that asks before something is erased. It stays open until that is done, or says why not.

/** @import { Question } from "../state/question.js" */
import { useSignal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import { explain } from "../api/http.js";
import { question } from "../state/question.js";
import { focusTitle } from "./focus.js";
import { Problem } from "./notices.jsx";

/** @param {{asked: Question}} props */
export function Confirmation({ asked }) {
  const dialog = useRef(/** @type {HTMLDialogElement | null} */ (null));
  const typed = useSignal("");
  const problem = useSignal("");
  const isBusy = useSignal(false);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const isReady = !isBusy.value && (!asked.asksForSubject || typed.value.trim() === asked.subject.trim());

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
      return;
    }
    if (question.peek() !== asked) return;
    dialog.current?.close();
    // The button that asked goes with what it has erased.
    focusTitle();
  }

  return (
    <dialog ref={dialog} class="card" aria-labelledby="question" aria-describedby="consequence" onClose={dismiss}>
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
          <button type="button" onClick={() => dialog.current?.close()}>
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
