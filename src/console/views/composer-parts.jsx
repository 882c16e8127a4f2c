// What a composer holds besides its text: data, files, and a message that is on its way.

/** @import { Attachment, Outgoing } from "../types.js" */
import { useLayoutEffect, useRef } from "preact/hooks";
import { size } from "../model/format.js";
import { detach } from "../state/drafts.js";
import { takeBack } from "../state/sending.js";
import { uploadsFor } from "../state/uploads.js";
import { focusMessage } from "./focus.js";
import { Icon } from "./icon.jsx";
import { Problem } from "./notices.jsx";

/** @param {{label: string, onRemove: () => void}} props */
function Remove({ label, onRemove }) {
  function remove() {
    focusMessage();
    onRemove();
  }
  return (
    <button type="button" class="quiet remove" aria-label={label} onClick={remove}>
      <Icon name="close" />
    </button>
  );
}

/** @param {{data: string, onChange: (data: string | undefined) => void}} props */
export function DataEditor({ data, onChange }) {
  const field = useRef(/** @type {HTMLTextAreaElement | null} */ (null));
  useLayoutEffect(() => {
    if (data === "") field.current?.focus();
  }, []);
  return (
    <div class="data">
      <textarea
        ref={field}
        aria-label="JSON data"
        placeholder='{"key": "value"}'
        spellcheck={false}
        autocapitalize="off"
        value={data}
        onInput={(event) => onChange(event.currentTarget.value)}
      />
      <Remove label="Remove the data" onRemove={() => onChange(undefined)} />
    </div>
  );
}

/** @param {{id: string, files: Attachment[]}} props */
export function Attachments({ id, files }) {
  if (files.length === 0) return null;
  return (
    <ul class="attachments" aria-label="Attached files">
      {files.map((file) => (
        <li key={file.id}>
          <Icon name="file" />
          <span>{file.name}</span>
          <small>{size(file.size)}</small>
          <Remove label={`Remove ${file.name}`} onRemove={() => detach(id, file)} />
        </li>
      ))}
    </ul>
  );
}

/** @param {{id: string}} props */
export function Uploads({ id }) {
  const underWay = uploadsFor(id);
  if (underWay.length === 0) return null;
  return (
    <ul class="attachments" aria-label="Uploads">
      {underWay.map(({ id, file, sent, cancel }) => (
        <li key={id}>
          <span>{file.name}</span>
          <progress aria-label={`Uploading ${file.name}`} max={file.size} value={sent.value} />
          <Remove label={`Cancel the upload of ${file.name}`} onRemove={cancel} />
        </li>
      ))}
    </ul>
  );
}

/** @param {{id: string, outgoing: Outgoing, isSending: boolean}} props */
export function Unconfirmed({ id, outgoing, isSending }) {
  const { text, data, files, setback = "" } = outgoing;
  const extras = [...(data?.trim() ? ["JSON data"] : []), ...files.map((file) => file.name)];
  function edit() {
    takeBack(id);
    focusMessage();
  }
  return (
    <div class="outgoing" role="group" aria-label="Outgoing message">
      <blockquote>{text}</blockquote>
      {extras.length > 0 && <small>{extras.join(", ")}</small>}
      {!isSending && (
        <Problem text={`${setback} This message may not have arrived.`}>
          <button type="button" class="plain" onClick={edit}>
            Edit
          </button>
        </Problem>
      )}
    </div>
  );
}
