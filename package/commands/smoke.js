// `a2a-edge smoke`: takes a task through every dialect of a running server.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { localSecrets, sign } from "../credentials.js";
import { explain } from "../explain.js";
import { findConfig } from "../project.js";
import { dialects, Server, TEXT } from "../smoke/dialects.js";
import { assertGone, discardFile, uploadFile } from "../smoke/files.js";

/** The unlisted `echo` that every server has. */
const SMOKE_AGENT = "smoke-check";
const TOKEN_SECONDS = 30 * 60;

/** @typedef {{agent?: string, release?: string, wait: number, config?: string}} Options */

/**
 * @param {string} url
 * @param {Options} options
 */
export async function smoke(url, options) {
  const server = new Server(url, process.env.TOKEN || smokeToken(options));
  if (process.env.TOKEN) console.log("Using the token in $TOKEN.");
  // A new deployment takes a moment to reach every location, which is what --wait is for.
  const agent = await step("health and token", () => within(options.wait, () => readyAgent(server, options)));
  if (!agent) return;

  await step(`card of ${agent}`, () => server.json("GET", `/a2a/agents/${agent}/.well-known/agent-card.json`));
  await step("no token, no entry", () =>
    server.call("GET", "/a2a/tasks", { headers: { Authorization: "" }, status: 401 }),
  );
  const made = await sendTasks(server, agent);
  if (made.length === 0) return;
  await step("list", () =>
    within(10, async () => {
      const page = await server.call("GET", `/a2a/tasks?agent=${agent}&limit=100`);
      for (const id of made) assert(page.includes(id), `Task ${id} is not listed.`);
    }),
  );
  await step("delete", () => Promise.all(made.map((id) => server.call("DELETE", `/a2a/tasks/${id}`, { status: 202 }))));
  await tryFile(server, agent);
}

/** An agent of the user's may take no file, so with one the file is left to go after its day. @param {Server} server @param {string} agent */
async function tryFile(server, agent) {
  const url = await step("file", () => uploadFile(server), "FILES is not bound");
  if (!url || !["echo", SMOKE_AGENT].includes(agent)) return;
  await step("file goes with its task", async () => {
    await discardFile(server, agent, url);
    await within(30, () => assertGone(url));
  });
}

/** It has no org, so that it sees nobody's tasks but its own. @param {Options} options */
function smokeToken({ agent = SMOKE_AGENT, config }) {
  const scope = `agents:read agents:${agent}:run`;
  const claims = { sub: "smoke-check", scope, exp: Math.floor(Date.now() / 1000) + TOKEN_SECONDS };
  return sign(claims, process.env.JWT_SECRET || localSecrets(findConfig(config)).JWT_SECRET);
}

/**
 * The agent to call, as it stands in a URL. It throws until the right release answers and takes the token.
 *
 * @param {Server} server
 * @param {Options} options
 */
async function readyAgent(server, { agent, release }) {
  const health = await server.json("GET", "/healthz");
  if (release !== undefined) {
    assert(health.release === release, `The release that answers is ${health.release ?? "unnamed"}, not ${release}.`);
  }
  /** @type {{agents: {id: string}[]}} */
  const { agents } = await server.json("GET", "/a2a/agents");
  if (agent) return encodeURIComponent(agent);
  const ids = agents.map(({ id }) => id);
  // A token that was made for something else is unlikely to have the scope of the built-in one.
  if (process.env.TOKEN && ids.includes("echo")) return "echo";
  assert(
    !ids.includes(SMOKE_AGENT),
    `An agent of yours has the id ${SMOKE_AGENT}. Rename it, or name one with --agent.`,
  );
  return SMOKE_AGENT;
}

/**
 * Makes a task through each dialect, reads it through all of them, and gives the ids.
 *
 * @param {Server} server
 * @param {string} agent
 */
async function sendTasks(server, agent) {
  const all = Object.entries(dialects(server, agent));
  /** @type {string[]} */
  const made = [];
  for (const [name, { send }] of all) {
    await step(name, async () => {
      const id = await send();
      made.push(id);
      const task = await server.json("GET", `/a2a/tasks/${id}`, { headers: { Prefer: "wait=60" } });
      assert(task.status === "completed", `Task ${id} is ${task.status}. ${task.error?.message ?? ""}`);
      if (["echo", SMOKE_AGENT].includes(agent)) assert.equal(task.result_message.parts[0].text, TEXT);
      for (const [reader, { read }] of all) {
        assert.match(await read(id), /completed$/i, `${reader} does not read task ${id} as completed.`);
      }
    });
  }
  return made;
}

/** @template T @param {number} seconds @param {() => Promise<T>} attempt @returns {Promise<T>} */
async function within(seconds, attempt) {
  for (const deadline = Date.now() + seconds * 1000; ; await sleep(500)) {
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() >= deadline) throw error;
    }
  }
}

/**
 * @template T
 * @param {string} name
 * @param {() => Promise<T>} run
 * @param {string} [whySkipped] For a step that gives nothing if it could not be tried.
 * @returns {Promise<T | undefined>}
 */
async function step(name, run, whySkipped) {
  try {
    const result = await run();
    console.log(whySkipped && !result ? `skip  ${name}: ${whySkipped}` : `ok    ${name}`);
    return result;
  } catch (error) {
    console.log(`FAIL  ${name}: ${explain(error)}`);
    process.exitCode = 1;
  }
}
