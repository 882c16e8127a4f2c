// Builds a Worker that wraps the built one, for a test that needs a hand inside workerd.

import { cpSync, mkdtempSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { root } from "./paths.mjs";

const esbuild = createRequire(join(root, "package.json"))("esbuild");

/** Gives a folder for `startServer`'s `build`, which the caller removes. `entry` imports build/index.js. */
export function wrapBuild(entry) {
  const folder = mkdtempSync(join(tmpdir(), "a2a-edge-wrapped-"));
  esbuild.buildSync({
    entryPoints: [entry],
    outfile: join(folder, "index.js"),
    bundle: true,
    format: "esm",
    logLevel: "error",
    external: ["cloudflare:*", "*.wasm"],
  });
  cpSync(join(root, "build", "index_bg.wasm"), join(folder, "index_bg.wasm"));
  return folder;
}
