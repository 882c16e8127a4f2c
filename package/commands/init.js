// `a2a-edge init`: writes a project from the template.

import { execSync } from "node:child_process";
import { createHash } from "node:crypto";
import { appendFileSync, copyFileSync, existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { CONFIG_NAMES } from "../project.js";

const PACKAGE = resolve(import.meta.dirname, "../..");
const TEMPLATE = join(PACKAGE, "package/template");
const FILES = ["package.json", "wrangler.toml", "src/index.js", ".github/workflows/deploy.yml"];
const IGNORED = ["node_modules/", ".wrangler/", ".dev.vars*", ".env*"];
const VENDORED = "vendor/a2a-edge.tgz";

/** @param {string} dir */
export function init(dir) {
  const present = [...new Set([...FILES, ...CONFIG_NAMES, VENDORED])].filter((file) => existsSync(join(dir, file)));
  if (present.length > 0) {
    throw new Error(`${resolve(dir)} already has ${present.join(", ")}, so nothing was written. Name a new folder.`);
  }

  mkdirSync(dir, { recursive: true });
  const name = workerName(dir);
  /** @type {Record<string, string>} */
  const values = { name, dependency: JSON.stringify(dependency(dir)).slice(1, -1), counters: counters(name) };
  for (const file of FILES) {
    const text = readFileSync(join(TEMPLATE, file), "utf8").replace(/%(\w+)%/g, (_, key) => values[key]);
    mkdirSync(dirname(join(dir, file)), { recursive: true });
    writeFileSync(join(dir, file), text);
  }
  // A new repository often has this file already, and the local secrets must stay out of git there too.
  const gitignore = join(dir, ".gitignore");
  appendFileSync(gitignore, `${existsSync(gitignore) ? "\n" : ""}${IGNORED.join("\n")}\n`);

  const where = resolve(dir) === process.cwd() ? "here" : "in that folder";
  console.log(`Wrote the project ${name} to ${resolve(dir)}. Its agent is in src/index.js. Run these ${where}:

  npm install
  npm run dev
`);
}

/**
 * Lower-case letters, digits and dashes. With "-production" it must fit the 63 of a host name's label.
 *
 * @param {string} dir
 */
function workerName(dir) {
  const plain = basename(resolve(dir)).toLowerCase().normalize("NFKD").replace(/\p{M}/gu, "");
  const name = plain.replace(/[^a-z0-9]+/g, "-").slice(0, 52);
  return name.replace(/^-|-$/g, "") || "agents";
}

/**
 * The start of the rate limits' ids. Those name counters across a whole account, so projects must differ.
 *
 * @param {string} name
 */
function counters(name) {
  return String(100_000 + (createHash("sha256").update(name).digest().readUInt32BE() % 900_000));
}

/**
 * How the project depends on this very package. One that came from a file or a folder is copied into the
 * project, where its CI will find it too.
 *
 * @param {string} dir
 */
function dependency(dir) {
  const { installer, spec } = origin();
  if (spec && !spec.startsWith("file:")) return spec;

  const copy = resolve(dir, VENDORED);
  mkdirSync(dirname(copy), { recursive: true });
  const source = spec && resolve(installer, spec.slice("file:".length));
  if (source && /\.(tgz|tar\.gz)$/.test(source) && existsSync(source)) {
    copyFileSync(source, copy);
  } else {
    const env = { ...process.env, npm_config_pack_destination: dirname(copy) };
    const packed = execSync("npm pack --ignore-scripts --loglevel=error", { cwd: PACKAGE, env, encoding: "utf8" });
    renameSync(join(dirname(copy), packed.trim()), copy);
  }
  return `file:${VENDORED}`;
}

/**
 * The folder that installed this package, which may be npx's own, and what its package.json asked for.
 *
 * @returns {{installer: string, spec?: string}}
 */
function origin() {
  const installer = resolve(PACKAGE, "../..");
  const manifest = join(installer, "package.json");
  if (basename(dirname(PACKAGE)) !== "node_modules" || !existsSync(manifest)) return { installer };
  const { dependencies, devDependencies } = JSON.parse(readFileSync(manifest, "utf8"));
  return { installer, spec: { ...devDependencies, ...dependencies }["a2a-edge"] };
}
