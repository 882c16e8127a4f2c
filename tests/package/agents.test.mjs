// Agents that a project's entry file defines, on bare workerd.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { assertFailed, serve, stateOf, textOf, until } from "../harness/index.mjs";
import { bundle } from "./bundle.mjs";

const build = bundle(join(import.meta.dirname, "entry.js"));
const AGENTS = { echo: { kind: "echo" }, amended: { name: "Amended" }, replaced: { kind: "echo" } };
const server = await serve({ build, vars: { AGENTS: JSON.stringify(AGENTS), GREETING: "Ahoy" } });
const api = await server.client({ org: "acme" });
const answer = async (agent) => api.a2a(agent).answer(await api.a2a(agent).submit("Go"));
const logged = (event) => server.logEntries().filter((entry) => entry.event === event);

test("run is given the turn and the environment, and may ask a question", async () => {
  const asked = await api.a2a("asks").send("Book a table");
  assert.equal(stateOf(asked), "input-required");
  const task = await api.a2a("asks").send("Four", { taskId: asked.id });
  assert.equal(textOf(task.artifacts[0]), "Ahoy, acme: Book a table / For how many? / Four");
});

test("a Response is read as an http agent's reply", async () => {
  assert.equal(await answer("streams"), "One, two");
  assert.equal(stateOf(await api.a2a("breaks").send("Go")), "failed");
});

test("what it throws is a fault, retried under the same key, and shown only in the log", async () => {
  const task = await api.a2a("throws").send("Go");
  assert.equal(stateOf(task), "failed");
  assert.doesNotMatch(JSON.stringify(task), /Broken/);
  const failures = () => logged("attempt_failed").filter(({ agent }) => agent === "throws");
  await until(() => failures().length === 2);
  const [first, second] = failures();
  assert.match(first.exception, /Broken under key \S{16}/);
  assert.deepEqual([first.away, second.exception], [false, first.exception]);
});

test("a bare function is an agent too, and to return nothing fails the task", async () => {
  assert.match(assertFailed(await api.a2a("forgets").send("Go"), "AGENT_ERROR"), /returned nothing/);
});

test("a cancel aborts its signal", async () => {
  const { id } = await api.a2a("hangs").start("Go");
  await until(() => logged("began").length === 1);
  assert.deepEqual(logged("aborted"), []);
  await api.a2a("hangs").cancel(id);
  await until(() => logged("aborted").length === 1);
});

test("AGENTS adds agents, changes single settings, and replaces an agent by naming a kind", async () => {
  const { agents } = (await api.get("/a2a/agents")).json;
  const { name, description } = agents.find(({ id }) => id === "amended");
  assert.deepEqual([name, description], ["Amended", "From the entry"]);
  assert.equal(await answer("amended"), "From the entry");
  for (const id of ["echo", "replaced"]) assert.equal(await answer(id), "Go");
});

test("AGENTS may be absent, and one that is malformed is still a bad setting", async () => {
  await server.restart({ vars: { AGENTS: undefined } });
  assert.equal(await answer("replaced"), "From the entry");
  await server.restart({ vars: { AGENTS: "{" } });
  const { status, json } = await api.get("/healthz");
  assert.equal(status, 500);
  assert.match(json.message, /AGENTS/);
});
