// Runs any one Worker on bare workerd, so that the floors, a2a-edge and the SDK share one set-up.

import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, join } from "node:path";
import { parse } from "smol-toml";
import { localBucket } from "../harness/bucket.mjs";
import { freePort, root } from "../harness/index.mjs";
import { Program, scratchFolder } from "./program.mjs";

const WORKERD = createRequire(join(root, "package.json"))("workerd").default;

export const wrangler = parse(readFileSync(join(root, "wrangler.toml"), "utf8"));

/**
 * - `modules`: paths, the main module first.
 * - `vars`: strings become text bindings, and others JSON.
 * - `objects`: binding name to Durable Object class.
 * - `d1`: binding name to the entry point that answers its queries.
 * - `flags`: compatibility flags, beside those in wrangler.toml.
 * - `bucket`: binds wrangler's local R2 as `FILES`.
 * - `observed`: serves the `control` entry point at `controlUrl`, and the inspector at `inspectorPort`.
 */
export async function startWorkerd({
  modules,
  vars = {},
  objects = {},
  d1 = {},
  flags = [],
  bucket,
  observed = false,
}) {
  const dir = scratchFolder();
  const r2 = bucket && localBucket(dir);
  mkdirSync(join(dir, "storage"));
  const [port, controlPort, inspectorPort] = [await freePort(), await freePort(), await freePort()];
  const embedded = modules.map((path) => {
    const name = basename(path);
    cpSync(path, join(dir, name));
    return `(name = "${name}", ${name.endsWith(".wasm") ? "wasm" : "esModule"} = embed "${name}")`;
  });
  const bindings = [
    ...Object.entries(vars).map(([name, value]) => {
      const isText = typeof value === "string";
      writeFileSync(join(dir, `${name}.var`), isText ? value : JSON.stringify(value));
      return `(name = "${name}", ${isText ? "text" : "json"} = embed "${name}.var")`;
    }),
    ...Object.entries(objects).map(
      ([name, className]) => `(name = "${name}", durableObjectNamespace = "${className}")`,
    ),
    ...(r2 ? [r2.binding] : []),
    ...Object.entries(d1).map(
      ([name, entrypoint]) => `(name = "${name}", wrapped = (moduleName = "cloudflare-internal:d1-api",
        innerBindings = [(name = "fetcher", service = ${service(entrypoint)})]))`,
    ),
  ];
  const namespaces = Object.values(objects).map(
    (name) => `(className = "${name}", uniqueKey = "${name}", enableSql = true)`,
  );
  const sockets = [
    socket("http", port, `"main"`),
    ...(observed ? [socket("control", controlPort, service("control"))] : []),
  ];
  writeFileSync(
    join(dir, "config.capnp"),
    `using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  services = [
    (name = "internet", network = (allow = ["local"])),
    (name = "storage", disk = (path = "storage", writable = true)),
    ${r2 ? `${r2.services},` : ""}
    (name = "main", worker = (
      modules = [${embedded}],
      compatibilityDate = "${wrangler.compatibility_date}",
      compatibilityFlags = ${JSON.stringify([...wrangler.compatibility_flags, ...flags])},
      bindings = [${bindings}],
      durableObjectNamespaces = [${namespaces}],
      durableObjectStorage = (localDisk = "storage")
    ))
  ],
  sockets = [${sockets}],
  extensions = [${r2 ? r2.extensions : ""}]
);
`,
  );
  const args = ["serve", "config.capnp", ...(observed ? [`--inspector-addr=127.0.0.1:${inspectorPort}`] : [])];
  if (bucket) args.push("--experimental");
  const program = await new Program({ command: WORKERD, args, dir, port }).start();
  return Object.assign(program, observed && { controlUrl: `http://127.0.0.1:${controlPort}`, inspectorPort });
}

function service(entrypoint) {
  return `(name = "main", entrypoint = "${entrypoint}")`;
}

function socket(name, port, target) {
  return `(name = "${name}", address = "127.0.0.1:${port}", http = (), service = ${target})`;
}
