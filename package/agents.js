// Agents that are defined in a project's entry file, and so in every environment. This runs in the Worker.

import "a2a-edge";

/** @import { Agent, JavaScriptAgent } from "./types.js" */

/** See src/entry/hooks.js. */
const hooks = Reflect.get(globalThis, Symbol.for("a2a-edge"));

const NO_REPLY = { state: "failed", text: "The agent's function returned nothing." };
/** An update is one whatever the agent's `format`, which is for the `Response`s that it returns. */
const AS_UPDATE = { headers: { "content-type": "application/vnd.a2a-edge.update+json" } };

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
 * The same `env`, with the defined agents in `AGENTS`. A JavaScript agent becomes an `http` agent whose
 * service binding is a plain object.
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
  const services = {};
  for (const [id, agent] of Object.entries(defined)) {
    AGENTS[id] = agent;
    if (!isJavaScript(agent)) continue;
    const service = `agent:${id}`;
    services[service] = asService(agent, env);
    AGENTS[id] = { kind: "http", service, ...agent, run: undefined };
  }
  for (const [id, settings] of Object.entries(variable)) {
    const base = AGENTS[id];
    const isAmendment = isTable(base) && isTable(settings) && !("kind" in settings);
    AGENTS[id] = isAmendment ? { ...base, ...settings } : settings;
  }
  return { ...env, ...services, AGENTS };
}

/**
 * @param {JavaScriptAgent<any>} agent
 * @param {object} env
 */
function asService(agent, env) {
  return {
    /**
     * @param {string} url
     * @param {RequestInit & {signal: AbortSignal}} options
     */
    async fetch(url, options) {
      const request = new Request(url, options);
      const turn = /** @type {import("./types.js").Turn} */ (await request.json());
      const idempotencyKey = /** @type {string} */ (request.headers.get("idempotency-key"));
      try {
        const reply = await agent.run(turn, { env, idempotencyKey, headers: request.headers, signal: options.signal });
        if (reply instanceof Response) return asBytes(reply);
        return Response.json(typeof reply === "string" ? { text: reply } : (reply ?? NO_REPLY), AS_UPDATE);
      } catch (cause) {
        // Marked as the runtime marks what another Worker threw. Unmarked, it would pass for an outage.
        throw Object.assign(new Error(String(cause), { cause }), { remote: true });
      }
    },
  };
}

/**
 * A stream that is made in JavaScript may hold anything. This makes it one of bytes, as off the network.
 *
 * @param {Response} response
 */
function asBytes(response) {
  if (!response.body) return response;
  const { IdentityTransformStream } = /** @type {any} */ (globalThis);
  return new Response(response.body.pipeThrough(new IdentityTransformStream()), response);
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
