// The content of attached files. It is kept apart from the drafts, which are written at every key.

/** @import { Attachment } from "../types.js" */
import { randomId } from "../model/ids.js";
import { discard, keep, recall } from "./storage.js";

/** In base64 this leaves a megabyte of the tab's storage for what is typed. */
export const MAX_FILE_BYTES = 3_000_000;

/** Those that the tab's storage had no room for. @type {Map<string, string>} */
const unkept = new Map();

/** @param {File} file */
export const typeOf = (file) => file.type || "application/octet-stream";

/** @param {File} file @returns {Promise<string>} */
function readBase64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(";base64,").at(1) ?? "");
    reader.onerror = () => reject(new Error(`${file.name} could not be read. Is it a folder?`));
    reader.readAsDataURL(file);
  });
}

/** @param {File} file @param {number} keptBytes How much all drafts have attached already. @returns {Promise<Attachment>} */
export async function takeFile(file, keptBytes) {
  const id = randomId();
  const base64 = await readBase64(file);
  const isKept = keptBytes + file.size <= MAX_FILE_BYTES && keep(`file ${id}`, base64);
  if (!isKept) unkept.set(id, base64);
  return { id, name: file.name, type: typeOf(file), size: file.size };
}

/** Its base64, unless a reload has lost it. @param {Attachment} file */
export const contentOfFile = ({ id }) => unkept.get(id) ?? recall(`file ${id}`);

/** @param {Attachment} file */
export function dropFile({ id }) {
  unkept.delete(id);
  discard(`file ${id}`);
}

export const hasUnkeptFiles = () => unkept.size > 0;
