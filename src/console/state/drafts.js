// What has been written and not yet sent. Each task has its own draft, and so has the next new one.

/** @import { Signal } from "@preact/signals" */
/** @import { Attachment, Draft, Writing } from "../types.js" */
import { batch, signal } from "@preact/signals";
import { explain } from "../api/http.js";
import { dropFile, hasUnkeptFiles, MAX_FILE_BYTES, takeFile } from "./files.js";
import { isLeaving } from "./session.js";
import { discard, keep, namesAfter, recall } from "./storage.js";
import { uploadFile, uploads } from "./uploads.js";

/** In place of a task's id. */
export const NEW = "new";

/** @type {Writing} */
export const BLANK = { text: "", data: undefined, files: [] };

/** @type {Map<string, Signal<Draft>>} */
const drafts = new Map();
/** Those that the tab's storage had no room for. @type {Set<string>} */
const unkept = new Set();

/** The tasks that have something unsent. */
export const draftIds = signal(/** @type {Set<string>} */ (new Set()));

/** @param {Writing} writing */
export const isBlank = ({ text, data, files }) => !text.trim() && !data?.trim() && files.length === 0;

/** @param {string} id */
export function draftOf(id) {
  const draft = drafts.get(id) ?? signal(/** @type {Draft} */ (BLANK));
  drafts.set(id, draft);
  return draft;
}

export function restoreDrafts() {
  for (const id of namesAfter("draft ")) revise(id, JSON.parse(recall(`draft ${id}`) ?? "{}"));
  addEventListener("beforeunload", (event) => {
    // To stay would be to show one caller's drafts to the next.
    if (isLeaving.peek()) return;
    if (unkept.size > 0 || hasUnkeptFiles() || uploads.peek().length > 0) event.preventDefault();
  });
}

/** @param {string} id @param {Partial<Draft>} changes */
export function revise(id, changes) {
  const draft = { ...draftOf(id).peek(), ...changes };
  if (isBlank(draft)) draft.answering = undefined;
  const hasUnsent = !isBlank(draft) || draft.outgoing !== undefined;
  unkept.delete(id);
  if (!hasUnsent && !draft.agent) discard(`draft ${id}`);
  else if (!keep(`draft ${id}`, JSON.stringify({ ...draft, problem: undefined }))) unkept.add(id);

  batch(() => {
    draftOf(id).value = draft;
    if (draftIds.peek().has(id) === hasUnsent) return;
    draftIds.value = draftIds.peek().symmetricDifference(new Set([id]));
  });
}

/** Both writings as one, the earlier first. @param {Writing} earlier @param {Writing} later @returns {Writing} */
export function joined(earlier, later) {
  const data = [earlier.data, later.data].filter(Boolean);
  return {
    text: [earlier.text, later.text].filter(Boolean).join("\n"),
    data: data.length > 0 ? data.join("\n") : undefined,
    files: [...earlier.files, ...later.files],
  };
}

/** Puts one draft's writing after another's. @param {string} from @param {string} to */
export function moveDraft(from, to) {
  const moved = draftOf(from).peek();
  revise(from, BLANK);
  revise(to, joined(draftOf(to).peek(), moved));
}

/** @param {string} id */
export function dropDraft(id) {
  filesOf(draftOf(id).peek()).forEach(dropFile);
  revise(id, { ...BLANK, outgoing: undefined, withdrawn: undefined, problem: undefined });
}

/** @param {Draft} draft */
const filesOf = ({ files, outgoing }) => [...files, ...(outgoing?.files ?? [])];

/** Of those that travel in the message. @param {Attachment[]} files */
const bytesOf = (files) => files.reduce((sum, file) => sum + (file.url ? 0 : file.size), 0);

/** What does not fit in the message is uploaded. @param {string} id @param {File[]} files */
export async function attach(id, files) {
  const problems = [];
  for (const file of files) {
    const fits = bytesOf(draftOf(id).peek().files) + file.size <= MAX_FILE_BYTES;
    const keptBytes = bytesOf([...drafts.values()].flatMap((draft) => filesOf(draft.peek())));
    try {
      const taken = await (fits ? takeFile(file, keptBytes) : uploadFile(id, file));
      if (taken) revise(id, { files: [...draftOf(id).peek().files, taken] });
    } catch (error) {
      problems.push(explain(error));
    }
  }
  revise(id, { problem: problems.join(" ") });
}

/** @param {string} id @param {Attachment} file */
export function detach(id, file) {
  dropFile(file);
  const { files } = draftOf(id).peek();
  revise(id, { files: files.filter((each) => each.id !== file.id), problem: undefined });
}
