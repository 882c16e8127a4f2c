// Usage: node tests/formats/record.mjs [--replace]
// Records what the Worker in build/ stores, into a folder of fixtures/ named for its formats.
// Every later release must open that folder, so --replace is only for a format not yet released.

import assert from "node:assert/strict";
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { restSend, until } from "../harness/index.mjs";
import { FIXTURES, RECEIVER, ask, dump, formatFixture, formatName } from "./fixture.mjs";
import { answer, expired, scenarios, submitted } from "./scenarios.mjs";
import { QUEUE, startStage } from "./stage.mjs";

const { replace } = parseArgs({ options: { replace: { type: "boolean" } } }).values;
const stage = await startStage(answer, { vars: { RETENTION_SECONDS: 0.001 } });
try {
  write(await record());
} finally {
  await stage.stop();
}

async function record() {
  const { api, peer, server } = stage;
  // Only an agent is told the owner's id. This task is gone before anything is recorded.
  await api.submit("rejected", { skill: "http" });
  const { owner } = await until(() => peer.requests[0]?.json.caller);
  const tasks = { expired: await play(owner, expired) };
  await server.restart({ vars: { RETENTION_SECONDS: undefined } });
  for (const [name, scenario] of Object.entries(scenarios)) tasks[name] = await play(owner, scenario);
  for (const { object } of Object.values(tasks)) {
    // A task whose run is open stores the index's answer only with its next commit.
    const isIndexed = (stored) => !stored.includes('"index":') || stored.includes('"phase":"running"');
    await until(async () => isIndexed(await dump(stage, object)));
  }
  await api.post("/fixtures/hold");
  tasks.submitted = await play(owner, submitted);

  const fixtures = { index: await capture({ object: `INDEX ${owner}` }, await lists()) };
  for (const [name, task] of Object.entries(tasks)) fixtures[name] = await capture(task, await reads(task));
  // The owner has as many tasks waiting as are allowed, so this stores nothing.
  const overflow = { request: "POST /a2a/tasks", body: JSON.stringify(restSend("one too many", { skill: "capped" })) };
  fixtures.queue = await capture({ object: QUEUE }, [overflow]);
  assert.equal(fixtures.queue.exchanges[0].status, 429);
  return fixtures;
}

/** Runs a scenario, and gives what there is to know of the task that it made. */
async function play(owner, scenario) {
  const { api, peer, callBack } = stage;
  const task = { agent: "echo", sends: [] };
  const post = async (path, body, key) => {
    task.sends.push({ request: `POST ${path}`, key, body: JSON.stringify(body) });
    const { json, text } = await ask(api, task.sends.at(-1));
    task.id = json.result?.task.id ?? json.id;
    assert.ok(!json.error, text);
    task.object = `TASKS ${owner}/${task.id}`;
    return task.id;
  };
  const send = (agent, text, { message, configuration, metadata } = {}) => {
    task.agent = agent;
    const params = {
      message: { messageId: text, contextId: `${agent}-context`, role: "ROLE_USER", parts: [{ text }], ...message },
      configuration: { returnImmediately: true, ...configuration },
      metadata,
    };
    return post(`/a2a/agents/${agent}`, { jsonrpc: "2.0", id: 1, method: "SendMessage", params });
  };
  const called = async (id = task.id) => {
    const { json, headers } = await until(() => peer.requests.findLast((request) => request.json?.task?.id === id));
    const [path, { token }] = [new URL(json.callback.url).pathname, json.callback];
    task.turn = JSON.stringify({ path, token, key: headers["idempotency-key"] });
    return { path, token };
  };
  const stored = (text) => until(async () => (await dump(stage, task.object)).includes(text));
  const authentication = { scheme: "Bearer", credentials: "hook-credentials" };
  const hook = { id: "current", url: `${peer.url}/hook`, token: "hook-token", authentication };
  await scenario({ api, post, send, called, callBack, stored, hook, brief: () => (task.brief = true) });
  return task;
}

/** The task in each dialect, its webhooks, and its sends again. A long or removed task is read once. */
async function reads({ id, agent, sends, brief }) {
  const base = `/a2a/agents/${agent}`;
  const standard = { request: `GET ${base}/tasks/${id}` };
  if (brief || (await ask(stage.api, standard)).status === 404) return [standard];
  return [
    standard,
    { request: `GET /a2a/tasks/${id}` },
    { request: `POST ${base}`, body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tasks/get", params: { id } }) },
    { request: `POST ${base}/v1/tasks:get`, body: JSON.stringify({ id: "1", params: { id } }) },
    { request: `GET ${base}/tasks/${id}/pushNotificationConfigs` },
    ...sends.map((send) => ({ ...send, retry: "yes" })),
  ];
}

/** Each of the index's queries, and a cursor that this release gave out. */
async function lists() {
  const list = (agent, query = "") => `/a2a/agents/${agent}/tasks?historyLength=0${query}`;
  const { nextPageToken } = (await stage.api.get(list("echo", "&pageSize=3"))).json;
  const paths = [
    ...["echo", "http", "a2a", "capped"].map((agent) => list(agent)),
    list("echo", `&pageSize=3&pageToken=${nextPageToken}`),
    list("echo", "&contextId=echo-context&status=TASK_STATE_COMPLETED"),
    "/a2a/tasks?status=failed",
  ];
  return paths.map((path) => ({ request: `GET ${path}` }));
}

async function capture({ object, turn }, requests) {
  const exchanges = [];
  for (const request of requests) {
    const { status, text } = await ask(stage.api, request);
    exchanges.push({ ...request, status, reply: text });
  }
  return { object, recorded: new Date().toISOString(), turn, exchanges, sql: await dump(stage, object) };
}

function write(fixtures) {
  const folder = join(FIXTURES, formatName(fixtures.completed.sql, fixtures.index.sql, fixtures.queue.sql));
  assert.ok(replace || !existsSync(folder), `${folder} exists. If no release has that format, add --replace.`);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  for (const [name, fixture] of Object.entries(fixtures)) {
    const text = formatFixture(fixture).replaceAll(stage.peer.host, RECEIVER);
    writeFileSync(join(folder, `${name}.sql`), text.replaceAll(stage.server.url, "http://edge.invalid"));
  }
  console.log(`Recorded ${Object.keys(fixtures).length} fixtures in ${folder}`);
}
