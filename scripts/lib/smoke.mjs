// The body of scripts/smoke. It needs no packages, so that it runs wherever Node does.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { localSecrets, sign } from "./credentials.mjs";

const USAGE = "Usage: scripts/smoke URL [--agent ID] [--wait SECONDS]";
const TIMEOUT_MS = 120_000;
const TEXT = "This is a smoke check. Answer with one word.";

function readArguments() {
  try {
    const { values, positionals } = parseArgs({
      allowPositionals: true,
      options: { agent: { type: "string" }, wait: { type: "string", default: "0" } },
    });
    assert(positionals.length === 1 && /^https?:\/\//.test(positionals[0]), "Give one http or https URL.");
    assert(Number(values.wait) >= 0, "--wait takes a number of seconds.");
    return { url: positionals[0].replace(/\/+$/, ""), agent: values.agent, waitMs: Number(values.wait) * 1000 };
  } catch (error) {
    console.error(`${explain(error)}\n${USAGE}`);
    process.exit(2);
  }
}

/** @param {unknown} error @returns {string} */
function explain(error) {
  const { message, cause } = /** @type {Error} */ (error);
  return cause ? `${message}: ${explain(cause)}` : message;
}

/** A short-lived token with no org, so that it sees nobody's tasks but its own. @param {string} secret */
function smokeToken(secret) {
  const claims = { sub: "smoke-check", scope: "agents:read agents:run", exp: Math.floor(Date.now() / 1000) + 1800 };
  return sign(claims, secret);
}

const options = readArguments();
const token = process.env.TOKEN || smokeToken(process.env.JWT_SECRET || localSecrets().JWT_SECRET);

/**
 * Makes a request, and gives the body of a reply that has the expected status.
 * @param {string} method
 * @param {string} path
 * @param {{body?: object, status?: number, headers?: Record<string, string>}} [request]
 */
async function call(method, path, { body, status = 200, headers } = {}) {
  const response = await fetch(options.url + path, {
    method,
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json", ...headers },
    body: body && JSON.stringify(body),
    redirect: "manual",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  const text = await response.text();
  assert(response.status === status, `${method} ${path} gave ${response.status}: ${text.slice(0, 300)}`);
  return text;
}

/** @type {(...request: Parameters<typeof call>) => Promise<any>} */
const json = async (...request) => JSON.parse(await call(...request));

/** @template T @param {number} ms @param {() => Promise<T>} attempt @returns {Promise<T>} */
async function within(ms, attempt) {
  for (const deadline = Date.now() + ms; ; await sleep(500)) {
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() >= deadline) throw error;
    }
  }
}

/** @template T @param {string} name @param {() => Promise<T>} run @returns {Promise<T | undefined>} */
async function check(name, run) {
  try {
    const result = await run();
    console.log(`ok    ${name}`);
    return result;
  } catch (error) {
    console.log(`FAIL  ${name}: ${explain(error)}`);
    process.exitCode = 1;
  }
}

// A new deployment takes a moment to reach every location, which is what --wait is for.
const agent = await check("health and token", () =>
  within(options.waitMs, async () => {
    await call("GET", "/healthz");
    /** @type {{agents: {id: string}[], default?: string}} */
    const { agents, default: fallback } = await json("GET", "/a2a/agents");
    const id = options.agent ?? agents.find(({ id }) => id === "echo")?.id ?? fallback;
    assert(id, "There is no echo agent and no default: name one with --agent.");
    return id;
  }),
);
if (!agent) process.exit(1);

const base = `/a2a/agents/${encodeURIComponent(agent)}`;
const message1 = () => ({ messageId: randomUUID(), role: "ROLE_USER", parts: [{ text: TEXT }] });
const message03 = () => ({ messageId: randomUUID(), role: "user", parts: [{ kind: "text", text: TEXT }] });

/** @param {string} path @param {string | undefined} method @param {object} params */
async function rpc(path, method, params) {
  const { result, error } = await json("POST", path, { body: { jsonrpc: "2.0", id: 1, method, params } });
  assert(result, `${method} gave ${JSON.stringify(error)}`);
  return result;
}

/**
 * How each dialect makes a task, giving its id, and reads one, giving its state.
 * @type {Record<string, {send: () => Promise<string>, read: (id: string) => Promise<string>}>}
 */
const DIALECTS = {
  REST: {
    async send() {
      const body = { skill: agent, messages: [{ role: "user", parts: [{ type: "text", text: TEXT }] }] };
      return (await json("POST", "/a2a/tasks", { body, status: 202 })).id;
    },
    read: async (id) => (await json("GET", `/a2a/tasks/${id}`)).status,
  },
  AgentOS: {
    send: async () => (await rpc(`${base}/v1/message:send`, undefined, { message: message03() })).id,
    read: async (id) => (await rpc(`${base}/v1/tasks:get`, undefined, { id })).status.state,
  },
  "A2A 1.0 JSON-RPC": {
    send: async () => (await rpc(base, "SendMessage", { message: message1() })).task.id,
    read: async (id) => (await rpc(base, "GetTask", { id })).status.state,
  },
  "A2A 0.3 JSON-RPC": {
    send: async () => (await rpc(base, "message/send", { message: message03() })).id,
    read: async (id) => (await rpc(base, "tasks/get", { id })).status.state,
  },
  "A2A 1.0 HTTP+JSON, streamed": {
    async send() {
      const stream = await call("POST", `${base}/message:stream`, { body: { message: message1() } });
      const events = [...stream.matchAll(/^data:([^\n]*)/gm)].map(([, data]) => JSON.parse(data));
      const last = events.at(-1);
      const { state } = (last?.statusUpdate ?? last?.task)?.status ?? {};
      assert(state === "TASK_STATE_COMPLETED", `The stream ended in ${state}.`);
      return events[0].task.id;
    },
    read: async (id) => (await json("GET", `${base}/tasks/${id}`)).status.state,
  },
};

await check("card", () => json("GET", `${base}/.well-known/agent-card.json`));
await check("no token, no entry", () => call("GET", "/a2a/tasks", { headers: { Authorization: "" }, status: 401 }));

/** @type {string[]} */
const made = [];
for (const [name, { send }] of Object.entries(DIALECTS)) {
  await check(name, async () => {
    const id = await send();
    made.push(id);
    const task = await json("GET", `/a2a/tasks/${id}`, { headers: { Prefer: "wait=60" } });
    assert(task.status === "completed", `Task ${id} is ${task.status}. ${task.error?.message ?? ""}`);
    if (agent === "echo") assert.equal(task.result_message.parts[0].text, TEXT);
    for (const [reader, { read }] of Object.entries(DIALECTS)) {
      assert.match(await read(id), /completed$/i, `${reader} does not read task ${id} as completed.`);
    }
  });
}

await check("list", () =>
  within(10_000, async () => {
    const page = await call("GET", `/a2a/tasks?${new URLSearchParams({ agent, limit: "100" })}`);
    for (const id of made) assert(page.includes(id), `Task ${id} is not listed.`);
  }),
);
await check("delete", () => Promise.all(made.map((id) => call("DELETE", `/a2a/tasks/${id}`, { status: 202 }))));
