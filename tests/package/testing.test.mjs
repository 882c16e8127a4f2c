// `a2a-edge/testing`, in a project that links to this checkout. install.test.mjs runs the test that `init` writes.

import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { startWorker } from "../../package/testing.js";
import { root, until } from "../harness/index.mjs";

const ENTRY = `
import { defineAgents } from "a2a-edge/agents";
export { default } from "a2a-edge";
export * from "a2a-edge";

let process;
defineAgents({
  hello: (_, { env }) => [env.GREETING, env.NAMES.first, env.KEPT].join(" "),
  async steps(_, { step, ask }) {
    process ??= crypto.randomUUID();
    const first = await step("look", () => process);
    const second = await step("look", () => process);
    const answer = await ask("Go on?");
    await step("pay", () => {}, { once: true });
    return [answer.parts[0].text, first === second ? "one process" : "two processes"].join(", ");
  },
  slow: (_, { sleep }) => sleep(3600),
  broken: { attempts: 1, run() { throw new Error("Out of tea"); } },
});`;

const home = mkdtempSync(join(tmpdir(), "a2a-edge-testing-"));
mkdirSync(join(home, "node_modules"));
symlinkSync(root, join(home, "node_modules/a2a-edge"));

/** Gives the path of its wrangler.toml. */
function project(name, entry) {
  const config = join(home, name, "wrangler.toml");
  mkdirSync(join(home, name, "src"), { recursive: true });
  const template = readFileSync(`${root}/package/template/wrangler.toml`, "utf8");
  writeFileSync(config, template.replaceAll("%name%", name).replaceAll("%counters%", "1"));
  writeFileSync(join(home, name, ".dev.vars"), "GREETING=Hello\nKEPT=again\n");
  writeFileSync(join(home, name, "src/index.js"), entry);
  return config;
}

const config = project("agents", ENTRY);
const worker = await startWorker({ config, vars: { GREETING: "Hi", NAMES: { first: "Ada" } } });
after(async () => {
  await worker.stop();
  rmSync(home, { recursive: true });
});

test("vars replace local secrets, and the url and the token serve any other request", async () => {
  const task = await worker.send("hello", "Hello");
  assert.equal(task.text, "Hi Ada again");
  const headers = { authorization: `Bearer ${worker.token}` };
  assert.equal((await fetch(`${worker.url}/a2a/tasks/${task.id}`, { headers })).status, 200);
});

test("a crash loses the process and the step in flight, and keeps the steps before it", async () => {
  worker.crashAt("look#2");
  const asked = await worker.send("steps", "Start");
  assert.deepEqual([asked.waiting_for, asked.text, worker.crashes], ["input", "Go on?", ["look#2"]]);
  assert.equal((await worker.answer(asked, "Yes")).text, "Yes, two processes");

  const second = await worker.send("steps", "Start");
  worker.crashAt("pay");
  assert.equal((await worker.answer(second, "Yes")).error.code, "STEP_INTERRUPTED");
  assert.deepEqual(worker.crashes, ["look#2", "pay"]);
});

test("a crash whose step does not come is an error, which names the steps that did", async () => {
  worker.crashAt("lok");
  assert.throws(() => worker.crashAt("pay"), /"lok" is still to come/);
  await assert.rejects(worker.send("steps", "Start"), /no step "lok" finished. Those that did: "look", "look#2"\.$/);
});

test("a refusal throws, and what an agent threw is in the log", async () => {
  await assert.rejects(worker.send("nobody", "Hello"), /gave 400/);
  assert.equal((await worker.send("broken", "Hello")).status, "failed");
  await until(() => worker.logs.some((line) => line.includes("Out of tea")));
});

test("a wait has an end, and stop reports a crash that never came", async () => {
  const other = await startWorker({ config, timeoutSeconds: 0.2 });
  other.crashAt("pay");
  const waited = await other.send("slow", "Start").catch((error) => error);
  await assert.rejects(other.stop(), /no step "pay" finished/);
  assert.match(waited.message, /still \w+ after 0.2 s/);
  await assert.rejects(fetch(other.url));
});

test("a Worker that cannot be built or started is an error", async () => {
  await assert.rejects(startWorker({ config: project("unbuilt", `${ENTRY}\nimport "./absent.js";`) }), /absent\.js/);
  await assert.rejects(startWorker({ config: project("thrown", `${ENTRY}\nthrow new Error("No tea");`) }), /No tea/);
});
