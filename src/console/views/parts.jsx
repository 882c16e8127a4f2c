// The parts of a message or an artifact: text, data and files.

/** @import { Part } from "../types.js" */
import { useMemo, useState } from "preact/hooks";
import { Abridged } from "./abridged.jsx";
import { Copy } from "./copy.jsx";
import { FileCard } from "./file-card.jsx";
import { Markdown } from "./markdown.jsx";
import { PlainText } from "./plain-text.jsx";
import { save } from "./save.js";

/** About a million characters. A page with more elements than those make would crawl. */
const MAX_MARKDOWN_PIECES = 500;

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

/** An agent's text is Markdown, unless it is a file or has another type. @param {Part} part */
const isMarkdown = ({ mediaType, filename }) => (mediaType ? /^text\/markdown\b/i.test(mediaType) : !filename);

/** @param {{part: Part, pieces: string[], isAgents: boolean}} props */
function TextView({ part, pieces, isAgents }) {
  const [isPlain, setPlain] = useState(false);
  const { filename } = part;
  const canFormat = isAgents && isMarkdown(part) && pieces.length <= MAX_MARKDOWN_PIECES;
  return (
    <>
      <div class="text">{canFormat && !isPlain ? <Markdown pieces={pieces} /> : <PlainText pieces={pieces} />}</div>
      {(isAgents || filename) && (
        <div class="text-tools">
          {canFormat && (
            <button class="quiet" aria-pressed={isPlain} onClick={() => setPlain(!isPlain)}>
              Plain text
            </button>
          )}
          {filename && (
            <button class="quiet" onClick={() => save(filename, pieces.join(""))}>
              Save {filename}
            </button>
          )}
          <Copy label="Copy" read={() => pieces.join("")} />
        </div>
      )}
    </>
  );
}

/** @param {Part} part @param {boolean} isAgents */
function payloadOf(part, isAgents) {
  if ("data" in part) return <Json value={part.data} />;
  return part.pieces ? <TextView part={part} pieces={part.pieces} isAgents={isAgents} /> : <FileCard part={part} />;
}

/** @param {{part: Part, isAgents: boolean}} props */
function PartView({ part, isAgents }) {
  return useMemo(
    () => (
      <>
        {payloadOf(part, isAgents)}
        <FoldedJson label="Part metadata" value={part.metadata} />
      </>
    ),
    [part],
  );
}

/** @param {{parts: Part[], isAgents: boolean}} props */
export function Parts({ parts, isAgents }) {
  return <Abridged items={parts} draw={(part, place) => <PartView key={place} part={part} isAgents={isAgents} />} />;
}
