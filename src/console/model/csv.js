// CSV as a spreadsheet reads it (RFC 4180).

/** A spreadsheet runs a cell that starts so, also after white space. */
const FORMULA = /^[\s\p{Cc}=+\-@＝＋－＠]/u;
/** It would drop the zeros of "007", and make a date of "1-2". */
const VALUE = /^([\d\s.,:/()%$-]+(e[+-]?\d+)?|true|false)$/i;
/** As in "Mar-1", "SEPT2" and "9 am". */
const DATE_WORDS =
  /jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?|[ap]m/gi;
/** Where its separator is not the comma, a cell can start inside ours. */
const INNER_FORMULA = /[;\t\r\n](?=[\s"]*[=+\-@＝＋－＠])/gu;

/** Text from outside, marked so that a spreadsheet takes it for nothing else. @param {string} text */
export function inert(text) {
  const marked = text.replace(INNER_FORMULA, "$&'");
  return FORMULA.test(text) || VALUE.test(text.replace(DATE_WORDS, "")) ? `'${marked}` : marked;
}

/** @param {string | number} value */
const cell = (value) => (typeof value === "number" ? String(value) : `"${value.replaceAll('"', '""')}"`);

/** The byte order mark is how Excel knows UTF-8. @param {(string | number)[][]} rows */
export const csv = (rows) => `\ufeff${rows.map((row) => `${row.map(cell).join(",")}\r\n`).join("")}`;
