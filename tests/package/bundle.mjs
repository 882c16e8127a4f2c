// An entry file with the Worker that is built here, in a folder that the harness can serve.

import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { root } from "../harness/index.mjs";

/** Gives the folder, which is removed when this process ends. */
export function bundle(entry) {
  const build = mkdtempSync(join(tmpdir(), "a2a-edge-entry-"));
  process.on("exit", () => rmSync(build, { recursive: true, force: true }));
  buildSync({
    entryPoints: [entry],
    outfile: join(build, "index.js"),
    bundle: true,
    format: "esm",
    external: ["./index_bg.wasm", "node:*", "cloudflare:*"],
    conditions: ["workerd", "worker"],
    nodePaths: [join(root, "tests/node_modules")],
    alias: { "a2a-edge/agents": join(root, "package/agents.js"), "a2a-edge": join(root, "build/index.js") },
  });
  cpSync(join(root, "build/index_bg.wasm"), join(build, "index_bg.wasm"));
  return build;
}
