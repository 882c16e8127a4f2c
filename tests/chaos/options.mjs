// A command line whose options all take a text value.

import { parseArgs } from "node:util";

/**
 * Reads `--name value` options. It prints the usage and exits on `--help` and on a mistake.
 * @template {Record<string, string>} Options
 * @param {string} command
 * @param {Options} defaults
 * @returns {Options}
 */
export function readOptions(command, defaults) {
  const flags = Object.entries(defaults).map(([name, value]) => `[--${name} ${JSON.stringify(value)}]`);
  const usage = `Usage: ${command} ${flags.join(" ")}`;
  /** @type {import("node:util").ParseArgsOptionsConfig} */
  const options = { help: { type: "boolean", short: "h" } };
  for (const name of Object.keys(defaults)) options[name] = { type: "string" };
  try {
    const { values } = parseArgs({ options });
    if (!values.help) return { ...defaults, ...values };
    console.log(usage);
    process.exit(0);
  } catch (error) {
    console.error(`${/** @type {Error} */ (error).message}\n${usage}`);
    process.exit(2);
  }
}
