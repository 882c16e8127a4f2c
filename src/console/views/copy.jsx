// A button that copies a text, and says how that went.

import { useSignal } from "@preact/signals";

/** @param {{label: string, read: () => string}} props */
export function Copy({ label, read }) {
  const outcome = useSignal("");
  async function copy() {
    try {
      await navigator.clipboard.writeText(read());
      outcome.value = "Copied.";
    } catch {
      outcome.value = "The browser would not copy it.";
    }
  }
  return (
    <>
      <button class="quiet" onClick={copy} onBlur={() => (outcome.value = "")}>
        {label}
      </button>
      <small aria-live="polite">{outcome}</small>
    </>
  );
}
