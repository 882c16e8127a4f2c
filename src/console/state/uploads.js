// Files that are on their way to the server's bucket.

/** @import { Signal } from "@preact/signals" */
/** @import { Attachment } from "../types.js" */
import { signal } from "@preact/signals";
import { explain } from "../api/http.js";
import { MAX_UPLOAD_BYTES, upload } from "../api/uploads.js";
import { randomId } from "../model/ids.js";
import { typeOf } from "./files.js";

/** @typedef {{id: string, draft: string, file: File, sent: Signal<number>, cancel: () => void}} Upload */

export const uploads = signal(/** @type {Upload[]} */ ([]));

/** @param {string} draft */
export const uploadsFor = (draft) => uploads.value.filter((each) => each.draft === draft);

/** Gives nothing if it is cancelled. @param {string} draft @param {File} file @returns {Promise<Attachment | undefined>} */
export async function uploadFile(draft, file) {
  if (file.size > MAX_UPLOAD_BYTES) throw new Error(`${file.name} is too large: a file is at most 100 MiB.`);
  const stopper = new AbortController();
  const [id, type, sent] = [randomId(), typeOf(file), signal(0)];
  uploads.value = [...uploads.peek(), { id, draft, file, sent, cancel: () => stopper.abort() }];
  try {
    const url = await upload(file, type, (bytes) => (sent.value = bytes), stopper.signal);
    return { id, name: file.name, type, size: file.size, url };
  } catch (error) {
    if (stopper.signal.aborted) return undefined;
    throw new Error(`${file.name} was not uploaded. ${explain(error)}`, { cause: error });
  } finally {
    uploads.value = uploads.peek().filter((each) => each.id !== id);
  }
}
