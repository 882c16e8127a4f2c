// The parts of a message or an artifact: text, data and files.

/** @import { Part } from "../types.js" */
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { size } from "../model/format.js";
import { Abridged } from "./abridged.jsx";
import { Icon } from "./icon.jsx";
import { save } from "./save.js";

const PICTURE_TYPES = /^image\/(png|jpeg|gif|webp)$/i;
const LONG_PIECES = 8;
const HUGE_PIECES = 100;

/** Setting a text node anew would drop a selection in it, so text that has grown is appended. @param {{text: string}} props */
function Piece({ text }) {
  const span = useRef(/** @type {HTMLSpanElement | null} */ (null));
  useLayoutEffect(() => {
    const node = span.current?.firstChild;
    if (node instanceof Text && text.startsWith(node.data)) node.appendData(text.slice(node.length));
    else span.current?.replaceChildren(text);
  }, [text]);
  return <span ref={span} />;
}

/** @param {{value: unknown}} props */
function Json({ value }) {
  return useMemo(() => <pre>{JSON.stringify(value, null, 2)}</pre>, [value]);
}

/** @param {{label: string, value?: object}} props */
export function FoldedJson({ label, value }) {
  if (!value || Object.keys(value).length === 0) return null;
  return (
    <details>
      <summary>{label}</summary>
      <Json value={value} />
    </details>
  );
}

/** @param {string} base64 In either alphabet. */
function decoded(base64) {
  return Uint8Array.from(atob(base64.replaceAll("-", "+").replaceAll("_", "/")), (char) => char.charCodeAt(0));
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
  if (!/^https?:\/\//i.test(url)) return <span>{filename}</span>;
  return (
    <a href={url} target="_blank" rel="noopener noreferrer">
      {filename}
    </a>
  );
}

/** @param {{part: Part}} props */
function FileCard({ part }) {
  const { filename, mediaType = "", raw, url } = part;
  const bytes = raw === undefined ? undefined : size(Math.floor((raw.replace(/=+$/, "").length * 3) / 4));
  return (
    <div class="file">
      {raw && PICTURE_TYPES.test(mediaType) && (
        <img src={`data:${mediaType};base64,${raw}`} alt={filename ?? "A picture"} />
      )}
      <Icon name="file" />
      <FileName part={part} />
      <small>{[mediaType, bytes, url].filter(Boolean).join(" · ")}</small>
    </div>
  );
}

/** How much it costs to lay a text out whole. @param {string[]} pieces */
function lengthOf(pieces) {
  if (pieces.length > HUGE_PIECES) return "huge";
  return pieces.length > LONG_PIECES ? "long" : "";
}

/** @param {Part} part */
function payloadOf(part) {
  if ("data" in part) return <Json value={part.data} />;
  if (!part.pieces) return <FileCard part={part} />;
  return (
    <p class={`text ${lengthOf(part.pieces)}`}>
      {part.pieces.map((text) => (
        <Piece text={text} />
      ))}
    </p>
  );
}

/** @param {{part: Part}} props */
function PartView({ part }) {
  return useMemo(
    () => (
      <>
        {payloadOf(part)}
        <FoldedJson label="Part metadata" value={part.metadata} />
      </>
    ),
    [part],
  );
}

/** @param {{parts: Part[]}} props */
export function Parts({ parts }) {
  return <Abridged items={parts} draw={(part, place) => <PartView key={place} part={part} />} />;
}
