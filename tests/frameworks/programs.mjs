// Starts the Python programs in programs/. Each is stopped when the test file ends.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { startProgram } from "../agents/program.mjs";
import { freePort, python } from "../harness/index.mjs";

/** Turns off whatever the frameworks would report to their makers, or fetch from them. */
export const NO_TELEMETRY = {
  AGENT_FRAMEWORK_USER_AGENT_DISABLED: "true",
  AGNO_TELEMETRY: "false",
  CREWAI_DISABLE_TELEMETRY: "true",
  CREWAI_DISABLE_VERSION_CHECK: "true",
  CREWAI_TRACING_ENABLED: "false",
  LANGGRAPH_CLI_NO_ANALYTICS: "1",
  LANGGRAPH_NO_VERSION_CHECK: "true",
  LANGSMITH_TRACING: "false",
  LITELLM_LOCAL_MODEL_COST_MAP: "true",
  MASTRA_OFFLINE: "true",
  MASTRA_TELEMETRY_DISABLED: "true",
  OTEL_SDK_DISABLED: "true",
};

/** `generation` is that of the A2A SDK which the program's frameworks need: "1" or "03". */
async function start(name, generation, env) {
  const script = join(import.meta.dirname, "programs", `${name}.py`);
  const interpreter = python(`frameworks-${generation}`);
  // CrewAI and LangGraph write files, so each program has a home of its own.
  const folder = mkdtempSync(join(tmpdir(), "a2a-edge-program-"));
  const settings = { ...NO_TELEMETRY, HOME: folder, ...env };
  const program = await startProgram(interpreter, ["-B", script], settings);
  after(() => program.stop().then(() => rmSync(folder, { recursive: true })));
  return program.url;
}

/** Gives the origin of each upstream, by its name. */
export async function startUpstreams(generation, env) {
  const response = await fetch(await start(`upstreams_${generation}`, generation, env));
  return response.json();
}

/** Gives the A2A URL of each graph that `langgraph dev` serves, by its name. */
export async function startLangGraph() {
  const origin = await start("langgraph_dev", "03", { PORT: await freePort() });
  const headers = { "content-type": "application/json" };
  const response = await fetch(`${origin}/assistants/search`, { method: "POST", headers, body: "{}" });
  const assistants = await response.json();
  return Object.fromEntries(assistants.map((each) => [each.graph_id, `${origin}/a2a/${each.assistant_id}`]));
}

/** Gives a function that has a named client ask `questions` of the agent at `url`, and gives the answers. */
export async function startClients(generation) {
  const origin = await start(`clients_${generation}`, generation);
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
