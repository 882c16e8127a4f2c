// One workerd process that serves the built Worker, and can be killed and started again.

import { spawn } from "node:child_process";
import { randomBytes, randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { appendFileSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { SignJWT } from "jose";
import { Client } from "./client/index.mjs";
import { copyModules, writeConfig } from "./config.mjs";
import { jsonOrUndefined } from "./json.mjs";
import { root } from "./paths.mjs";
import { readStorage } from "./storage.mjs";

// The workerd that wrangler brings, so that tests and `scripts/dev` run the same runtime.
const WORKERD = createRequire(join(root, "package.json"))("workerd").default;

const running = new Set();
process.on("exit", () => running.forEach((child) => child.kill("SIGKILL")));
// Node runs no exit handler for a signal that it does not catch.
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(1));

/**
 * Starts the Worker on empty storage.
 *
 * - `vars`: settings. Strings become text bindings and others JSON; undefined removes a default.
 * - `services`: binding name to the source of a JavaScript Worker.
 * - `instrument`: counts what the objects do, for `stats()`, `resetObjects()` and `replaceObjects()`.
 * - `unbound`: the names of Durable Object bindings to leave out. With `instrument` it is the directory's by
 *   default, whose reports would fall into the counts by chance.
 * - `inspect`: serves the first edge's inspector at `inspectorUrl`.
 * - `v8Flags`: flags for workerd's JavaScript engine.
 * - `edges`: how many separate edge isolates serve the same objects, each at one of `urls`.
 * - `cache`: gives the edges one shared Cache API. It is emptied by a restart.
 * - `bucket`: binds wrangler's local R2 as `FILES`.
 * - `build`: the folder that holds `index.js` and `index_bg.wasm`.
 */
export async function startServer({ vars, edges = 1, build = join(root, "build"), ...options } = {}) {
  const dir = mkdtempSync(join(process.env.A2A_EDGE_SERVERS ?? tmpdir(), "a2a-edge-"));
  mkdirSync(join(dir, "storage"));
  copyModules(build, dir);
  const ports = await Promise.all(Array.from({ length: edges }, freePort));
  const unbound = options.instrument ? ["DIRECTORY"] : [];
  const inspectorPort = options.inspect && (await freePort());
  const server = new Server(dir, { services: {}, unbound, ...options, ports, inspectorPort });
  const defaults = { JWT_SECRET: randomBytes(32).toString("hex"), AGENTS: { echo: { kind: "echo" } } };
  // Deployed isolates share one origin, and the Cache API's keys start with it.
  if (edges > 1) defaults.PUBLIC_URL = server.url;
  await server.start({ vars: { ...defaults, ...vars } });
  return server;
}

/**
 * A port below the ephemeral range, so that no outgoing connection takes it during a restart. This process
 * keeps the UDP port of the same number, so that no other test picks it while nothing listens there.
 */
export async function freePort() {
  for (;;) {
    const port = randomInt(20_000, 32_000);
    const probe = createServer();
    const claim = createSocket("udp4").unref();
    try {
      await once(claim.bind(port, "127.0.0.1"), "listening");
      await once(probe.listen(port, "127.0.0.1"), "listening");
      await once(probe.close(), "close");
      return port;
    } catch (error) {
      if (error.code !== "EADDRINUSE") throw error;
    }
  }
}

class Server {
  #options;
  #vars = {};
  #child;
  #output = "";
  #sockets = {};

  constructor(dir, options) {
    this.#options = options;
    this.dir = dir;
    this.port = options.ports[0];
    this.urls = options.ports.map((port) => `http://127.0.0.1:${port}`);
    this.url = this.urls[0];
    this.inspectorUrl = `ws://127.0.0.1:${options.inspectorPort}/edge0`;
  }

  get secret() {
    return this.#vars.JWT_SECRET;
  }

  get pid() {
    return this.#child.pid;
  }

  /** Starts on the same ports and storage. `vars` are merged over those of the last start. */
  async start({ vars } = {}) {
    Object.assign(this.#vars, vars);
    const { path, socketCount } = writeConfig(this.dir, { ...this.#options, vars: this.#vars });
    const { inspectorPort } = this.#options;
    const inspector = inspectorPort ? [`--inspector-addr=127.0.0.1:${inspectorPort}`] : [];
    const experimental = this.#options.bucket ? ["--experimental"] : [];
    const child = spawn(WORKERD, ["serve", path, "--control-fd=3", ...inspector, ...experimental], {
      cwd: this.dir,
      stdio: ["ignore", "pipe", "pipe", "pipe"],
    });
    this.#child = child;
    running.add(child);
    const closed = once(child, "close").then(() => running.delete(child));
    for (const output of [child.stdout, child.stderr]) {
      output.setEncoding("utf8").on("data", (text) => (this.#output += text));
    }
    this.#sockets = {};
    for await (const line of createInterface({ input: child.stdio[3] })) {
      const { event, socket, port } = JSON.parse(line);
      if (event === "listen") this.#sockets[socket] = new Client(`http://127.0.0.1:${port}`);
      if (Object.keys(this.#sockets).length === socketCount) return void child.stdio[3].resume();
    }
    await closed;
    throw new Error(`workerd did not start:\n${this.#output}`);
  }

  /** `kill -9`: nothing gets a chance to finish. */
  async kill() {
    if (!running.has(this.#child)) return;
    this.#child.kill("SIGKILL");
    await once(this.#child, "close");
  }

  async restart(options) {
    await this.kill();
    await this.start(options);
  }

  /** Restarts with `code` added to this server's own copy of the Worker. */
  async patch(code) {
    appendFileSync(join(this.dir, "index.js"), code);
    await this.restart();
  }

  async stop() {
    await this.kill();
    rmSync(this.dir, { recursive: true, force: true });
  }

  /** All that workerd has printed, over every start, as one string. */
  logs() {
    return this.#output;
  }

  /** The Worker's structured log lines, parsed. */
  logEntries() {
    return this.#output
      .split("\n")
      .map(jsonOrUndefined)
      .filter((entry) => entry?.event);
  }

  /** A token signed with `JWT_SECRET`. It has no `org` unless given one; undefined removes a claim. */
  token(claims) {
    const exp = Math.floor(Date.now() / 1000) + 3600;
    return new SignJWT({ sub: "tester", scope: "discovery purchase", exp, ...claims })
      .setProtectedHeader({ alg: "HS256", typ: "JWT" })
      .sign(Buffer.from(this.secret));
  }

  async client(claims, { edge = 0 } = {}) {
    return new Client(this.urls[edge], await this.token(claims));
  }

  /** An A2A caller for each agent in the settings, by its id, all with one token. */
  async callers(claims) {
    const api = await this.client(claims);
    return Object.fromEntries(Object.keys(this.#vars.AGENTS).map((agent) => [agent, api.a2a(agent)]));
  }

  /** Counts since the last start; `workers/instrumented.mjs` lists them. Needs `instrument`. */
  async stats() {
    return (await this.#sockets.control.get("/stats")).json;
  }

  /** Resets every live task object, as a deploy does, and gives their number. Needs `instrument`. */
  async resetObjects() {
    return (await this.#sockets.control.post("/reset")).json;
  }

  /** The same, but the old instances run on, and only their storage throws. Needs `instrument`. */
  async replaceObjects() {
    return (await this.#sockets.control.post("/replace")).json;
  }

  /** What the Cache API holds, as `{url, seconds, text}`. Needs `cache`. */
  async cacheEntries() {
    return (await this.#sockets.cache.get("/")).json;
  }

  /** The objects' tables on disk. */
  storage() {
    return this.#read("storage");
  }

  /** The size of each object in the bucket, and of each part of an upload that has not been joined. Needs `bucket`. */
  bucketSizes() {
    const { _mf_objects = [], _mf_multipart_parts = [] } = this.#read("bucket/r2")[0]?.tables ?? {};
    const parts = _mf_multipart_parts.filter((part) => part.object_key === null);
    return [..._mf_objects, ...parts].map(({ size }) => size).sort((a, b) => a - b);
  }

  /** workerd is paused meanwhile, so that they are of one moment. */
  #read(folder) {
    this.#child.kill("SIGSTOP");
    try {
      return readStorage(join(this.dir, folder));
    } finally {
      this.#child.kill("SIGCONT");
    }
  }
}
