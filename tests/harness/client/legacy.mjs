// Translates between 1.0 and 0.3 JSON, so that one test can state what both versions must do.

import { stateName } from "./shapes.mjs";

const defined = (fields) => Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
const without = (fields, ...names) =>
  Object.fromEntries(Object.entries(fields).filter(([name]) => !names.includes(name)));

function legacyPart({ text, data, raw, url, filename, mediaType, metadata }) {
  if (text !== undefined) return { kind: "text", text, metadata };
  if (data !== undefined) return { kind: "data", data, metadata };
  return { kind: "file", file: { bytes: raw, uri: url, name: filename, mimeType: mediaType }, metadata };
}

function legacyConfig({ id, url, token, authentication: auth }) {
  return { id, url, token, authentication: auth && { schemes: [auth.scheme], credentials: auth.credentials } };
}

function legacySend({ message, configuration = {}, metadata }) {
  const { returnImmediately, historyLength, taskPushNotificationConfig: webhook } = configuration;
  return {
    message: { ...message, kind: "message", role: "user", parts: message.parts.map(legacyPart) },
    configuration: {
      blocking: returnImmediately ? false : undefined,
      historyLength,
      pushNotificationConfig: webhook && legacyConfig(webhook),
    },
    metadata,
  };
}

/** The 0.3 parameters for a 1.0 operation. */
export function legacyParams(operation, params) {
  if (operation.startsWith("Send")) return legacySend(params);
  if (operation.startsWith("Create")) return { taskId: params.taskId, pushNotificationConfig: legacyConfig(params) };
  if (operation.includes("Push")) return { id: params.taskId, pushNotificationConfigId: params.id };
  return params;
}

function part({ text, data, file = {}, metadata }) {
  const { bytes: raw, uri: url, name: filename, mimeType: mediaType } = file;
  return defined({ text, data, raw, url, filename, mediaType, metadata });
}

const withParts = (holder) => ({ ...without(holder, "kind"), parts: holder.parts.map(part) });
const message = (legacy) => ({ ...withParts(legacy), role: `ROLE_${legacy.role.toUpperCase()}` });
const status = (legacy) =>
  defined({ ...legacy, state: stateName(legacy.state), message: legacy.message && message(legacy.message) });

function task(legacy) {
  return defined({
    ...without(legacy, "kind"),
    status: status(legacy.status),
    history: legacy.history?.map(message),
    artifacts: legacy.artifacts?.map(withParts),
  });
}

function event(legacy) {
  if (legacy.kind === "task") return { task: task(legacy) };
  const update = without(legacy, "kind", "final");
  if (legacy.artifact) return { artifactUpdate: { ...update, artifact: withParts(legacy.artifact) } };
  return { statusUpdate: { ...update, status: status(legacy.status) }, final: legacy.final };
}

function config({ taskId, pushNotificationConfig: legacy }) {
  const authentication = legacy.authentication && { scheme: legacy.authentication.schemes[0] };
  return defined({ ...legacy, taskId, authentication });
}

/** For each shape, the function from 0.3 to 1.0. A status event keeps `final` beside its payload. */
export const fromLegacy = {
  task,
  event,
  config,
  sent: event,
  configs: (legacy) => ({ configs: legacy.map(config) }),
  nothing: () => ({}),
  card: (card) => card,
};
