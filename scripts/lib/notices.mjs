// Usage: node notices.mjs CARGO_MESSAGES ESBUILD_METAFILE
// Prints the licences of the libraries that a build used, from what its compiler and its bundler reported.

import { readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";

/** @typedef {{name: string, licence: string, dir: string}} Library */

const read = (/** @type {string} */ file) => readFileSync(file, "utf8");

/** Those compiled to wasm, which leaves out macros and build scripts. @param {string} messages @returns {Library[]} */
function crates(messages) {
  const found = [];
  for (const line of messages.trim().split("\n")) {
    const { reason, filenames, manifest_path, target } = JSON.parse(line);
    if (reason !== "compiler-artifact" || target.name === "a2a_edge") continue;
    if (!filenames[0].includes("wasm32-unknown-unknown")) continue;
    const dir = dirname(manifest_path);
    const licence = /^license = "(.*)"/m.exec(read(manifest_path))?.[1] ?? "see its text";
    found.push({ name: basename(dir), licence, dir });
  }
  return found;
}

/** @param {string} metafile @returns {Library[]} */
function packages(metafile) {
  const paths = Object.keys(JSON.parse(metafile).inputs);
  const dirs = new Set(paths.flatMap((path) => path.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []));
  return [...dirs].map((dir) => {
    const { name, version, license } = JSON.parse(read(join(dir, "package.json")));
    return { name: `${name}-${version}`, licence: license, dir };
  });
}

/** Each text once, with the names of the libraries that have it. @param {Library[]} libraries */
function texts(libraries) {
  /** @type {Map<string, string[]>} */
  const holders = new Map();
  for (const { name, dir } of libraries) {
    for (const file of readdirSync(dir, { withFileTypes: true })) {
      if (!file.isFile() || !/^(licen[cs]e|copying|copyright|notice)/i.test(file.name)) continue;
      const text = read(join(dir, file.name)).trim();
      holders.set(text, [...(holders.get(text) ?? []), name]);
    }
  }
  return holders;
}

const libraries = [...crates(read(process.argv[2])), ...packages(read(process.argv[3]))];
libraries.sort((a, b) => a.name.localeCompare(b.name, "en"));

console.log("index.js and index_bg.wasm hold code from the libraries below. The texts that they ship with follow.");
console.log("The text of Apache-2.0 is also in a2a-edge's own LICENSE.\n");
console.log("Rust's standard library: MIT OR Apache-2.0");
for (const { name, licence } of libraries) console.log(`${name}: ${licence}`);
for (const [text, names] of texts(libraries)) console.log(`\n${"=".repeat(80)}\n${names.join(", ")}\n\n${text}`);
