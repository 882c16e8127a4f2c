// Reads streams, and adds up their A2A 1.0 events as a client does.

import assert from "node:assert/strict";

/** Reads events up to and including the first that `accept` takes, and leaves the stream open. */
export async function readUntil(events, accept) {
  const seen = [];
  for (;;) {
    const { done, value } = await events.next();
    assert.ok(!done, `The stream ended early, after ${JSON.stringify(seen.at(-1))}`);
    seen.push(value);
    if (accept(value, seen)) return seen;
  }
}

/** Reads a stream in the background. `events` fills with `pick` of each, and `ended` gives them all. */
export function collect(stream, pick = (event) => event) {
  const events = [];
  async function readAll() {
    for await (const event of stream.events) events.push(pick(event));
    return events;
  }
  return { events, ended: readAll() };
}

/** The one part that `part` and the appended `next` make, or undefined where they stay apart. */
function joined(part, next) {
  const agrees = (field) => next[field] === undefined || next[field] === part[field];
  if (!agrees("filename") || !agrees("mediaType")) return undefined;
  const whole = next.metadata ? { ...part, metadata: { ...part.metadata, ...next.metadata } } : part;
  if (part.text !== undefined && next.text !== undefined) return { ...whole, text: part.text + next.text };
  // Files with a type and no name are separate files.
  if (part.raw === undefined || next.raw === undefined || (!part.filename && next.mediaType)) return undefined;
  const bytes = Buffer.concat([part, next].map(({ raw }) => Buffer.from(raw, "base64")));
  return { ...whole, raw: bytes.toString("base64") };
}

function appended(parts, more) {
  const all = [...parts];
  for (const next of more) {
    const whole = joined(all.at(-1), next);
    if (whole) all[all.length - 1] = whole;
    else all.push(next);
  }
  return all;
}

/** Applies one artifact update to a list of artifacts. Appended text, or more of a file, joins the part before it. */
export function foldArtifact(artifacts, { artifact, append, lastChunk }) {
  const index = artifacts.findIndex((known) => known.artifactId === artifact.artifactId);
  const known = artifacts[index];
  if (!known) {
    artifacts.push(artifact);
  } else if (!append) {
    artifacts[index] = artifact;
  } else {
    const onlyCloses = lastChunk && artifact.parts.every((part) => part.text === "" && !part.metadata);
    artifacts[index] = { ...known, ...artifact, parts: appended(known.parts, onlyCloses ? [] : artifact.parts) };
    if (known.metadata) artifacts[index].metadata = { ...known.metadata, ...artifact.metadata };
  }
}

/** The status and artifacts that a client has after it applies `events` to the opening Task. */
export function fold([{ task }, ...events]) {
  assert.ok(task, "a stream opens with the Task");
  const artifacts = [...(task.artifacts ?? [])];
  let { status } = task;
  for (const { statusUpdate, artifactUpdate } of events) {
    assert.equal((statusUpdate ?? artifactUpdate)?.taskId, task.id, "only updates follow the Task");
    if (statusUpdate) status = statusUpdate.status;
    else foldArtifact(artifacts, artifactUpdate);
  }
  return { status, artifacts };
}
