// The official conformance suite, whole. Every check must pass, unless it is listed here with its reason.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { root, serve } from "../harness/index.mjs";
import { startAgents, startGateway } from "./conformance-fixtures.mjs";

/** Each pattern is tried on `scenario:check`. */
const CANNOT_APPLY = [
  [/^resources-|^sep-2164-resource|^caching:.*-resources-/, "There are no resources."],
  [/^prompts-|^completion-|^caching:.*-prompts-/, "There are no prompts, so nothing to complete."],
  [/^sep-2640-skills-/, "The skills extension is not offered."],
  [/^logging-|^tools-call-with-logging:/, "Logging is not offered."],
  [/^server-session-lifecycle:|^server-initialize:server-session-id/, "There are no sessions."],
  [/^server-sse-|^tools-call-with-progress:/, "Replies are JSON, never streams."],
  [/^server-stateless:.*(-requests-on-stream|-no-log-without-loglevel)$/, "Replies are JSON, never streams."],
  [/^tools-call-(sampling|elicitation):|^elicitation-/, "An older client can be asked things only on a stream."],
  [
    /^server-stateless:.*(subscription|notification-filter)|^tasks-status-notifications:/,
    "There are no subscriptions.",
  ],
  [/^server-stateless:.*(undeclared|missing)-capability/, "They want a tool that needs sampling, and none does."],
  [/^input-required-result-|^tasks-mrtr-composition:/, "A question comes in a task or a result, never as a retry."],
  [/^json-schema-2020-12:/, "It wants a tool with a schema of its own, and all agents have the same."],
  [/^http-custom-header-server-validation:/, "No tool has an x-mcp-header parameter."],
  [/^tasks-lifecycle:.*-status-failed$/, "A stored task can fail only as a tool does, which is `completed`."],
  [/^tasks-mrtr-input:.*-partial-fulfillment$/, "A task asks one question at a time."],
  [/^tasks-required-task-error:/, "No tool needs the extension."],
];

/** Each of these must have a check of its own that passes, so that a suite which ran nothing fails. */
const MUST_PASS = [
  ...["server-initialize", "server-stateless", "ping", "caching", "http-header-validation", "tools-list"],
  "dns-rebinding-protection",
  ...["simple-text", "image", "audio", "embedded-resource", "mixed-content", "error"].map((of) => `tools-call-${of}`),
  ...["lifecycle", "capability-negotiation", "wire-fields", "request-state-removal"].map((of) => `tasks-${of}`),
  ...["mrtr-input", "request-headers", "dispatch-and-envelope"].map((of) => `tasks-${of}`),
];

const server = await serve({ vars: { AGENTS: await startAgents() } });
const url = await startGateway(await server.client());

async function runSuite() {
  const folder = join(server.dir, "conformance");
  const program = join(root, "tests/node_modules/@modelcontextprotocol/conformance/dist/index.js");
  const args = [program, "server", "--url", url, "--suite", "all", "--output-dir", folder];
  // It exits 1 for the checks that cannot apply.
  await new Promise((resolve) => execFile(process.execPath, args, { maxBuffer: Infinity }, resolve));
  return globSync("*/checks.json", { cwd: folder }).flatMap((file) => {
    const [, scenario] = /^server-(.*)-\d{4}-\d\d-\d\dT/.exec(file);
    const checks = JSON.parse(readFileSync(join(folder, file), "utf8"));
    return checks.map(({ id, status, errorMessage }) => ({ scenario, id, status, errorMessage }));
  });
}

test("the conformance suite passes wherever it applies", async (t) => {
  const checks = await runSuite();
  const fits = (pattern, { scenario, id }) => pattern.test(`${scenario}:${id}`);
  // Whatever the scenario, what the server sent must fit the specification's schema.
  const isAboutSchema = ({ id }) => id === "wire-schema-valid";
  const judged = checks.filter((check) => isAboutSchema(check) || !CANNOT_APPLY.some(([one]) => fits(one, check)));
  assert.deepEqual(
    judged.filter(({ status }) => status !== "SUCCESS"),
    [],
  );
  const own = judged.filter((check) => !isAboutSchema(check));
  for (const name of MUST_PASS) {
    assert.ok(
      own.some(({ scenario }) => scenario === name),
      `${name} did not run`,
    );
  }
  for (const [pattern, reason] of CANNOT_APPLY) {
    assert.ok(
      checks.some((check) => fits(pattern, check)),
      `The suite no longer has ${pattern}: ${reason}`,
    );
  }
  t.diagnostic(`${own.length} checks passed, and ${judged.length - own.length} more of the schema`);
});
