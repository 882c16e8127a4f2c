// `a2a-edge dev`: runs `wrangler dev`, and says how to use the server once it is up.

import { fork } from "node:child_process";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { dirname } from "node:path";
import { json } from "node:stream/consumers";
import { LOCAL_CALLER, localSecrets, localToken } from "../credentials.js";
import { explain } from "../explain.js";
import { findConfig, WRANGLER } from "../project.js";

/** How the user runs this command's siblings. The scripts of a checkout set their own. */
const PREFIX = process.env.A2A_EDGE_PREFIX ?? "npx a2a-edge ";

/**
 * @param {string[]} flags
 * @param {{config?: string, env?: string, localProtocol?: string}} options
 */
export function dev(flags, { config: named, env, localProtocol }) {
  const config = findConfig(named);
  const secrets = localSecrets(config, env);
  const args = ["dev", "--config", config, ...flags];
  if (env) args.push("--env", env);
  if (localProtocol) args.push("--local-protocol", localProtocol);
  const wrangler = fork(WRANGLER, args, { cwd: dirname(config) });

  // wrangler reports its address, so what is printed is right whatever flag or setting chose it.
  wrangler.on("message", async (message) => {
    const { event, ip, port } = JSON.parse(String(message));
    if (event !== "DEV_SERVER_READY") return;
    const host = ["0.0.0.0", "[::]"].includes(ip) ? "localhost" : ip;
    try {
      const protocol = localProtocol ?? (await protocolOf(config));
      await announce(`${protocol}://${host}:${port}`, secrets);
    } catch (error) {
      console.error(`\na2a-edge is not ready. ${explain(error)}\nTo see each bad setting: ${PREFIX}check\n`);
    }
  });
  wrangler.on("exit", (code) => process.exit(code ?? 1));
  process.on("SIGINT", () => wrangler.kill());
  process.on("SIGTERM", () => wrangler.kill());
}

/** @param {string} config */
async function protocolOf(config) {
  const { experimental_readRawConfig } = await import("wrangler");
  return experimental_readRawConfig({ config }).rawConfig.dev?.local_protocol ?? "http";
}

/**
 * @param {string} url
 * @param {ReturnType<typeof localSecrets>} secrets
 */
async function announce(url, { JWT_SECRET, LOCAL_API_KEY }) {
  const token = localToken(LOCAL_CALLER, JWT_SECRET);
  const skill = await firstAgent(url, token);
  const task = { skill, messages: [{ role: "user", parts: [{ type: "text", text: "Hello" }] }] };
  const curl = [
    `curl ${isHttps(url) ? "--insecure " : ""}${url}/a2a/tasks`,
    `-H 'Authorization: Bearer ${token}'`,
    `-H 'Content-Type: application/json' -H 'Prefer: wait=10'`,
    `-d '${JSON.stringify(task)}'`,
  ];
  console.log(`
a2a-edge is ready. Send it a task:

${curl.join(" ")}

Console: ${url}/console
${LOCAL_API_KEY ? `API key: ${LOCAL_API_KEY}\n` : ""}More tokens: ${PREFIX}token
`);
}

/**
 * The default agent, or else the first.
 *
 * @param {string} url
 * @param {string} token
 * @returns {Promise<string | undefined>}
 */
async function firstAgent(url, token) {
  const options = { headers: { Authorization: `Bearer ${token}` }, rejectUnauthorized: false };
  const [response] = await once((isHttps(url) ? https : http).get(`${url}/a2a/agents`, options), "response");
  const body = /** @type {any} */ (await json(response));
  if (response.statusCode !== 200) throw new Error(body.message);
  return body.default ?? body.agents[0]?.id;
}

/**
 * wrangler signs its own certificate, which nothing trusts.
 *
 * @param {string} url
 */
function isHttps(url) {
  return url.startsWith("https:");
}
