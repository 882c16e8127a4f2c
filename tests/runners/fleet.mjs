// Runner processes, and a witness that sees their steps.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { listen, python, root, until } from "../harness/index.mjs";

const program = (name) => join(import.meta.dirname, "programs", name);

/** Each gives a command for these options. */
export const LIBRARIES = {
  Node: (options) => [process.execPath, program("agent.mjs"), options],
  "plain Python": (options) => [python("runner"), "-B", program("agent.py"), options, "plain"],
  "async Python": (options) => [python("runner"), "-B", program("agent.py"), options, "async"],
};

/** It is killed when the test ends. `output()` is what it has printed, and `exited` gives its code. */
export function startProcess(context, [command, ...args], options) {
  const env = { PATH: process.env.PATH, PYTHONPATH: join(root, "package/python") };
  const child = spawn(command, args, { env, stdio: ["ignore", "pipe", "pipe"], ...options });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
  context.after(() => child.kill("SIGKILL"));
  return {
    kill: (signal) => child.kill(signal),
    exited: once(child, "close").then(([code]) => code),
    output: () => output,
  };
}

/** `answer(call, count)` gives a step's result. By default that is its name and how often it has run. */
export async function startWitness(context, answer = () => undefined) {
  const calls = [];
  const server = await listen(async ({ json: call }, response) => {
    calls.push(call);
    const count = calls.filter(({ step }) => step === call.step).length;
    response.end(JSON.stringify((await answer(call, count)) ?? `${call.step} ${count}`));
  });
  context.after(server.close);
  return {
    url: server.url,
    calls,
    steps: () => calls.map(({ step }) => step),
    sees: (step, count = 1) => until(() => calls.filter((call) => call.step === step)[count - 1], { timeout: 60_000 }),
  };
}

export const NEVER = new Promise(() => {});

export const serveScope = (agent) => ({ sub: "fleet", scope: `agents:${agent}:serve` });
