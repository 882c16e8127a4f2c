// A network namespace that has only loopback. Restate calls out at start-up even with its telemetry off.

import { spawnSync } from "node:child_process";
import { readlinkSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { cleanUp } from "./program.mjs";

/** Holds the namespace that the run has left. */
const LEFT = "A2A_EDGE_BENCH_LEFT";
const UNSHARE = ["unshare", "--user", "--map-root-user", "--net"];
// A user's PATH may lack the folders that `ip` is in.
const WITH_LOOPBACK = ["sh", "-c", 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"', "sh"];

const namespace = () => readlinkSync("/proc/self/ns/net");

export function isIsolated() {
  const addresses = Object.values(networkInterfaces()).flat();
  return LEFT in process.env && process.env[LEFT] !== namespace() && addresses.every(({ internal }) => internal);
}

/** One line, or nothing if `restartIsolated` will work. */
export function whyNoIsolation() {
  if (LEFT in process.env) return "the new one has other addresses.";
  const { status, stderr } = spawnSync("env", [...UNSHARE, ...WITH_LOOPBACK, "true"], { encoding: "utf8" });
  if (status !== 0) return stderr?.trim().split("\n")[0] || "unshare failed.";
}

/** Replaces this process by the same command in a new namespace, which all that it starts will share. */
export function restartIsolated() {
  cleanUp();
  const command = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  const env = { ...process.env, [LEFT]: namespace() };
  process.execve("/usr/bin/env", ["env", ...UNSHARE, ...WITH_LOOPBACK, ...command], env);
}
