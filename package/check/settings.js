// Starts the upload on workerd, behind `judge.js`, so that the project's own build judges its settings.

import { readFileSync } from "node:fs";
import { valueOf } from "./upload.js";

/** @import { Finding, Upload } from "./upload.js" */

/** @type {Record<string, "esm" | "cjs" | "wasm" | "text" | "data">} */
const MODULE_TYPES = {
  "application/javascript+module": "esm",
  "application/javascript": "cjs",
  "application/wasm": "wasm",
  "text/plain": "text",
};

/**
 * @param {Upload} upload
 * @param {boolean} isDeployed
 * @returns {Promise<Finding[]>}
 */
export async function judgeSettings(upload, isDeployed) {
  // It takes a while to load, and no other command needs it.
  const { Miniflare } = await import("miniflare");
  const config = {
    name: "check",
    compatibilityDate: upload.compatibility_date,
    compatibilityFlags: upload.compatibility_flags,
    manifest: { mainModule: "a2a-edge-judge.js", modules: await modulesOf(upload) },
    env: variablesOf(upload),
  };
  const runtime = new Miniflare({ cf: false, workers: [{ config }] });
  try {
    const bindings = upload.bindings.filter((binding) => valueOf(binding) === undefined);
    const body = JSON.stringify({ bindings, isDeployed });
    const response = await runtime.dispatchFetch("http://localhost/", { method: "POST", body });
    if (!response.ok) throw new Error(await response.text());
    return /** @type {Finding[]} */ (await response.json());
  } finally {
    await runtime.dispose();
  }
}

/** @param {Upload} upload */
async function modulesOf(upload) {
  const judge = readFileSync(new URL("judge.js", import.meta.url), "utf8");
  /** @type {Record<string, {type: typeof MODULE_TYPES[string], contents: string | Uint8Array<ArrayBuffer>}>} */
  const modules = {
    "a2a-edge-judge.js": { type: "esm", contents: `import ${JSON.stringify(`./${upload.main_module}`)};\n${judge}` },
  };
  for (const file of upload.modules) {
    const type = MODULE_TYPES[file.type] ?? "data";
    const isBinary = type === "wasm" || type === "data";
    modules[file.name.replace(/^\.\//, "")] = {
      type,
      contents: isBinary ? new Uint8Array(await file.arrayBuffer()) : await file.text(),
    };
  }
  return modules;
}

/**
 * They are real bindings, since an entry file may read them as it loads.
 *
 * @param {Upload} upload
 */
function variablesOf(upload) {
  /** @type {Record<string, {type: "json", value: any}>} */
  const variables = {};
  for (const binding of upload.bindings) {
    const value = valueOf(binding);
    if (value !== undefined) variables[binding.name] = { type: "json", value };
  }
  return variables;
}
