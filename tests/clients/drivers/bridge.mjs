// The test's end of bridge.py.

import { spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { PassThrough } from "node:stream";
import { python } from "../../harness/index.mjs";

/** Starts `script` in the named environment. `warnings` holds the lines that the client itself printed. */
export function startBridge(environment, script, options) {
  const child = spawn(python(environment), ["-B", join(import.meta.dirname, script), JSON.stringify(options)], {
    env: { ...process.env, AGNO_TELEMETRY: "false" },
    stdio: ["pipe", "pipe", "inherit"],
  });
  const calls = [];
  const warnings = [];
  createInterface({ input: child.stdout }).on("line", (line) => {
    if (!line.startsWith('{"id"')) return void warnings.push(line);
    const reply = JSON.parse(line);
    calls[reply.id].write(reply);
  });
  child.on("close", () => calls.forEach((call) => call.end()));
  return {
    async *perform(operation, params) {
      const replies = new PassThrough({ objectMode: true });
      child.stdin.write(`${JSON.stringify({ id: calls.push(replies) - 1, operation, params: params ?? {} })}\n`);
      for await (const { value, error, done } of replies.iterator({ destroyOnReturn: false })) {
        if (error) throw new Error(error);
        if (done) return;
        yield value;
      }
      throw new Error(`${script} exited`);
    },
    warnings,
    close: () => child.kill(),
  };
}
