// A task's messages and artifacts in their order, and how a stream's chunks change them. Whatever a
// change leaves alone keeps its identity, which is how the views know what not to draw again.

/** @import { Artifact, Chunk, Content, Entry, Message, Part, Transcript } from "../types.js" */
import { extended } from "./pieces.js";

/** @param {Part} part @returns {Part} */
function held({ text, ...part }) {
  return text === undefined ? part : { ...part, pieces: extended([], text) };
}

/** @param {Artifact} artifact @returns {Entry} */
function artifactEntry(artifact) {
  return { key: `artifact ${artifact.artifactId}`, artifact: { ...artifact, parts: artifact.parts.map(held) } };
}

/** @param {Part} part */
const payloadOf = (part) => part.text ?? part.raw ?? part.url ?? JSON.stringify(part.data);

/** @param {Part[]} parts */
export const textOf = (parts) => parts.flatMap((part) => part.text ?? []).join("\n");

/**
 * Whether a closing message only says again what is shown anyway: the error, or the artifacts. The
 * server gives one that repeats the artifacts the id of one of them.
 * @param {Transcript} task @param {Message} message
 */
function isRepetition({ transcript, error }, { messageId, role, parts }) {
  if (role === "ROLE_USER") return false;
  const isPlain = parts.every((part) => part.text !== undefined);
  if (isPlain && textOf(parts) === error?.message) return true;
  const artifacts = transcript.flatMap((entry) => entry.artifact ?? []);
  if (!artifacts.some(({ artifactId }) => artifactId === messageId)) return false;
  const shown = artifacts.flatMap((artifact) => artifact.parts.map(payloadOf)).join("");
  return parts.every((part) => shown.includes(payloadOf(part)));
}

/** @param {Transcript} task @returns {Content} */
export function contentOf(task) {
  /** @type {Entry[]} */
  const entries = [];
  let messages = 0;
  for (const [place, { message, artifact }] of task.transcript.entries()) {
    if (artifact) entries.push(artifactEntry(artifact));
    if (!message) continue;
    const closesTurn = task.transcript[place + 1]?.message?.role !== "ROLE_AGENT";
    messages += 1;
    if (closesTurn && isRepetition(task, message)) continue;
    entries.push({ key: `message ${messages}`, message: { ...message, parts: message.parts.map(held) } });
  }
  return { entries, metadata: task.metadata, asOf: task.updated_at, readUpTo: task.last_event_id, sender: task.sender };
}

/** @param {Entry} entry */
const isCallers = (entry) => entry.message?.role === "ROLE_USER";

/** Which turn a task is in. Each message of the caller's begins one. @param {Content} content */
export const turnOf = (content) => content.entries.filter(isCallers).length;

/**
 * Appended text goes on in the text before it, as it does in the server's task.
 * @param {Part[]} parts Changed in place.
 * @param {Part} part
 */
function appendPart(parts, part) {
  const last = parts.at(-1);
  const alike = (/** @type {"filename" | "mediaType"} */ field) => !part[field] || part[field] === last?.[field];
  if (last?.pieces && part.text !== undefined && alike("filename") && alike("mediaType")) {
    const metadata = part.metadata ? { ...last.metadata, ...part.metadata } : last.metadata;
    parts[parts.length - 1] = { ...last, pieces: extended(last.pieces, part.text), metadata };
  } else if (part.text !== "") {
    parts.push(held(part));
  }
}

/** @param {Content} content @param {Chunk[]} chunks @returns {Content} */
export function withChunks(content, chunks) {
  const entries = new Map(content.entries.map((entry) => [entry.key, entry]));
  const earlierTurns = new Set(
    content.entries.slice(0, content.entries.findLastIndex(isCallers)).map(({ key }) => key),
  );
  /** Lists of parts that this call has made, and so may change. */
  const copies = new Set();
  for (const { artifact, append } of chunks) {
    const key = `artifact ${artifact.artifactId}`;
    const begun = entries.get(key)?.artifact;
    if (!begun || !append) {
      // A replacement belongs to the turn that made it.
      if (earlierTurns.delete(key)) entries.delete(key);
      entries.set(key, artifactEntry(artifact));
      continue;
    }
    const parts = copies.has(begun.parts) ? begun.parts : [...begun.parts];
    copies.add(parts);
    for (const part of artifact.parts) appendPart(parts, part);
    const metadata = artifact.metadata ? { ...begun.metadata, ...artifact.metadata } : begun.metadata;
    entries.set(key, { key, artifact: { ...begun, ...artifact, parts, metadata } });
  }
  return { ...content, entries: [...entries.values()] };
}
