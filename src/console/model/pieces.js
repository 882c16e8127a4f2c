// A long text is held, and laid out, in pieces. A chunk then costs as much as the last piece, however
// long the text has grown.

const PIECE_CHARS = 2000;

/**
 * Where the first piece of a text ends, if it has ended: at a line's end if one comes soon, else at a
 * space, else anywhere. Text that comes later never moves that place.
 * @param {string} text
 */
function endOfPiece(text) {
  if (text.length <= PIECE_CHARS) return undefined;
  const lineEnd = text.slice(PIECE_CHARS, 2 * PIECE_CHARS).indexOf("\n");
  if (lineEnd >= 0) return PIECE_CHARS + lineEnd + 1;
  const gap = text.slice(2 * PIECE_CHARS, 3 * PIECE_CHARS).search(/[ \n]/);
  if (gap >= 0) return 2 * PIECE_CHARS + gap + 1;
  if (text.length <= 3 * PIECE_CHARS) return undefined;
  const splitsPair = /[\udc00-\udfff]/.test(text[3 * PIECE_CHARS]);
  return 3 * PIECE_CHARS + (splitsPair ? 1 : 0);
}

/**
 * The pieces of a text with more at its end. They are the same however the text was cut into chunks.
 * @param {string[]} pieces @param {string} more
 */
export function extended(pieces, more) {
  const result = pieces.slice(0, -1);
  let rest = (pieces.at(-1) ?? "") + more;
  for (let end = endOfPiece(rest); end !== undefined && end < rest.length; end = endOfPiece(rest)) {
    result.push(rest.slice(0, end));
    rest = rest.slice(end);
  }
  result.push(rest);
  return result;
}
