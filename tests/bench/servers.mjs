// Starts each server that is measured, on empty storage. Those that speak A2A have an `api` client,
// and serve an echo agent at the same path.

import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { cpSync } from "node:fs";
import { join, resolve } from "node:path";
import { buildSync } from "esbuild";
import { SignJWT } from "jose";
import { Client, freePort, python, root } from "../harness/index.mjs";
import { Program, scratchFolder } from "./program.mjs";
import { startWorkerd, wrangler } from "./workerd.mjs";

const source = (file) => resolve(import.meta.dirname, "servers", file);

/** `file` is one of the floors for polls, and `reply` a poll's reply for it to copy. */
export function startFloor(file, reply, objects) {
  const headers = [...reply.headers].filter(([name]) => !["content-length", "connection", "date"].includes(name));
  return startWorkerd({ modules: [source(file)], vars: { BODY: reply.text, HEADERS: headers }, objects });
}

export function startDurableFloor() {
  return startWorkerd({ modules: [source("durable-floor.mjs")], objects: { ROWS: "Row" } });
}

export function startPipingFloor() {
  return startWorkerd({ modules: [source("piping-floor.mjs")], bucket: true });
}

export function startDurableTwin() {
  return startWorkerd({ modules: [source("durable-twin.mjs")], objects: { TASKS: "Task", INDEX: "Index" } });
}

/** Passes each request on to `url`, and its reply back. */
export async function startRelay(url) {
  const server = await startWorkerd({ modules: [source("relay.mjs")], vars: { MODEL_URL: url } });
  return Object.assign(server, { api: new Client(server.url) });
}

/** A build for `startEdge` whose entry file is `file`, as in a project that has installed the package. */
export function withEntry(build, file) {
  const bundled = scratchFolder();
  buildSync({
    entryPoints: [source(file)],
    outfile: join(bundled, "index.js"),
    bundle: true,
    format: "esm",
    alias: { "a2a-edge": join(build, "index.js"), "a2a-edge/agents": join(root, "package/agents.js") },
    external: ["./index_bg.wasm"],
  });
  cpSync(join(build, "index_bg.wasm"), join(bundled, "index_bg.wasm"));
  return bundled;
}

/** With `metered`, it has `stats()` and an inspector, and is too slow for a measure of speed. `unbound` is a binding to leave out. */
export async function startEdge({ build, metered = false, agents = wrangler.vars.AGENTS, vars, unbound, bucket }) {
  const secret = randomBytes(32).toString("hex");
  const counters = ["instrumented.mjs", "replaceable.mjs", "wasm-memory.mjs"].map((file) =>
    join(root, "tests/harness/workers", file),
  );
  const bindings = wrangler.durable_objects.bindings.filter(({ name }) => name !== unbound);
  const server = await startWorkerd({
    modules: [
      ...(metered ? [source("metered.mjs"), ...counters] : []),
      join(build, "index.js"),
      join(build, "index_bg.wasm"),
    ],
    vars: { JWT_SECRET: secret, AGENTS: agents, ...vars },
    objects: Object.fromEntries(bindings.map(({ name, class_name }) => [name, class_name])),
    observed: metered,
    bucket,
  });
  const client = async (org, scope = "discovery purchase") => {
    const token = await new SignJWT({ org, sub: "bench", scope })
      .setProtectedHeader({ alg: "HS256", typ: "JWT" })
      .setExpirationTime("1d")
      .sign(Buffer.from(secret));
    return new Client(server.url, token);
  };
  const stats = async () => (await new Client(server.controlUrl).get("/stats")).json;
  return Object.assign(server, { api: await client("bench"), client }, metered && { stats });
}

/** `journal` is SQLite's journal mode. Its default is "delete". */
export function startJavaScriptSdk(journal = "delete") {
  return startSdk(process.execPath, [source("sdk-node.mjs"), sdkSchema(), journal]);
}

export function startPythonSdk() {
  return startSdk(python("sdk-1"), [source("sdk_python.py")]);
}

export async function startD1Sdk() {
  const bundle = join(scratchFolder(), "worker.mjs");
  execFileSync(join(root, "node_modules/.bin/esbuild"), [
    source("sdk-d1.mjs"),
    `--outfile=${bundle}`,
    ...["--bundle", "--format=esm", "--conditions=workerd", "--external:cloudflare:*", "--log-level=error"],
  ]);
  const server = await startWorkerd({
    modules: [bundle],
    vars: { SCHEMA: sdkSchema() },
    objects: { DATABASES: "Database" },
    d1: { DB: "queries" },
  });
  return Object.assign(server, { api: new Client(server.url) });
}

async function startSdk(command, args) {
  const port = await freePort();
  const server = await new Program({ command, args: [...args, String(port)], dir: scratchFolder(), port }).start();
  return Object.assign(server, { api: new Client(server.url) });
}

/** The JavaScript SDK's tables, from its own migration tool. */
function sdkSchema() {
  const tool = join(import.meta.dirname, "node_modules/.bin/a2a-db");
  return execFileSync(tool, ["upgrade", "--sql", "--dialect", "sqlite", "--store", "tasks"], { encoding: "utf8" });
}
