// Makes API keys and tokens, and keeps the local server's secrets in the git-ignored .dev.vars.

import { createHash, createHmac, randomBytes } from "node:crypto";
import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parseEnv } from "node:util";

const TOKEN_SECONDS = 24 * 60 * 60;

/** The local token and the local API key share an org, so that each sees the other's tasks. */
export const LOCAL_CALLER = { org: "local", sub: "dev", scope: "discovery purchase" };

/**
 * A new key, and the entry of `API_KEYS` that admits it.
 * @param {{id: string, org: string, scope: string}} holder
 */
export function makeApiKey({ id, org, scope }) {
  const key = `a2a_${randomBytes(32).toString("hex")}`;
  const sha256 = createHash("sha256").update(key).digest("hex");
  return { key, entry: { id, sha256, org: org || undefined, scopes: scope.split(/\s+/).filter(Boolean) } };
}

/**
 * The local secrets. Those that are missing are made and added; the rest of the file is left alone.
 * @param {string} config The path of the project's wrangler.toml.
 * @param {string} [environment]
 * @returns {{JWT_SECRET: string, LOCAL_API_KEY?: string}}
 */
export function localSecrets(config, environment) {
  const shared = join(dirname(config), ".dev.vars");
  // wrangler reads an environment's own file in place of the shared one.
  const file = environment && existsSync(`${shared}.${environment}`) ? `${shared}.${environment}` : shared;
  if (!existsSync(file)) writeFileSync(file, "", { mode: 0o600 });
  // This drops a byte order mark, which would become part of the first name.
  const text = new TextDecoder().decode(readFileSync(file));
  const present = parseEnv(text);
  /** @type {Record<string, string>} */
  const added = {};
  if (!present.JWT_SECRET) added.JWT_SECRET = randomBytes(32).toString("hex");
  if (!present.API_KEYS) {
    const { key, entry } = makeApiKey({ id: "local", ...LOCAL_CALLER, scope: `${LOCAL_CALLER.scope} edge:operate` });
    added.API_KEYS = JSON.stringify([entry]);
    added.LOCAL_API_KEY = key;
  }
  const lines = Object.entries(added).map(([name, value]) => `${name}='${value}'\n`);
  if (lines.length > 0) appendFileSync(file, (/[^\n]$/.test(text) ? "\n" : "") + lines.join(""));
  return /** @type {{JWT_SECRET: string}} */ ({ ...present, ...added });
}

/**
 * A token for the local server, good for a day. An empty `org` makes the subject its own owner.
 * @param {{org: string, sub: string, scope: string}} caller
 * @param {string} secret
 */
export function localToken({ org, sub, scope }, secret) {
  const iat = Math.floor(Date.now() / 1000);
  return sign({ org: org || undefined, sub, scope, iat, exp: iat + TOKEN_SECONDS }, secret);
}

/**
 * @param {object} claims
 * @param {string} secret
 */
export function sign(claims, secret) {
  const signed = [{ alg: "HS256", typ: "JWT" }, claims]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
  return `${signed}.${createHmac("sha256", secret).update(signed).digest("base64url")}`;
}
