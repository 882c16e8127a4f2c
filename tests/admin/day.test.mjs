// An operator's day, from a new customer to their erasure, with the commands of docs/operating.md.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { startBridge } from "../clients/drivers/bridge.mjs";
import { Client, listen, root, serve, stateOf, storedText, until, userMessage } from "../harness/index.mjs";
import { listedKey, REPORTED } from "./office.mjs";

const COMMANDS = readFileSync(join(root, "docs/operating.md"), "utf8")
  .replaceAll("\\\n", "")
  .split("\n")
  .filter((line) => line.startsWith("curl "));

test("the manual's commands do the daily jobs, with no restart", async (t) => {
  let isBroken = true;
  const agent = await listen((_request, response) => {
    response.writeHead(isBroken ? 403 : 200, { "content-type": "application/json" });
    response.end(JSON.stringify(isBroken ? { error: "The licence has run out." } : { text: "Done" }));
  });
  t.after(agent.close);
  const boss = listedKey("ada", ["edge:operate"]);
  const server = await serve(
    { vars: { AGENTS: { writer: { kind: "http", url: agent.url } }, API_KEYS: [boss.entry] } },
    t,
  );
  const env = { PATH: process.env.PATH, URL: server.url, OPERATOR: `Authorization: Bearer ${boss.key}` };
  const unused = new Set(COMMANDS);
  async function curl(pattern) {
    const command = COMMANDS.find((line) => pattern.test(line));
    unused.delete(command);
    const { stdout } = await promisify(execFile)("bash", ["-c", `${command} --fail-with-body`], { env });
    return stdout && JSON.parse(stdout);
  }
  const firstOf = (pattern, name) => until(async () => (await curl(pattern))[name][0], REPORTED);

  const { id, key, owner } = await curl(/admin\/keys .*-d/);
  const target = { url: `${server.url}/a2a/agents/writer`, token: key, binding: "JSONRPC", version: "1.0" };
  const python = startBridge("sdk-1", "sdk_1.py", target);
  t.after(python.close);
  const perform = async (operation, params) => (await Array.fromAsync(python.perform(operation, params)))[0];
  const { task } = await perform("SendMessage", { message: userMessage("A private matter") });
  assert.equal(stateOf(task), "failed");

  const failure = await firstOf(/admin\/failures/, "failures");
  assert.deepEqual([failure.task_id, failure.owner], [task.id, owner]);
  assert.match(failure.cause, /The licence has run out/);
  assert.equal((await curl(/admin\/agents/)).agents[0].id, "writer");
  Object.assign(env, { KEY_ID: id, OWNER: (await firstOf(/admin\/owners\?/, "owners")).owner, TASK: failure.task_id });
  assert.equal((await curl(/tasks\/\$TASK /)).status, "failed");
  isBroken = false;
  const again = await curl(/retry/);
  await until(async () => stateOf(await perform("GetTask", { id: again.id })) === "completed");

  Object.assign(env, { FROM: task.status.timestamp.slice(0, 10), TO: "2999-12-31" });
  await until(async () => {
    const { usage } = await curl(/admin\/usage/);
    return usage.some(({ completed }) => completed === 1) && usage.some(({ failed }) => failed === 1);
  }, REPORTED);

  assert.equal((await curl(/admin\/keys\?/)).keys[0].id, id);
  await curl(/DELETE.*keys/);
  assert.equal((await new Client(server.url, key).get("/a2a/tasks")).status, 401);
  await curl(/DELETE.*owners/);
  await until(async () => (await curl(/admin\/owners\?/)).owners.length === 0, REPORTED);
  assert.ok(!storedText(server).includes("A private matter"));
  assert.deepEqual([...unused], []);
});
