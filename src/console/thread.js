// Draws one task: its messages, artifacts, error and details.

import { byId, element, setChildren } from "./dom.js";
import { isRecap, stateOf } from "./task.js";

/**
 * @typedef {import("./task.js").Part} Part
 * @typedef {import("./task.js").Task} Task
 */

/** The node drawn for each message and artifact. @type {WeakMap<object, HTMLElement>} */
const drawn = new WeakMap();

/** @param {unknown} value */
const json = (value) => element("pre", "", JSON.stringify(value, null, 2));

/** @param {string} label @param {object} [value] */
function foldedJson(label, value) {
  if (!value || Object.keys(value).length === 0) return undefined;
  return element("details", "", element("summary", "", label), json(value));
}

/** @param {Part} part */
function file({ filename = "Unnamed file", mediaType = "", raw, url = "" }) {
  const box = element("div", "file");
  if (raw !== undefined) {
    if (/^image\/(png|jpeg|gif|webp)$/.test(mediaType)) {
      const src = `data:${mediaType};base64,${raw}`;
      box.append(Object.assign(element("img", ""), { src, alt: filename }));
    }
    // Never the sender's media type: a page or an SVG is to be saved, not opened.
    const href = `data:application/octet-stream;base64,${raw}`;
    box.append(Object.assign(element("a", "", filename), { href, download: filename }));
  } else if (/^https?:\/\//i.test(url)) {
    const link = { href: url, target: "_blank", rel: "noopener noreferrer" };
    box.append(Object.assign(element("a", "", filename), link));
  } else {
    box.append(element("span", "", filename));
  }
  box.append(element("small", "", [mediaType, url].filter(Boolean).join(" · ")));
  return box;
}

/** @param {Part[]} parts */
function content(parts) {
  const box = element("div", "content");
  for (const part of parts) {
    if (part.text !== undefined) box.append(element("p", "", part.text));
    else box.append("data" in part ? json(part.data) : file(part));
    box.append(foldedJson("Part metadata", part.metadata) ?? "");
  }
  return box;
}

/** @param {import("./task.js").Message} message */
function bubble({ role, parts, metadata }) {
  const [className, author] = role === "ROLE_USER" ? ["user", "Caller"] : ["agent", "Agent"];
  const heading = element("h2", "", author);
  return element("article", className, heading, content(parts), foldedJson("Metadata", metadata));
}

/** @param {import("./task.js").Artifact} artifact */
function card({ name, description, parts, metadata }) {
  return element(
    "article",
    "artifact",
    element("h2", "", "Artifact", element("span", "", name)),
    description ? element("small", "", description) : undefined,
    content(parts),
    foldedJson("Metadata", metadata),
  );
}

/** The error, or a progress note: what a status says that the history does not. @param {Task} task */
function status(task) {
  const { message } = task.status;
  const { label, phase, rest } = stateOf(task);
  if (rest === "failed") {
    const heading = element("h2", "", String(message?.metadata?.code ?? label));
    return element("article", "failure", heading, content(message?.parts ?? []));
  }
  if (phase === "running") {
    return element("div", "progress", content(message?.parts ?? [{ text: `${label}…` }]));
  }
  if (rest === "cancelled") return element("div", "notice", "This task was cancelled.");
  const isNew = message && !task.history?.some((held) => held.messageId === message.messageId);
  return isNew && !isRecap(task, message) ? bubble(message) : element("div", "");
}

/** @param {Task} task */
function footing(task) {
  const { id, contextId, metadata } = task;
  const details = foldedJson("Task details", { id, contextId, metadata });
  return element("footer", "", status(task), details);
}

/**
 * Reuses a node while its source is unchanged, so that a stream does not disturb the focus, a
 * selection or an open detail.
 * @template {object} Source
 * @param {Source} source
 * @param {(source: Source) => HTMLElement} draw
 */
function once(source, draw) {
  const node = drawn.get(source) ?? draw(source);
  drawn.set(source, node);
  return node;
}

/** @param {Task} task */
export function drawThread(task) {
  const history = task.history ?? [];
  // The latest turn reads: the caller's message, its artifacts, then the agent's last word.
  const lastTurn = history.map(({ role }) => role).lastIndexOf("ROLE_USER") + 1;
  const failure = stateOf(task).rest === "failed" ? task.status.message?.messageId : undefined;
  const closing = history.slice(lastTurn).filter((message) => message.messageId !== failure && !isRecap(task, message));
  const nodes = [
    ...history.slice(0, lastTurn).map((message) => once(message, bubble)),
    ...(task.artifacts ?? []).map((artifact) => once(artifact, card)),
    ...closing.map((message) => once(message, bubble)),
    once(task.status, () => footing(task)),
  ];

  const stage = byId("stage");
  const wasAtEnd = stage.scrollHeight - stage.scrollTop - stage.clientHeight < 80;
  setChildren(byId("thread"), nodes);
  if (wasAtEnd) stage.scrollTop = stage.scrollHeight;
}
