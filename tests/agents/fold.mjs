// What a client makes of A2A 1.0 artifact events.

/** Applies one artifact update to a list of artifacts. */
export function foldArtifact(artifacts, { artifact, append }) {
  const index = artifacts.findIndex((known) => known.artifactId === artifact.artifactId);
  const known = artifacts[index];
  if (!known) artifacts.push(artifact);
  else if (!append) artifacts[index] = artifact;
  else {
    artifacts[index] = { ...known, ...artifact, parts: [...known.parts, ...artifact.parts] };
    if (known.metadata) artifacts[index].metadata = { ...known.metadata, ...artifact.metadata };
  }
}

/** The artifacts that a stream of StreamResponses adds up to. */
export function foldStream(events) {
  let artifacts = [];
  for (const { task, artifactUpdate } of events) {
    if (task) artifacts = [...(task.artifacts ?? [])];
    if (artifactUpdate) foldArtifact(artifacts, artifactUpdate);
  }
  return artifacts;
}
