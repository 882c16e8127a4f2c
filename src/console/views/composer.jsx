// Where a message is written. All that it shows is one task's draft.

/** @import { Writing } from "../types.js" */
import { useSignal } from "@preact/signals";
import { useEffect, useRef } from "preact/hooks";
import { attach, draftOf, isBlank, revise } from "../state/drafts.js";
import { planOf } from "../state/plan.js";
import { send, underWay } from "../state/sending.js";
import { Attachments, DataEditor, Unconfirmed, Uploads } from "./composer-parts.jsx";
import { focusMessage } from "./focus.js";
import { Icon } from "./icon.jsx";
import { Problem } from "./notices.jsx";

/** On a touch screen Enter is the only way to a new line. */
const touchScreen = matchMedia("(pointer: coarse)");

/** @param {{id: string}} props */
export function Composer({ id }) {
  const picker = useRef(/** @type {HTMLInputElement | null} */ (null));
  const isDraggedOver = useSignal(false);
  const draft = draftOf(id).value;
  const plan = planOf(id);
  const isSending = draft.outgoing !== undefined && underWay.value.has(draft.outgoing.key);
  const canSend = plan.aim !== undefined && !isSending && (plan.again !== undefined || !isBlank(draft));
  // What is written behind an answer that is on its way is not for the same question.
  const openQuestion = draft.outgoing ? undefined : plan.aim?.turn;
  const answering = isBlank(draft) ? openQuestion : draft.answering;

  /** @param {Partial<Writing>} changes */
  function write(changes) {
    revise(id, { ...changes, answering, problem: undefined });
  }

  /** @param {FileList | null | undefined} files */
  async function addFiles(files) {
    if (!files?.length) return;
    await attach(id, [...files]);
    revise(id, { answering });
  }

  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    focusMessage();
    send(id);
  }

  /** @param {KeyboardEvent} event */
  function sendOnEnter(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || touchScreen.matches) return;
    event.preventDefault();
    if (!plan.isChanged) send(id);
  }

  /** @param {DragEvent} event */
  function drag(event) {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    isDraggedOver.value = event.type === "dragover";
    if (event.type === "drop") addFiles(event.dataTransfer.files);
  }

  // Anywhere on the page, or the browser would leave it to open the file.
  useEffect(() => {
    const types = /** @type {const} */ (["dragover", "dragleave", "drop"]);
    types.forEach((type) => addEventListener(type, drag));
    return () => types.forEach((type) => removeEventListener(type, drag));
  });

  /** A spreadsheet's cells come as text and as a picture, and the text is what is meant. @param {ClipboardEvent} event */
  function paste({ clipboardData }) {
    if (!clipboardData?.types.includes("text/plain")) addFiles(clipboardData?.files);
  }

  return (
    <form class="composer" onSubmit={submit}>
      {draft.outgoing && <Unconfirmed id={id} outgoing={draft.outgoing} isSending={isSending} />}
      <Problem text={draft.problem} />
      <div class={isDraggedOver.value ? "box target" : "box"}>
        <textarea
          id="message"
          rows={1}
          aria-label="Message"
          aria-describedby="hint"
          placeholder={plan.aim?.taskId && !plan.again ? "Answer the agent" : "Write a message"}
          value={draft.text}
          onInput={(event) => write({ text: event.currentTarget.value })}
          onKeyDown={sendOnEnter}
          onPaste={paste}
        />
        {draft.data !== undefined && <DataEditor data={draft.data} onChange={(data) => write({ data })} />}
        <Attachments id={id} files={draft.files} />
        <Uploads id={id} />
        <div class="tools">
          <button type="button" class="quiet" onClick={() => picker.current?.click()}>
            <Icon name="clip" /> Attach
          </button>
          {draft.data === undefined && (
            <button type="button" class="quiet" onClick={() => write({ data: "" })}>
              <Icon name="data" /> JSON
            </button>
          )}
          <button class="primary" aria-disabled={!canSend} aria-describedby="hint">
            {isSending ? "Sending…" : plan.label}
          </button>
        </div>
      </div>
      <p id="hint" class={plan.isChanged ? "hint changed" : "hint"} aria-live="polite">
        {isSending ? "You can go on writing." : plan.hint}
      </p>
      <input
        ref={picker}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget }) => {
          addFiles(currentTarget.files);
          // So that the same file can be picked again.
          currentTarget.value = "";
        }}
      />
    </form>
  );
}
