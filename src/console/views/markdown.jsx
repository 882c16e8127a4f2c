// Draws Markdown from its tokens. No string is ever parsed as markup, and nothing is fetched from elsewhere.

/** @import { MarkedToken, Token, Tokens } from "marked" */
/** @import { ComponentChild } from "preact" */
/** @import { Block } from "../model/markdown.js" */
import { h } from "preact";
import { useMemo, useRef } from "preact/hooks";
import { read, UNREAD } from "../model/markdown.js";
import { extended } from "../model/pieces.js";
import { Copy } from "./copy.jsx";
import { isInlinePicture, isWebUrl, OutwardLink } from "./file-card.jsx";
import { Piece, PlainText } from "./plain-text.jsx";

const MAX_DEPTH = 24;
const ENTITY = /&#?\w{1,32};/g;

/** Only the entity itself goes to the parser. @param {string} text */
function unescaped(text) {
  return text.replace(
    ENTITY,
    (entity) => new DOMParser().parseFromString(`<body>${entity}`, "text/html").body.textContent,
  );
}

/** @param {{token: Tokens.Table, draw: (tokens: Token[]) => ComponentChild}} props */
function Grid({ token, draw }) {
  /** @param {Tokens.TableCell[]} cells @param {"th" | "td"} tag */
  const row = (cells, tag) => (
    <tr>{cells.map(({ align, tokens }) => h(tag, { style: { textAlign: align } }, draw(tokens)))}</tr>
  );
  return (
    <div class="grid" role="group" aria-label="Table" tabindex={0}>
      <table>
        <thead>{row(token.header, "th")}</thead>
        <tbody>{token.rows.map((cells) => row(cells, "td"))}</tbody>
      </table>
    </div>
  );
}

/** An address that stands bare in the text has no entities. @param {Tokens.Link | Tokens.Image} token */
const addressOf = ({ raw, href }) => (/^!?\[/.test(raw) ? unescaped(href) : href);

/** @param {{code: string}} props */
function Code({ code }) {
  return (
    <div class="code">
      <pre>
        <Piece text={code} />
      </pre>
      <div class="text-tools">
        <Copy label="Copy code" read={() => code} />
      </div>
    </div>
  );
}

/** @param {Token} given @param {number} depth @returns {ComponentChild} */
function drawToken(given, depth) {
  const token = /** @type {MarkedToken} */ (given);
  if (depth > MAX_DEPTH) return token.raw;
  const draw = (/** @type {Token[]} */ tokens) => tokens.map((inner) => drawToken(inner, depth + 1));
  switch (token.type) {
    case "space":
      return null;
    case "text":
      return token.tokens ? draw(token.tokens) : <Piece text={unescaped(token.raw)} />;
    case "escape":
      return token.text;
    case "paragraph":
      return <p>{draw(token.tokens)}</p>;
    case "heading":
      // The page and the thread have the first two levels.
      return h(`h${Math.min(token.depth + 2, 6)}`, null, draw(token.tokens));
    case "strong":
    case "em":
    case "del":
    case "blockquote":
      return h(token.type, null, draw(token.tokens));
    case "br":
      return "\n";
    case "hr":
      return <hr />;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "codespan":
      return <code>{token.text}</code>;
    case "code":
      return <Code code={token.text} />;
    case "table":
      return <Grid token={token} draw={draw} />;
    case "list":
      return token.ordered ? <ol start={Number(token.start)}>{draw(token.items)}</ol> : <ul>{draw(token.items)}</ul>;
    case "list_item":
      return <li>{draw(token.tokens)}</li>;
    case "image":
      if (isInlinePicture(token.href)) return <img src={token.href} alt={token.text} />;
      return isWebUrl(token.href) ? (
        <OutwardLink url={addressOf(token)}>{token.text || token.href}</OutwardLink>
      ) : (
        token.raw
      );
    case "link":
      return isWebUrl(token.href) ? <OutwardLink url={addressOf(token)}>{draw(token.tokens)}</OutwardLink> : token.raw;
    default:
      return token.raw;
  }
}

/** A paragraph with no markup is drawn as one that is too long to read is, so a selection outlasts its growth. @param {Block} block */
function drawBlock({ raw, token }) {
  if (!token) return <PlainText pieces={extended([], raw)} />;
  const inner = token.type === "paragraph" ? token.tokens : undefined;
  const isBare = inner?.every(({ type }) => type === "text" || type === "br") && !raw.includes("&");
  return isBare ? <PlainText pieces={extended([], raw.replace(/\n$/, ""))} /> : drawToken(token, 0);
}

/** @param {{pieces: string[]}} props */
export function Markdown({ pieces }) {
  const reading = useRef(UNREAD);
  // Preact passes over a node that it has drawn before.
  const drawn = useMemo(() => /** @type {WeakMap<Block, ComponentChild>} */ (new WeakMap()), []);
  reading.current = read(reading.current, pieces.join(""));
  const blocks = [...reading.current.settled, ...reading.current.open];
  for (const block of blocks) {
    if (!drawn.has(block)) drawn.set(block, drawBlock(block));
  }
  return <>{blocks.map((block) => drawn.get(block))}</>;
}
