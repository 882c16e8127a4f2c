// Runs an agent that is a program of its own, and prints "listening on <url>" when it is ready.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { until } from "../harness/index.mjs";

export async function startProgram(command, args, env) {
  const child = spawn(command, args, { env: { ...process.env, ...env } });
  const exited = once(child, "exit");
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (text) => (output += text));
  }
  const stop = async () => {
    child.kill("SIGKILL");
    await exited;
  };
  const address = () => /listening on (\S+)\n/.exec(output)?.[1];
  await until(() => address() || child.exitCode !== null, { timeout: 60_000 }).finally(() => address() || stop());
  if (!address()) throw new Error(`${args[0]} did not start:\n${output}`);
  return { url: address(), output: () => output, stop };
}
