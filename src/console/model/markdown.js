// A growing Markdown text, as blocks. All but the last few are settled, so a chunk costs as much as those.

/** @import { Token, Tokenizer } from "marked" */
import { Marked } from "marked";

/** From a block that is longer than this, the text stays plain: to read it again for each chunk would stall the page. */
const MAX_BLOCK_CHARS = 32_000;
/** What comes next can still join a block to the one before it, across the gap between them. */
const OPEN_BLOCKS = 4;

const noMatch = () => undefined;

/** @param {string} row */
const cellsIn = (row) =>
  row
    .trim()
    .replace(/^\||\|$/g, "")
    .split(/(?<!\\)\|/).length;

/**
 * Marked drops the cells that a row has too many, and pads a short row, so that 10 KB can make millions.
 * @this {Tokenizer} @param {string} text
 */
function onlySoundTables(text) {
  const [whole, , ruler, body = ""] = this.rules.block.table.exec(text) ?? [];
  if (!whole) return undefined;
  const [columns, rows] = [cellsIn(ruler), body.split("\n")];
  const isSound = columns * rows.length <= whole.length && rows.every((row) => cellsIn(row) <= columns);
  // False leaves it to Marked.
  return isSound ? false : undefined;
}

/** HTML reads as any other text. So does a link's definition, since it would change blocks that are settled. */
const tokenizer = { html: noMatch, tag: noMatch, def: noMatch, table: onlySoundTables };
const markdown = new Marked({ gfm: true, breaks: true, tokenizer });

/**
 * @typedef {{raw: string, token?: Token}} Block With no token it is plain text.
 * @typedef {{settled: Block[], settledText: string, open: Block[]}} Reading
 */

/** @type {Reading} */
export const UNREAD = { settled: [], settledText: "", open: [] };

/** @param {string} text @returns {Block[]} */
function blocksOf(text) {
  try {
    return markdown.lexer(text).map((token) => ({ raw: token.raw, token }));
  } catch {
    // It is nested more deeply than the stack goes.
    return [{ raw: text }];
  }
}

/** @param {Reading} before @param {string} written @returns {Reading} */
export function read(before, written) {
  const text = written.replace(/\r\n?/g, "\n");
  let { settled, settledText } = text.startsWith(before.settledText) ? before : UNREAD;
  for (;;) {
    const rest = text.slice(settledText.length);
    const blocks = blocksOf(rest.slice(0, MAX_BLOCK_CHARS));
    const isWhole = rest.length <= MAX_BLOCK_CHARS;
    const done = blocks.slice(0, isWhole ? -OPEN_BLOCKS : -1);
    const doneText = done.map(({ raw }) => raw).join("");
    if (!doneText || !rest.startsWith(doneText))
      return { settled, settledText, open: isWhole ? blocks : [{ raw: rest }] };
    settled = [...settled, ...done];
    settledText += doneText;
    if (isWhole) return { settled, settledText, open: blocks.slice(done.length) };
  }
}
