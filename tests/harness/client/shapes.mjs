// The specification's objects as closed schemas, since strict clients reject any other field.

import assert from "node:assert/strict";
import Ajv from "ajv";

const string = { type: "string" };
const id = { type: "string", minLength: 1 };
const boolean = { type: "boolean" };
const integer = { type: "integer" };
const struct = { type: "object" };
const timestamp = { type: "string", pattern: "^\\d{4}-\\d\\d-\\d\\dT\\d\\d:\\d\\d:\\d\\d(\\.\\d+)?Z$" };
const list = (items, minItems = 0) => ({ type: "array", items, minItems });
const oneOf = (...alternatives) => ({ oneOf: alternatives });
const kind = (name) => ({ kind: { const: name } });
const object = (required, optional = {}) => ({
  type: "object",
  properties: { ...required, ...optional },
  required: Object.keys(required),
  additionalProperties: false,
});

const STATES = [
  "submitted",
  "working",
  "input-required",
  "auth-required",
  "completed",
  "failed",
  "canceled",
  "rejected",
];

export const stateName = (state) => `TASK_STATE_${state.toUpperCase().replace("-", "_")}`;

/** The objects that the two versions build alike. `tag` adds 0.3's `kind`, and `closing` its `final`. */
function objects({ part, roles, states, tag, closing }) {
  const parts = list(part, 1);
  const extras = { metadata: struct, extensions: list(string) };
  const message = object(
    { ...tag("message"), messageId: id, role: { enum: roles }, parts },
    { contextId: id, taskId: id, referenceTaskIds: list(string), ...extras },
  );
  const artifact = object({ artifactId: id, parts }, { name: string, description: string, ...extras });
  const status = object({ state: { enum: states }, timestamp }, { message });
  const about = { taskId: id, contextId: id };
  return {
    task: object(
      { ...tag("task"), id, contextId: id, status },
      { artifacts: list(artifact), history: list(message), metadata: struct },
    ),
    statusUpdate: object({ ...tag("status-update"), ...about, status, ...closing }, { metadata: struct }),
    artifactUpdate: object(
      { ...tag("artifact-update"), ...about, artifact },
      { append: boolean, lastChunk: boolean, metadata: struct },
    ),
  };
}

function version1() {
  const contents = [{ text: string }, { raw: string }, { url: string }, { data: true }];
  const { task, statusUpdate, artifactUpdate } = objects({
    part: oneOf(...contents.map((one) => object(one, { metadata: struct, filename: string, mediaType: string }))),
    roles: ["ROLE_USER", "ROLE_AGENT"],
    states: STATES.map(stateName),
    tag: () => ({}),
  });
  const config = object({ id, taskId: id, url: id }, { token: string, authentication: object({ scheme: id }) });
  const modes = { inputModes: list(string), outputModes: list(string) };
  const securityRequirements = list(object({ schemes: struct }));
  const skill = object(
    { id, name: id, description: string, tags: list(string) },
    { examples: list(string), ...modes, securityRequirements },
  );
  return {
    task,
    config,
    sent: object({ task }),
    event: oneOf(object({ task }), object({ statusUpdate }), object({ artifactUpdate })),
    page: object({ tasks: list(task), nextPageToken: string, pageSize: integer, totalSize: integer }),
    configs: object({}, { configs: list(config), nextPageToken: string }),
    nothing: object({}),
    card: object(
      {
        name: id,
        description: id,
        version: id,
        supportedInterfaces: list(object({ url: id, protocolBinding: id, protocolVersion: id }), 1),
        capabilities: object(
          { streaming: boolean, pushNotifications: boolean },
          { extendedAgentCard: boolean, extensions: list(struct) },
        ),
        securitySchemes: struct,
        securityRequirements,
        defaultInputModes: list(string, 1),
        defaultOutputModes: list(string, 1),
        skills: list(skill, 1),
      },
      { provider: struct, documentationUrl: string, iconUrl: string },
    ),
  };
}

function version03() {
  const about = { name: string, mimeType: string };
  const file = oneOf(object({ bytes: string }, about), object({ uri: string }, about));
  const { task, statusUpdate, artifactUpdate } = objects({
    part: oneOf(
      ...Object.entries({ text: string, data: struct, file }).map(([name, content]) =>
        object({ ...kind(name), [name]: content }, { metadata: struct }),
      ),
    ),
    roles: ["user", "agent"],
    states: STATES,
    tag: kind,
    closing: { final: boolean },
  });
  const config = object({
    taskId: id,
    pushNotificationConfig: object({ id, url: id }, { token: string, authentication: object({ schemes: list(id) }) }),
  });
  const cardFields = ["name", "description", "version", "url", "protocolVersion", "capabilities", "skills"];
  return {
    task,
    config,
    sent: task,
    event: oneOf(task, statusUpdate, artifactUpdate),
    configs: list(config),
    nothing: { type: "null" },
    card: { type: "object", required: [...cardFields, "defaultInputModes", "defaultOutputModes"] },
  };
}

const ajv = new Ajv();
const SCHEMAS = { "1.0": version1(), 0.3: version03() };

/** Asserts that `value` is the named object of that protocol version, and gives it back. */
export function shaped(version, name, value) {
  const validate = ajv.compile(SCHEMAS[version][name]);
  if (validate(value)) return value;
  assert.fail(`Not a ${version} ${name}: ${ajv.errorsText(validate.errors)}\n${JSON.stringify(value)?.slice(0, 2000)}`);
}
