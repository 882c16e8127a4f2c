// Making a key, and showing it the one time that it can be seen.

/** @import { Key } from "../api/admin.js" */
import { useSignal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import { dayOf } from "../model/usage.js";
import { isMakingKey, keyForm, keyProblem, madeKey, submitKeyForm } from "../state/keys.js";
import { now } from "../state/pace.js";
import { agents } from "../state/session.js";
import { focusTitle } from "../views/focus.js";
import { Problem } from "../views/notices.jsx";

/** @param {{made: Key & {key: string}}} props */
function MadeKey({ made }) {
  const field = useRef(/** @type {HTMLInputElement | null} */ (null));
  const note = useSignal("");
  useLayoutEffect(() => field.current?.focus(), []);

  async function copy() {
    try {
      await navigator.clipboard.writeText(made.key);
      note.value = "Copied.";
    } catch {
      field.current?.focus();
      note.value = "The browser would not copy it. It is selected for you.";
    }
  }

  function dismiss() {
    focusTitle();
    madeKey.value = undefined;
  }

  return (
    <div class="panel made">
      <h2>The new key for {made.org}</h2>
      <p>Copy it now. The server keeps only its hash, so it cannot be shown again.</p>
      <div class="toolbar">
        <input ref={field} aria-label="New key" readonly value={made.key} onFocus={() => field.current?.select()} />
        <button class="primary" onClick={copy}>
          Copy
        </button>
        <button onClick={dismiss}>Done</button>
        <small role="status">{note}</small>
      </div>
    </div>
  );
}

/** @param {{name: "org" | "name" | "lastDay", label: string, isOptional?: boolean, isDay?: boolean}} props */
function Field({ name, label, isOptional, isDay }) {
  /** @type {{type: "date", min: string} | {type: "text"}} */
  const kind = isDay ? { type: "date", min: dayOf(now.value) } : { type: "text" };
  return (
    <label class="field">
      <span>
        {label} {isOptional && <small>optional</small>}
      </span>
      <input
        {...kind}
        required={!isOptional}
        autocomplete="off"
        autocapitalize="off"
        value={keyForm.value[name]}
        onInput={(event) => (keyForm.value = { ...keyForm.value, [name]: event.currentTarget.value })}
      />
    </label>
  );
}

/** @param {{scope: string, meaning?: string}} props */
function Scope({ scope, meaning }) {
  const { scopes } = keyForm.value;
  const isPicked = scopes.includes(scope);
  const toggled = isPicked ? scopes.filter((other) => other !== scope) : [...scopes, scope];
  return (
    <label>
      <input
        type="checkbox"
        checked={isPicked}
        onChange={() => (keyForm.value = { ...keyForm.value, scopes: toggled })}
      />
      <code>{scope}</code> <small>{meaning}</small>
    </label>
  );
}

function Scopes() {
  return (
    <fieldset class="scopes">
      <legend>Scopes</legend>
      <Scope scope="agents:read" meaning="read the org's tasks" />
      <Scope scope="agents:run" meaning="send, cancel and delete" />
      <Scope scope="tasks:own" meaning="see only this key's tasks" />
      <details>
        <summary>For one agent</summary>
        {agents.value.map(({ id }) => (
          <div key={id}>
            <Scope scope={`agents:${id}:read`} />
            <Scope scope={`agents:${id}:run`} />
            <Scope scope={`agents:${id}:serve`} meaning="a runner, which gets every customer's jobs" />
          </div>
        ))}
      </details>
    </fieldset>
  );
}

/** @param {{onSent: () => void}} props */
export function KeyForm({ onSent }) {
  if (madeKey.value) return <MadeKey made={madeKey.value} />;

  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    await submitKeyForm();
    onSent();
  }
  return (
    <form class="panel" onSubmit={submit}>
      <h2>Make a key</h2>
      <div class="fields">
        <Field name="org" label="Customer's org" />
        <Field name="name" label="Name" isOptional />
        <Field name="lastDay" label="Last day" isDay isOptional />
      </div>
      <Scopes />
      <div class="toolbar">
        <button class="primary" aria-disabled={isMakingKey.value}>
          Make key
        </button>
      </div>
      <Problem text={keyProblem.value} />
    </form>
  );
}
