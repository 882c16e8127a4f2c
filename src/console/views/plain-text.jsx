// Text as it was written, which may be long and still growing.

import { useLayoutEffect, useRef } from "preact/hooks";

const LONG_PIECES = 8;
const HUGE_PIECES = 100;

/** Setting a text node anew would drop a selection in it, so text that has grown is appended. @param {{text: string}} props */
export function Piece({ text }) {
  const span = useRef(/** @type {HTMLSpanElement | null} */ (null));
  useLayoutEffect(() => {
    const node = span.current?.firstChild;
    if (node instanceof Text && text.startsWith(node.data)) node.appendData(text.slice(node.length));
    else span.current?.replaceChildren(text);
  }, [text]);
  return <span ref={span} />;
}

/** How much it costs to lay a text out whole. @param {string[]} pieces */
function lengthOf(pieces) {
  if (pieces.length > HUGE_PIECES) return "huge";
  return pieces.length > LONG_PIECES ? "long" : undefined;
}

/** @param {{pieces: string[]}} props */
export function PlainText({ pieces }) {
  return (
    <p class={lengthOf(pieces)}>
      {pieces.map((text) => (
        <Piece text={text} />
      ))}
    </p>
  );
}
