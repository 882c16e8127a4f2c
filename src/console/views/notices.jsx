// What stands in for content, or beside it: a problem, a wait, or nothing to show.

/** @import { ComponentChildren } from "preact" */
import { lapse } from "../api/credential.js";
import { wake } from "../state/pace.js";
import { Icon } from "./icon.jsx";

/** @param {{text?: string, children?: ComponentChildren}} props */
export function Problem({ text, children }) {
  if (!text) return null;
  return (
    <div class="problem" role="alert">
      <Icon name="alert" />
      <p>{text}</p>
      {children}
    </div>
  );
}

/** A problem that a loop will try to get past. An expired token has a notice of its own. @param {{text?: string}} props */
export function Interruption({ text }) {
  if (lapse.value) return null;
  return (
    <Problem text={text}>
      <button class="plain" onClick={wake}>
        Try now
      </button>
    </Problem>
  );
}

/** @param {{what: string}} props */
export function Loading({ what }) {
  return (
    <div class="loading" role="status">
      <span class="unseen">Loading {what}</span>
      <i />
      <i />
      <i />
    </div>
  );
}

/** @param {{title: string, children?: ComponentChildren}} props */
export function Empty({ title, children }) {
  return (
    <div class="empty">
      <b>{title}</b>
      {children && <p>{children}</p>}
    </div>
  );
}
