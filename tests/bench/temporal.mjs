// Temporal's development server, on a database file, with one Python worker.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { freePort, python } from "../harness/index.mjs";
import { isIsolated } from "./isolation.mjs";
import { Program, scratchFolder } from "./program.mjs";

const PEER = join(import.meta.dirname, "servers/temporal_peer.py");
const run = promisify(execFile);

export const benchPython = () => python("../bench/temporal");

/** `send(jobs, senders)` gives each job's `delays` from its send to its start, and the `seconds` of all. */
export async function startTemporal() {
  assert.ok(isIsolated(), "Temporal may only run in a network namespace that has only loopback.");
  const [port, dir] = [await freePort(), scratchFolder()];
  const address = `127.0.0.1:${port}`;
  const env = { PATH: process.env.PATH, HOME: dir };
  const server = await new Program({
    command: "temporal",
    args: ["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port, "--db-filename", "temporal.db"],
    probe: () => run("temporal", ["workflow", "count", "--address", address], { env }),
    dir,
    env,
  }).start();
  const args = ["-B", PEER, "worker", address];
  const worker = await new Program({ command: benchPython(), args, dir, probe: async () => true }).start();
  async function send(jobs, senders) {
    return JSON.parse((await run(benchPython(), ["-B", PEER, "client", address, jobs, senders])).stdout);
  }
  return { send, stop: () => Promise.all([worker.stop(), server.stop()]) };
}
