// `a2a-edge api-key`

import { randomBytes } from "node:crypto";
import { makeApiKey } from "../credentials.js";

/**
 * With no org a key is its own owner, so two keys share tasks only when told to.
 *
 * @param {{id?: string, org?: string, scope: string}} options
 */
export function apiKey({ id = `key-${randomBytes(4).toString("hex")}`, org = "", scope }) {
  const { key, entry } = makeApiKey({ id, org, scope });
  // The key stays off standard output, so that piping the entry somewhere never takes the key along.
  console.error(`The key, for its holder. It is stored nowhere:\n${key}\n\nIts entry, for the API_KEYS list:`);
  console.log(JSON.stringify(entry));
}
