// Checks replies against the schemas of the two documented APIs.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import addFormats from "ajv-formats";
import Ajv from "ajv/dist/2020.js";

const ajv = addFormats(new Ajv({ strictTypes: false }));
for (const name of ["rest-task", "rest-error", "agentos-task", "agentos-invalid", "agentos-error"]) {
  ajv.addSchema(JSON.parse(readFileSync(new URL(`schemas/${name}.json`, import.meta.url))), name);
}

function conforming(reply, status, schema) {
  const excerpt = reply.text.slice(0, 1000);
  assert.equal(reply.status, status, `${reply.status} is not ${status}: ${excerpt}`);
  assert.match(reply.headers.get("content-type"), /^application\/json/);
  assert.ok(ajv.validate(schema, reply.json), `Not a ${schema}: ${ajv.errorsText()}: ${excerpt}`);
  return reply.json;
}

export function restTask(reply) {
  return conforming(reply, 200, "rest-task");
}

export function restError(reply, status) {
  return conforming(reply, status, "rest-error");
}

export function agentOsTask(reply, status = 200) {
  return conforming(reply, status, "agentos-task").result;
}

export function agentOsError(reply, status) {
  return conforming(reply, status, status === 422 ? "agentos-invalid" : "agentos-error").detail;
}
