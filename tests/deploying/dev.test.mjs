// scripts/dev, on wrangler itself: all that it prints works as printed.

import assert from "node:assert/strict";
import { exec, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { Client, freePort, restError, restTask, root, textOf, until } from "../harness/index.mjs";

async function clientFromScript(url, ...flags) {
  const { stdout } = await promisify(execFile)(join(root, "scripts/token"), flags);
  assert.match(stdout, /^[\w.-]+\n$/);
  return new Client(url, stdout.trim());
}

test("scripts/dev prints a curl, a key and a console that work, and scripts/token fits it", async (t) => {
  const state = mkdtempSync(join(tmpdir(), "a2a-edge-dev-"));
  const port = await freePort();
  const flags = ["--ip", "127.0.0.1", "--port", port, "--inspector-port", await freePort(), "--persist-to", state];
  const dev = spawn(join(root, "scripts/dev"), flags, { stdio: ["ignore", "pipe", "pipe"] });
  const closed = once(dev, "close");
  t.after(async () => {
    dev.kill();
    await closed;
    rmSync(state, { recursive: true, force: true });
  });
  let output = "";
  for (const stream of [dev.stdout, dev.stderr]) stream.on("data", (text) => (output += text));
  await until(() => output.includes("scripts/token") || dev.exitCode !== null, { timeout: 240_000 });
  const printed = (pattern) => pattern.exec(output)?.[1] ?? assert.fail(`No ${pattern} in:\n${output}`);

  const task = JSON.parse((await promisify(exec)(printed(/^(curl .*)$/m))).stdout);
  assert.deepEqual([task.status, textOf(task.result_message)], ["completed", "Hello"]);

  const url = `http://127.0.0.1:${port}`;
  const anyone = new Client(url);
  assert.equal(printed(/^Console: (.*)$/m), `${url}/console`);
  assert.match((await anyone.get("/console")).headers.get("content-type"), /^text\/html/);

  const path = `/a2a/tasks/${task.id}`;
  const { access_token } = (await anyone.post("/v1/auth/token", { api_key: printed(/^API key: (.*)$/m) })).json;
  assert.deepEqual(restTask(await new Client(url, access_token).get(path)), task);
  assert.deepEqual(restTask(await (await clientFromScript(url)).get(path)), task);
  restError(await (await clientFromScript(url, "--org", "other")).get(path), 404);
  restError(await (await clientFromScript(url, "--scope", "purchase account")).get(path), 403);
});
