// Writes workerd's configuration: the Worker, its objects, and the test-only services around it.

import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "smol-toml";
import { localBucket } from "./bucket.mjs";
import { root } from "./paths.mjs";

// Read from what is deployed, so that the tests cannot drift from it.
const wrangler = parse(readFileSync(join(root, "wrangler.toml"), "utf8"));
const COMPATIBILITY = [
  `compatibilityDate = "${wrangler.compatibility_date}"`,
  `compatibilityFlags = ${JSON.stringify(wrangler.compatibility_flags)}`,
];
const OBJECTS = Object.fromEntries(wrangler.durable_objects.bindings.map(({ name, class_name }) => [name, class_name]));

/** Most servers live for seconds, and V8 would spend much of that on optimising their wasm. */
const OPTIMISE_LATE = "--wasm-tiering-budget=500000000";

/** Copies the code into `dir`, so that a rebuild during the test changes nothing. */
export function copyModules(build, dir) {
  for (const file of ["index.js", "index_bg.wasm"]) cpSync(join(build, file), join(dir, file));
  cpSync(join(import.meta.dirname, "workers"), dir, { recursive: true });
}

/** Writes the configuration into `dir`, with one edge isolate for each port, and gives its path. */
export function writeConfig(dir, { ports, vars, services, instrument, cache, bucket, unbound = [], v8Flags = [] }) {
  const r2 = bucket && localBucket(dir);
  const embed = (file, content) => {
    writeFileSync(join(dir, file), content);
    return `embed "${file}"`;
  };
  const modules = [
    ...(instrument ? ["instrumented.mjs", "replaceable.mjs", "wasm-memory.mjs"].map(esModule) : []),
    esModule("index.js"),
    `(name = "index_bg.wasm", wasm = embed "index_bg.wasm")`,
  ];
  const bindings = [
    ...Object.entries(vars)
      .filter(([, value]) => value !== undefined)
      .map(([name, value]) =>
        typeof value === "string"
          ? `(name = "${name}", text = ${embed(`${name}.var`, value)})`
          : `(name = "${name}", json = ${embed(`${name}.var`, JSON.stringify(value))})`,
      ),
    ...Object.keys(services).map((name) => `(name = "${name}", service = "service-${name}")`),
    ...(r2 ? [r2.binding] : []),
    ...Object.entries(OBJECTS)
      .filter(([name]) => !unbound.includes(name))
      .map(
        ([name, className]) =>
          `(name = "${name}", durableObjectNamespace = (className = "${className}", serviceName = "edge0"))`,
      ),
  ];
  const namespaces = Object.values(OBJECTS).map(
    (name) => `(className = "${name}", uniqueKey = "${name}", enableSql = true)`,
  );
  // The first isolate hosts the objects, and the others only call them.
  const hosting = [`durableObjectNamespaces = [${namespaces}]`, `durableObjectStorage = (localDisk = "storage")`];
  const edges = ports.map((_, edge) =>
    worker(`edge${edge}`, modules, [
      `bindings = [${bindings}]`,
      ...(edge === 0 ? hosting : []),
      ...(cache ? [`cacheApiOutbound = "cache"`] : []),
    ]),
  );
  const workers = [
    ...edges,
    ...Object.entries(services).map(([name, source]) =>
      worker(`service-${name}`, [`(name = "main.mjs", esModule = ${embed(`${name}.service`, source)})`]),
    ),
    ...(cache ? [worker("cache", [esModule("cache.mjs")])] : []),
    ...(r2 ? r2.services : []),
  ];
  const sockets = [
    ...ports.map((port, edge) => socket(`edge${edge}`, port, `"edge${edge}"`)),
    ...(instrument ? [socket("control", 0, `(name = "edge0", entrypoint = "control")`)] : []),
    ...(cache ? [socket("cache", 0, `(name = "cache", entrypoint = "contents")`)] : []),
  ];
  const path = join(dir, "config.capnp");
  writeFileSync(
    path,
    `using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  services = [
    (name = "internet", network = (allow = ["local"])),
    (name = "storage", disk = (path = "storage", writable = true)),
    ${workers.join(",\n    ")}
  ],
  sockets = [${sockets}],
  extensions = [${r2 ? r2.extensions : ""}],
  v8Flags = ${JSON.stringify([OPTIMISE_LATE, ...v8Flags])}
);
`,
  );
  return { path, socketCount: sockets.length };
}

function esModule(file) {
  return `(name = "${file}", esModule = embed "${file}")`;
}

function worker(name, modules, fields = []) {
  return `(name = "${name}", worker = (${[`modules = [${modules}]`, ...COMPATIBILITY, ...fields]}))`;
}

function socket(name, port, service) {
  return `(name = "${name}", address = "127.0.0.1:${port}", http = (), service = ${service})`;
}
