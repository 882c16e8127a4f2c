// How the mock upstream spells A2A 1.0 and 0.3. It keeps its tasks in 1.0's shapes.

const v1 = {
  methods: {
    SendMessage: "send",
    SendStreamingMessage: "stream",
    GetTask: "get",
    CancelTask: "cancel",
  },
  accepts: (headers) => headers["a2a-version"] === "1.0",
  endpoint: (url) => ({
    supportedInterfaces: [{ url, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
  }),
  task: (task) => task,
  event: (event) => event,
};

function part03({ text, data, raw, mediaType, metadata }) {
  if (raw !== undefined) return { kind: "file", file: { bytes: raw, mimeType: mediaType }, metadata };
  return text === undefined ? { kind: "data", data, metadata } : { kind: "text", text, metadata };
}

function message03(message) {
  const role = message.role === "ROLE_AGENT" ? "agent" : "user";
  return { ...message, kind: "message", role, parts: message.parts.map(part03) };
}

function artifact03(artifact) {
  return { ...artifact, parts: artifact.parts.map(part03) };
}

function status03({ state, message }) {
  const name = state.replace("TASK_STATE_", "").replace("_", "-").toLowerCase();
  return { state: name, message: message && message03(message) };
}

function task03(task) {
  const { status, artifacts } = task;
  const history = task.history?.map(message03);
  return { ...task, kind: "task", status: status03(status), artifacts: artifacts.map(artifact03), history };
}

export function endsTurn({ state }) {
  return state !== "TASK_STATE_SUBMITTED" && state !== "TASK_STATE_WORKING";
}

const v03 = {
  methods: {
    "message/send": "send",
    "message/stream": "stream",
    "tasks/get": "get",
    "tasks/cancel": "cancel",
  },
  accepts: (headers) => (headers["a2a-version"] ?? "0.3") === "0.3",
  endpoint: (url) => ({ url, protocolVersion: "0.3.0", preferredTransport: "JSONRPC" }),
  task: task03,
  event({ task, message, statusUpdate, artifactUpdate }) {
    if (task) return task03(task);
    if (message) return message03(message);
    if (artifactUpdate) {
      const artifact = artifact03(artifactUpdate.artifact);
      return { ...artifactUpdate, kind: "artifact-update", artifact };
    }
    const { status } = statusUpdate;
    const final = endsTurn(status);
    return { ...statusUpdate, kind: "status-update", status: status03(status), final };
  },
};

export const DIALECTS = { "1.0": v1, 0.3: v03 };
