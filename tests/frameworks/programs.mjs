// Starts the Python programs in programs/. Each is stopped when the test file ends.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after } from "node:test";
import { startProgram } from "../agents/program.mjs";
import { python } from "../harness/index.mjs";

/** Turns off whatever the frameworks would report to their makers. */
export const NO_TELEMETRY = {
  AGENT_FRAMEWORK_USER_AGENT_DISABLED: "true",
  AGNO_TELEMETRY: "false",
  OTEL_SDK_DISABLED: "true",
};

/** `generation` is that of the A2A SDK which the program's frameworks need: "1" or "03". */
async function start(role, generation, env) {
  const script = join(import.meta.dirname, "programs", `${role}_${generation}.py`);
  const program = await startProgram(python(`frameworks-${generation}`), ["-B", script], { ...NO_TELEMETRY, ...env });
  after(program.stop);
  return program.url;
}

/** Gives the origin of each upstream, by its name. */
export async function startUpstreams(generation, env) {
  const response = await fetch(await start("upstreams", generation, env));
  return response.json();
}

/** Gives a function that has a named client ask `questions` of the agent at `url`, and gives the answers. */
export async function startClients(generation) {
  const origin = await start("clients", generation);
  return async (name, { url, token, questions }) => {
    const response = await fetch(`${origin}/${name}`, {
      method: "POST",
      body: JSON.stringify({ url, token, questions }),
    });
    const text = await response.text();
    assert.ok(response.ok, text);
    return JSON.parse(text);
  };
}
