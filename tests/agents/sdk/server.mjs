// Starts the agents on the official Python SDK, and reads their journals.

import { fileURLToPath } from "node:url";
import { python, until } from "../../harness/index.mjs";
import { startProgram } from "../program.mjs";

/** `generation` is "1" or "03". The agent's tasks live in memory, so `restart` loses them. */
export async function startSdkAgent(generation) {
  const interpreter = python(`sdk-${generation}`);
  const script = fileURLToPath(new URL(`agent_${generation}.py`, import.meta.url));
  const start = (port) => startProgram(interpreter, ["-B", script, port]);
  let program = await start("0");
  const { url } = program;

  const journal = async () => (await fetch(`${url}/journal`)).json();
  const runs = async (text) => (await journal()).runs.filter((run) => run.text === text);
  return {
    url,
    runs,
    /** Waits for the first run of this text. */
    run: (text) => until(async () => (await runs(text))[0], { timeout: 45_000 }),
    cancelled: (taskId) => until(async () => (await journal()).cancels.includes(taskId)),
    release: async (label) => (await fetch(`${url}/release/${label}`, { method: "POST" })).json(),
    async restart() {
      await program.stop();
      program = await start(new URL(url).port);
    },
    stop: () => program.stop(),
  };
}
