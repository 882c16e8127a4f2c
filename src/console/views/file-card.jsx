// A file in a message: shown if it is a picture that needs no other host, and else saved or linked.

/** @import { ComponentChildren } from "preact" */
/** @import { Part } from "../types.js" */
import { size } from "../model/format.js";
import { Icon } from "./icon.jsx";
import { save } from "./save.js";

const PICTURE_TYPES = /^image\/(png|jpeg|gif|webp)$/i;
const INLINE_URL = /^data:([^,;]*)[^,]*;base64,([\w+/=-]*)$/i;

/** @param {string} url */
export const isWebUrl = (url) => /^https?:\/\//i.test(url);

/** @param {string} url */
export const isInlinePicture = (url) => PICTURE_TYPES.test(INLINE_URL.exec(url)?.[1] ?? "");

/** @param {{url: string, children: ComponentChildren}} props */
export function OutwardLink({ url, children }) {
  return (
    <a href={url} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

/** @param {string} base64 In either alphabet. */
function decoded(base64) {
  return Uint8Array.from(atob(base64.replaceAll("-", "+").replaceAll("_", "/")), (char) => char.charCodeAt(0));
}

/** A `data:` URL is the file itself. @param {Part} part @returns {Part} */
function unpacked(part) {
  const [, mediaType, raw] = INLINE_URL.exec(part.url ?? "") ?? [];
  return raw === undefined ? part : { filename: part.filename, mediaType: mediaType || part.mediaType, raw };
}

/** @param {Part} part */
function pictureOf({ mediaType = "", raw, url }) {
  if (!PICTURE_TYPES.test(mediaType)) return undefined;
  if (raw) return `data:${mediaType};base64,${raw}`;
  return url?.startsWith(`${location.origin}/a2a/files/`) ? url : undefined;
}

/** @param {{part: Part}} props */
function FileName({ part: { filename = "Unnamed file", raw, url = "" } }) {
  if (raw !== undefined) {
    return (
      <button class="plain" onClick={() => save(filename, decoded(raw))}>
        {filename}
      </button>
    );
  }
  return isWebUrl(url) ? <OutwardLink url={url}>{filename}</OutwardLink> : <span>{filename}</span>;
}

/** @param {{part: Part}} props */
export function FileCard({ part: given }) {
  const part = unpacked(given);
  const { filename, mediaType, raw, url } = part;
  const bytes = raw === undefined ? undefined : size(Math.floor((raw.replace(/=+$/, "").length * 3) / 4));
  const picture = pictureOf(part);
  return (
    <div class="file">
      {picture && <img src={picture} alt={filename ?? "A picture"} />}
      <Icon name="file" />
      <FileName part={part} />
      <small>{[mediaType, bytes, url].filter(Boolean).join(" · ")}</small>
    </div>
  );
}
