// Runs commands as a user would: those that end, and `dev`, which does not.

import assert from "node:assert/strict";
import { exec, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { promisify } from "node:util";
import { freePort, root, until } from "../harness/index.mjs";

export function run([program, ...args], options) {
  return new Promise((resolve) => {
    execFile(program, args, options, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, output: stdout + stderr }),
    );
  });
}

/** One of the checkout's scripts, with only the credentials that it is given. */
export function script(name, args, credentials) {
  const env = { ...process.env, TOKEN: "", JWT_SECRET: "", ...credentials };
  return run([join(root, "scripts", name), ...args], { env });
}

/** Starts a `dev` command on free ports, and waits until it has said whether it is ready. */
export async function startDev([program, ...args], options) {
  const port = await freePort();
  const flags = ["--ip", "127.0.0.1", "--port", port, "--inspector-port", await freePort()];
  const dev = spawn(program, [...args, ...flags], { ...options, stdio: ["ignore", "pipe", "pipe"] });
  const closed = once(dev, "close");
  let output = "";
  for (const stream of [dev.stdout, dev.stderr]) stream.on("data", (text) => (output += text));
  const printed = (pattern) => pattern.exec(output)?.[1] ?? assert.fail(`No ${pattern} in:\n${output}`);

  async function stop() {
    dev.kill();
    await closed;
  }

  try {
    await until(() => /More tokens|is not ready/.test(output) || dev.exitCode !== null, { timeout: 240_000 });
  } catch (error) {
    await stop();
    throw new Error(output, { cause: error });
  }
  return {
    url: `http://127.0.0.1:${port}`,
    printed,
    stop,
    /** Runs the printed command, and gives its task. */
    curl: async () => JSON.parse((await promisify(exec)(printed(/^(curl .*)$/m))).stdout),
  };
}
