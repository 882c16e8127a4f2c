// The servers' processes and folders. None outlives the benchmark.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, mkdtempSync, openSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Client, until } from "../harness/index.mjs";

const scratch = mkdtempSync(join(tmpdir(), "a2a-edge-bench-"));
const running = new Set();
process.on("exit", cleanUp);

export function cleanUp() {
  running.forEach((child) => child.kill("SIGKILL"));
  rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
}

export function scratchFolder() {
  return mkdtempSync(join(scratch, "run-"));
}

const askHealth = (url) => new Client(url).get("/healthz");

/** A command that serves on a loopback `port` and keeps its data in `dir`. It is up once `probe(url)` resolves. */
export class Program {
  #child;

  constructor({ command, args, dir, port, env, probe = askHealth }) {
    Object.assign(this, { command, args, dir, env, probe, url: `http://127.0.0.1:${port}` });
  }

  get pid() {
    return this.#child.pid;
  }

  /** The CPU time of all its threads so far, or NaN on a system that has no /proc. */
  get cpuMs() {
    const path = `/proc/${this.pid}/stat`;
    if (!existsSync(path)) return NaN;
    // After the command's name, the 12th and 13th fields are user and system time, in hundredths of a second.
    const fields = readFileSync(path, "utf8").split(") ").at(-1).split(" ");
    return 10 * (Number(fields[11]) + Number(fields[12]));
  }

  /** Resolves at the first reply, and notes in `startMs` how long that took. */
  async start() {
    // A file, since a process that read a pipe would take CPU from the server.
    const logPath = join(this.dir, "log");
    const log = openSync(logPath, "a");
    const began = performance.now();
    const child = spawn(this.command, this.args, { cwd: this.dir, env: this.env, stdio: ["ignore", log, log] });
    closeSync(log);
    this.#child = child;
    running.add(child);
    child.once("exit", () => running.delete(child));
    const answers = () => {
      if (!running.has(child)) throw new Error(`${this.command} did not start:\n${readFileSync(logPath, "utf8")}`);
      return this.probe(this.url).catch(() => false);
    };
    await until(answers, { timeout: 60_000, interval: 2 });
    this.startMs = performance.now() - began;
    return this;
  }

  /**
   * `kill -9`. The data stays until the benchmark ends. For a while after thousands of files are
   * removed, ext4 is slow to make new ones, and the next server would pay for that.
   */
  async stop() {
    if (!running.has(this.#child)) return;
    this.#child.kill("SIGKILL");
    await once(this.#child, "exit");
  }
}
