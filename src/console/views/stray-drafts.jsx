// The way to each draft that has no row: its task is filtered out, far down the list, or gone.

import { useComputed } from "@preact/signals";
import { draftIds, draftOf, NEW } from "../state/drafts.js";
import { canList, listing } from "../state/live.js";
import { filteredHref } from "../state/route.js";

const EXCERPT_CHARS = 80;

/** @param {string} id */
function excerptOf(id) {
  const draft = draftOf(id).value;
  const { text, data, files } = draft.outgoing ?? draft;
  return (text.trim() || data?.trim() || files.at(0)?.name)?.slice(0, EXCERPT_CHARS);
}

/** @param {{id: string}} props */
function DraftLink({ id }) {
  const excerpt = useComputed(() => excerptOf(id));
  return (
    <a href={filteredHref({ task: id })} data-task={id}>
      <em>Draft</em>
      <span>{excerpt}</span>
    </a>
  );
}

export function StrayDrafts() {
  const { rows, isLoaded, problem } = listing.value;
  if (canList.value && !isLoaded.value && !problem.value) return null;
  const listed = new Set(rows.value.map((task) => task.id));
  const strays = [...draftIds.value].filter((id) => id !== NEW && !listed.has(id));
  if (strays.length === 0) return null;
  return (
    <section class="strays" aria-label="Drafts for tasks that are not listed">
      {strays.map((id) => (
        <DraftLink key={id} id={id} />
      ))}
    </section>
  );
}
