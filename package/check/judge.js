// Runs on workerd, after the project's entry file, and asks the wasm what is wrong with the settings.

/**
 * @import { Binding, Finding } from "./upload.js"
 * @typedef {Record<string, any>} Env
 */

/** See src/entry/hooks.js. */
const hooks = Reflect.get(globalThis, Symbol.for("a2a-edge"));

const FETCHERS = ["service", "vpc_service", "vpc_network", "mtls_certificate", "assets"];
const ANY_SECRET = "0123456789abcdef".repeat(4);
const ANY_AGENT = { kind: "echo" };

export default {
  /**
   * @param {Request} request
   * @param {Env} variables
   */
  async fetch(request, variables) {
    if (!hooks) return new Response("The project's entry file does not import a2a-edge.", { status: 500 });
    const { bindings, isDeployed } = /** @type {{bindings: Binding[], isDeployed: boolean}} */ (await request.json());
    const standIns = Object.fromEntries(bindings.map((binding) => [binding.name, standIn(binding)]));
    const env = hooks.withAgents({ ...variables, ...standIns });
    const unseen = bindings.filter(({ type }) => type === "inherit").map(({ name }) => name);
    // It may name one of the agents that cannot be seen.
    if (unseen.includes("AGENTS")) unseen.push("DEFAULT_AGENT");
    const findings = badSettings(env, isDeployed).filter(({ field }) => !unseen.includes(field));
    return Response.json(isDeployed ? [...findings, ...localAddresses(env)] : findings);
  },
};

/** Enough of a binding for the settings to be read. @param {Binding} binding */
function standIn({ name, type }) {
  if (type === "inherit") return name === "AGENTS" ? "{}" : ANY_SECRET;
  if (type === "durable_object_namespace") return { getByName: () => ({}) };
  return FETCHERS.includes(type) ? { fetch() {} } : {};
}

/**
 * The wasm stops at the first bad setting. So each one that it names is set aside, and it is asked again.
 *
 * @param {Env} original
 * @param {boolean} isDeployed
 */
function badSettings(original, isDeployed) {
  /** @type {Env} */
  const env = { ...original, AGENTS: copyOf(original.AGENTS) };
  /** @type {Finding[]} */
  const findings = [];
  /** @type {Set<string>} */
  const tried = new Set();
  for (let error; (error = hooks.firstBadSetting(env));) {
    const { message, path = [] } = JSON.parse(error);
    const keys = path.map((/** @type {{key?: string, index?: number}} */ step) => step.key ?? step.index);
    const field = nameOf(keys);
    // To set a field aside may leave its agent incomplete, which is no news.
    const followsFromEarlier = findings.some((earlier) => `${earlier.field}.`.startsWith(`${field}.`));
    if (!followsFromEarlier) findings.push({ field, message: withAdvice(message, keys, isDeployed) });
    const next = waysToSetAside(env, keys).find(({ name }) => !tried.has(name));
    if (!next) break;
    tried.add(next.name);
    next.apply();
  }
  return findings;
}

/**
 * The gentlest first: a field of an agent, then the agent, then the whole setting.
 *
 * @param {Env} env
 * @param {string[]} keys
 */
function waysToSetAside(env, [setting, id, field]) {
  const ways = [];
  if (setting === "AGENTS" && id !== undefined) {
    if (field !== undefined) ways.push({ name: `drop ${id} ${field}`, apply: () => delete env.AGENTS[id][field] });
    // It keeps its id for DEFAULT_AGENT, unless the id is what is wrong.
    ways.push({ name: `replace ${id}`, apply: () => (env.AGENTS[id] = ANY_AGENT) });
    ways.push({ name: `drop ${id}`, apply: () => delete env.AGENTS[id] });
  }
  /** @type {Env} */
  const required = { AGENTS: {}, JWT_SECRET: ANY_SECRET };
  ways.push({ name: `reset ${setting}`, apply: () => (env[setting] = required[setting]) });
  return ways;
}

/**
 * @param {string} message
 * @param {string[]} keys
 * @param {boolean} isDeployed
 */
function withAdvice(message, keys, isDeployed) {
  const isSecret = keys[0] === "JWT_SECRET" || ["token_secret", "secret"].includes(keys[keys.length - 1]);
  if (!isSecret) return message;
  if (!isDeployed) return `${message}. Local secrets go in .dev.vars`;
  return `${message}. Supply it with --secrets-file or, if Cloudflare has it, list it in secrets.required`;
}

/**
 * A deployed Worker can reach neither an IP address nor a local name, and nobody can reach it at one.
 *
 * @param {Env} env
 * @returns {Finding[]}
 */
function localAddresses(env) {
  /** @type {[string, unknown][]} */
  const urls = [["PUBLIC_URL", env.PUBLIC_URL]];
  for (const [id, agent] of Object.entries(copyOf(env.AGENTS) ?? {})) {
    // Through a binding, the host is not looked up.
    if (agent?.service) continue;
    for (const field of ["url", "card_url", "cancel_url"]) urls.push([`AGENTS.${id}.${field}`, agent?.[field]]);
  }
  for (const [index, issuer] of Object.entries(copyOf(env.ISSUERS) ?? [])) {
    urls.push([`ISSUERS[${index}].jwks_url`, issuer?.jwks_url]);
  }
  const openHosts = String(copyOf(env.WEBHOOK_ALLOW_HOSTS) ?? "").split(/[\s,]+/);
  for (const [index, host] of openHosts.entries()) urls.push([`WEBHOOK_ALLOW_HOSTS[${index}]`, `http://${host}`]);

  const message = "is an IP address or a local name, which does not work on Cloudflare. Use a public host name";
  return urls
    .filter(([, url]) => typeof url === "string" && hooks.isLocalUrl(url))
    .map(([field]) => ({ field, message }));
}

/** A structured setting is a TOML value or a JSON string. Any other is left as it is. @param {unknown} setting */
function copyOf(setting) {
  try {
    return JSON.parse(typeof setting === "string" ? setting.trim() : JSON.stringify(setting));
  } catch {
    return setting;
  }
}

/** @param {(string | number)[]} keys */
function nameOf(keys) {
  return keys.reduce((/** @type {string} */ name, key) => {
    if (typeof key === "number") return `${name}[${key}]`;
    return name ? `${name}.${key}` : key;
  }, "");
}
