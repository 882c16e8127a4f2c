// scripts/dev, on wrangler itself: all that it prints works as printed.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { jwtVerify } from "jose";
import { answerOf, Client, restError, restTask, root, textOf } from "../harness/index.mjs";
import { startProcess } from "../runners/fleet.mjs";
import { script, startDev } from "./commands.mjs";
import { Project } from "./wrangler.mjs";

test("scripts/dev prints a curl, a runner, a key and a console that work, and the other scripts fit it", async (t) => {
  const edit = ({ vars }) =>
    Object.assign(vars, { DEFAULT_AGENT: "echo", AGENTS: { ...vars.AGENTS, laptop: { kind: "runner" } } });
  const project = new Project({ edit });
  const config = ["--config", project.config];
  const { url, printed, curl, stop } = await startDev([join(root, "scripts/dev"), ...config]);
  t.after(() => stop().then(() => project.remove()));

  async function clientFromScript(...flags) {
    const { stdout } = await script("token", [...config, ...flags]);
    assert.match(stdout, /^[\w.-]+\n$/);
    return new Client(url, stdout.trim());
  }

  const task = await curl();
  assert.deepEqual([task.status, textOf(task.result_message)], ["completed", "Hello"]);
  assert.equal(printed(/^More tokens: (.*)$/m), "scripts/token");

  const anyone = new Client(url);
  assert.equal(printed(/^Console: (.*)$/m), `${url}/console`);
  assert.match((await anyone.get("/console")).headers.get("content-type"), /^text\/html/);

  const path = `/a2a/tasks/${task.id}`;
  const { access_token } = (await anyone.post("/v1/auth/token", { api_key: printed(/^API key: (.*)$/m) })).json;
  assert.deepEqual(restTask(await new Client(url, access_token).get(path)), task);
  assert.deepEqual(restTask(await (await clientFromScript()).get(path)), task);
  restError(await (await clientFromScript("--org", "other")).get(path), 404);
  restError(await (await clientFromScript("--scope", "purchase account")).get(path), 403);

  startProcess(t, ["sh", "-c", `exec env ${printed(/^(A2A_EDGE_URL=.*)$/m)}`], { cwd: root });
  assert.equal(answerOf(await (await clientFromScript()).a2a("laptop").send("Hello")), "HELLO");

  const smoke = await script("smoke", [url, ...config]);
  assert.equal(smoke.code, 0, smoke.output);
});

test("the printed curl works under https, with an environment's own secrets", async (t) => {
  const project = new Project();
  const settings = `JWT_SECRET=${"s".repeat(64)}\nAGENTS='{"parrot":{"kind":"echo"}}'\n`;
  writeFileSync(join(dirname(project.config), ".dev.vars.staging"), settings);
  const flags = ["--config", project.config, "--env", "staging"];
  const { printed, curl, stop } = await startDev([join(root, "scripts/dev"), ...flags, "--local-protocol", "https"]);
  t.after(() => stop().then(() => project.remove()));

  assert.match(printed(/^Console: (.*)$/m), /^https:/);
  const task = await curl();
  assert.deepEqual([task.agent, task.status], ["parrot", "completed"]);
  const { stdout } = await script("token", flags);
  await jwtVerify(stdout.trim(), Buffer.from("s".repeat(64)));
});
