// Where the project is, and the wrangler that serves and deploys it.

import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const WRANGLER = fileURLToPath(new URL("bin/wrangler.js", import.meta.resolve("wrangler/package.json")));

/** In wrangler's order of preference. */
export const CONFIG_NAMES = ["wrangler.json", "wrangler.jsonc", "wrangler.toml"];

/**
 * The configuration that `--config` names, or else the nearest at or above the working directory.
 *
 * @param {string | undefined} named
 */
export function findConfig(named) {
  if (named !== undefined) {
    if (!existsSync(named)) throw new Error(`${named} does not exist.`);
    return resolve(named);
  }
  for (let dir = process.cwd(); ; dir = dirname(dir)) {
    const found = CONFIG_NAMES.map((name) => join(dir, name)).find(existsSync);
    if (found) return found;
    if (dir === dirname(dir)) throw new Error("There is no wrangler.toml here. Make a project with `a2a-edge init`.");
  }
}
