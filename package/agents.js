// Agents that are defined in a project's entry file, and so in every environment. This runs in the Worker.

import "a2a-edge";
import { Execution } from "./execution.js";

/** @import { Agent, JavaScriptAgent } from "./types.js" */

/** Half of what one call may last. No step starts later, so that one which takes minutes is seldom cut off. */
const LATEST_START_MS = 7 * 60_000;

/** See src/entry/hooks.js. */
const hooks = Reflect.get(globalThis, Symbol.for("a2a-edge"));

/** @type {Record<string, Agent<any>>} */
const defined = {};

/** @type {typeof import("./types.js").defineAgents} */
export function defineAgents(agents) {
  for (const [id, agent] of Object.entries(agents)) defined[id] = typeof agent === "function" ? { run: agent } : agent;
  // The wasm reads its settings again whenever it is given another `env`.
  /** @type {WeakMap<object, object>} */
  const extended = new WeakMap();
  hooks.withAgents = (/** @type {Record<string, unknown>} */ env) => {
    if (!extended.has(env)) extended.set(env, withAgents(env));
    return extended.get(env);
  };
}

/**
 * The same `env`, with the defined agents in `AGENTS`. A JavaScript agent's settings name a binding that
 * has its function.
 *
 * @param {Record<string, unknown>} env
 */
function withAgents(env) {
  const variable = parsed(env.AGENTS ?? {});
  // The wasm says what is wrong with it.
  if (!isTable(variable)) return env;

  /** @type {Record<string, unknown>} */
  const AGENTS = {};
  /** @type {Record<string, object>} */
  const functions = {};
  for (const [id, agent] of Object.entries(defined)) {
    AGENTS[id] = agent;
    if (!isJavaScript(agent)) continue;
    const binding = `agent:${id}`;
    functions[binding] = { prepare: () => new Execution(agent, inWorker(env)) };
    AGENTS[id] = { kind: "javascript", function: binding, ...agent, run: undefined };
  }
  for (const [id, settings] of Object.entries(variable)) {
    const base = AGENTS[id];
    const isAmendment = isTable(base) && isTable(settings) && !("kind" in settings);
    AGENTS[id] = isAmendment ? { ...base, ...settings } : settings;
  }
  return { ...env, ...functions, AGENTS };
}

/** @param {object} env @returns {import("./execution.js").Place} */
function inWorker(env) {
  const latestStart = Date.now() + LATEST_START_MS;
  return { env, isTimeToStop: (hasAdvanced) => hasAdvanced && Date.now() > latestStart, forReading: asBytes };
}

/**
 * A stream that is made in JavaScript may hold anything. This makes it one of bytes, as off the network.
 *
 * @param {Response} response
 * @param {(error: unknown) => void} [onError]
 */
function asBytes(response, onError = () => {}) {
  if (!response.body) return response;
  const { IdentityTransformStream } = /** @type {any} */ (globalThis);
  const { readable, writable } = new IdentityTransformStream();
  response.body.pipeTo(writable).catch(onError);
  return new Response(readable, response);
}

/** @param {unknown} agent @returns {agent is JavaScriptAgent<any>} */
function isJavaScript(agent) {
  return isTable(agent) && typeof agent.run === "function";
}

/** @param {unknown} value @returns {value is Record<string, unknown>} */
function isTable(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** A structured setting is a TOML value or a JSON string. @param {unknown} setting @returns {unknown} */
function parsed(setting) {
  if (typeof setting !== "string") return setting;
  try {
    return JSON.parse(setting.trim() || "{}");
  } catch {
    return undefined;
  }
}
