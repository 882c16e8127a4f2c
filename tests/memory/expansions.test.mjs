// Short requests and replies, of which the server makes much more than came.

import assert from "node:assert/strict";
import { json } from "node:stream/consumers";
import { describe, test } from "node:test";
import { VERSION_1 } from "../costs/workloads.mjs";
import { atOnce, many, repeat, restSend, until } from "../harness/index.mjs";
import { mcpRequest, TASKS } from "../mcp/caller.mjs";
import { MIB, serve } from "./agents.mjs";
import { call, inWaves, leaveUnread, sendOf } from "./calls.mjs";
import { measured } from "./stage.mjs";
import { addLargestWebhooks, newTurn, rows, withManyRows, withManyTexts } from "./tasks.mjs";

const LIMIT_MB = 72;
const JSON_TYPE = { "content-type": "application/json" };

function post(api, path, body, headers) {
  return call(api, "POST", path, { body: body && [JSON.stringify(body)], headers });
}

/** Some must get this status, and the others be refused for want of room. Gives the first that got it. */
async function burst(api, count, status, request) {
  const replies = await atOnce(count, inWaves(api, request));
  assert.deepEqual(new Set([503, ...replies.map((reply) => reply.status)]), new Set([503, status]));
  return replies.find((reply) => reply.status === status);
}

function card(url, skills = []) {
  const supportedInterfaces = [{ url, protocolBinding: "JSONRPC", protocolVersion: "1.0" }];
  return JSON.stringify({ name: "Upstream", supportedInterfaces, skills });
}

const CASES = {
  async "retries of a task with ten of the largest webhooks"({ api, receiver }) {
    const id = await addLargestWebhooks({ api, receiver }, await api.submit("Work", { skill: "slow" }));
    await api.post(`/a2a/tasks/${id}/cancel`);
    await burst(api, 250, 202, () => post(api, `/a2a/tasks/${id}/retry`));
  },

  async "answers whose receipts have a long context id"({ api, puppet }) {
    const send = restSend("Work", { skill: "puppet", context_id: "\u0001".repeat(65_000) });
    const { id, context_id } = (await api.post("/a2a/tasks", send)).json;
    assert.equal(context_id, send.context_id);
    await (await puppet.turn(id)).update({ state: "input-required", text: "Which?" });
    const answer = () =>
      post(api, `/a2a/tasks/${id}/messages`, { parts: [{ text: "That" }] }, { "idempotency-key": "1" });
    assert.ok((await burst(api, 200, 202, answer)).length > 6 * 65_000);
  },

  async "readers of 114,000 short texts, in three dialects at once"(stage) {
    const id = await withManyTexts(stage);
    const mcp = mcpRequest("tools/call", { name: "get_task", arguments: { task_id: id } });
    const readers = [
      () => call(stage.api, "GET", `/a2a/tasks/${id}`),
      () => post(stage.api, "/a2a/agents/puppet/v1/tasks:get", { id: 1, params: { id } }),
      () => post(stage.api, "/mcp", mcp.body, mcp.headers),
    ];
    for (const reply of await atOnce(readers.length, (index) => readers[index]())) assert.equal(reply.status, 200);
  },

  async "a reader of those who stalls, and holds up neither the same read nor a summary"(stage, t) {
    const path = `/a2a/tasks/${await withManyTexts(stage)}`;
    await leaveUnread(t, stage.api, "GET", path);
    for (const other of [path, `${path}?view=summary`, "/a2a/tasks?view=summary"]) {
      assert.equal((await call(stage.api, "GET", other)).status, 200, other);
    }
  },

  async "streamed sends with a long context id, none of which waits for another"({ api }) {
    const contextId = "\u0001".repeat(60_000);
    const message = (index) => ({ messageId: `${index}`, role: "ROLE_USER", contextId, parts: [{ text: "Hi" }] });
    const stream = (index) => post(api, "/a2a/agents/echo/message:stream", { message: message(index) }, VERSION_1);
    for (const reply of await atOnce(16, stream)) assert.equal(reply.status, 200);
  },

  async "a cancel of a task of 10 MiB by an MCP client with no forms"(stage) {
    const turn = await newTurn(stage);
    for (let piece = 0; piece < 10; piece++) await turn.append("t".repeat(MIB));
    const { body, headers } = mcpRequest("tasks/cancel", { taskId: `${turn.taskId}.0` }, { capabilities: TASKS });
    assert.equal((await post(stage.api, "/mcp", body, headers)).status, 200);
    assert.equal((await stage.api.get(`/a2a/tasks/${turn.taskId}?view=summary`)).json.status, "cancelled");
  },

  async "a repeated AgentOS stream of 66,000 artifacts"({ api, puppet }) {
    const message = {
      messageId: "m",
      role: "user",
      contextId: "c".repeat(120),
      parts: [{ kind: "text", text: "Work" }],
    };
    const send = (method, configuration) =>
      post(api, `/a2a/agents/puppet/v1/message:${method}`, { id: "i".repeat(120), params: { message, configuration } });
    await send("send", { blocking: false });
    const turn = await puppet.turnFor("Work");
    for (let from = 0; from < 66_000; from += 6000) await turn.update({ artifacts: rows(from, 6000) });
    await turn.complete("Done.");
    const { length, end } = await send("stream");
    assert.ok(length > 66_000 * 500 && end.includes('"kind":"text","text":"Done."'), end);
  },

  async "a poll of an upstream's 30,000 artifacts, which does not wait for its own permit"({ server, api, upstream }) {
    const task = { id: "task", contextId: "context", artifacts: rows(0, 30_000) };
    upstream.answer = async (request, response) => {
      if (request.method === "GET") return response.writeHead(200, JSON_TYPE).end(card(upstream.url));
      const { id, method } = await json(request);
      const shown = {
        ...task,
        status: { state: method === "GetTask" ? "TASK_STATE_COMPLETED" : "TASK_STATE_WORKING" },
      };
      const result = method === "GetTask" ? shown : { task: shown };
      response.writeHead(200, JSON_TYPE).end(JSON.stringify({ jsonrpc: "2.0", id, result }));
    };
    await api.submit("Work", { skill: "forward" });
    // An overdraft would come only after 20 s.
    await until(() => server.logEntries().some(({ state }) => state === "completed"), { timeout: 19_000 });
  },

  async "a question after 60,000 artifacts, which stay artifacts"(stage) {
    const turn = await withManyRows(stage);
    await turn.update({ state: "input-required" });
    const task = (await stage.api.get(`/a2a/tasks/${turn.taskId}?view=summary`)).json;
    assert.deepEqual([task.waiting_for, task.status_message], ["input", undefined]);
  },

  async "updates of 20,000 artifacts, from 20 tasks at once"(stage) {
    const turns = await repeat(20, () => newTurn(stage), 8);
    const bodies = [0, 40].map((width) => ({
      artifacts: many(20_000, (row) => ({ parts: [{ text: `${row}`.padEnd(width) }] })),
    }));
    const update = ({ callback }, index) => post(callback, callback.url, bodies[index % 2]);
    await burst(stage.api, turns.length, 200, (index) => update(turns[index], index));
  },

  async "a card that stalls for 40 runs, which keeps no quiet owner out"({ server, api, upstream }) {
    const skills = many(60, (place) => ({ id: `${place}`, name: "Skill", description: "d".repeat(900) }));
    let fetches = 0;
    upstream.answer = (_request, response) => {
      const start = card(upstream.url, skills).slice(0, 30_000);
      response.writeHead(200, JSON_TYPE).write(start, () => (fetches += 1));
    };
    await repeat(40, () => api.submit("Work", { skill: "forward" }), 8);
    await until(() => fetches === 40);
    const quiet = await server.client({ org: "quiet" });
    for (const bytes of [40_000, MIB]) {
      assert.equal((await call(quiet, "POST", "/a2a/tasks", { body: sendOf("echo", "q".repeat(bytes)) })).status, 202);
    }
  },

  async "polls that hang, of tasks with 3,700 artifacts"({ server, api, upstream }) {
    const task = { contextId: "context", status: { state: "TASK_STATE_WORKING" }, artifacts: rows(0, 3700) };
    let [tasks, polls] = [0, 0];
    upstream.answer = async (request, response) => {
      if (request.method === "GET") return response.writeHead(200, JSON_TYPE).end(card(upstream.url));
      const { id, method } = await json(request);
      if (method === "GetTask") return (polls += 1);
      const result = { task: { ...task, id: `${tasks++}` } };
      response.writeHead(200, JSON_TYPE).end(JSON.stringify({ jsonrpc: "2.0", id, result }));
    };
    const ids = await repeat(30, () => api.submit("Work", { skill: "forward" }), 1);
    await until(() => polls > 0 && tasks === ids.length, { timeout: 60_000 });
    // Another owner's poll falls due after all of theirs.
    task.artifacts = [];
    const last = await (await server.client({ org: "other" })).submit("Work", { skill: "forward" });
    await until(() => server.logEntries().some((line) => line.task_id === last && line.run === 2));
    assert.ok(polls < 20, `${polls} are open`);
  },
};

describe(`an isolate stays under ${LIMIT_MB} MB through`, { concurrency: 2 }, () => {
  for (const [name, work] of Object.entries(CASES)) {
    test(name, async (t) => {
      const upstream = await serve(async (request, response) => upstream.answer(request, response));
      t.after(upstream.close);
      const agents = { forward: { kind: "a2a", url: upstream.url } };
      const run = async (stage) => work({ ...stage, upstream, api: await stage.server.client() }, t);
      const outcome = await measured(process.env.A2A_EDGE_BUILD, run, agents);
      t.diagnostic(JSON.stringify(outcome));
      assert.ok(outcome.total < LIMIT_MB && !outcome.hasTrapped, JSON.stringify(outcome));
    });
  }
});

test("an open call keeps no copy of its request in JavaScript", async (t) => {
  async function work({ server, slow }) {
    const api = await server.client();
    await repeat(400, () => api.submit("m".repeat(15_000), { skill: "slow" }), 8);
    await until(() => slow.calls === 400);
  }
  const peak = await measured(process.env.A2A_EDGE_BUILD, work);
  t.diagnostic(JSON.stringify(peak));
  assert.ok(peak.javaScript < 10, JSON.stringify(peak));
});

test("MCP calls are charged for the names of the uploads that they refer to", async (t) => {
  async function work({ server }) {
    const api = await server.client();
    const headers = { "content-type": `application/${"x".repeat(240)}` };
    const name = encodeURIComponent("文".repeat(255));
    const { url } = JSON.parse((await call(api, "POST", `/a2a/files?name=${name}`, { headers, body: ["Hi"] })).start);
    const files = Array(Math.floor(7500 / (url.length + 3))).fill(url);
    const request = mcpRequest("tools/call", { name: "echo", arguments: { message: "Hi", files } });
    await burst(api, 200, 200, () => post(api, "/mcp", request.body, { ...request.headers, prefer: "wait=1" }));
  }
  const peak = await measured(process.env.A2A_EDGE_BUILD, work, {}, { bucket: true });
  t.diagnostic(JSON.stringify(peak));
  assert.ok(peak.total < 30, JSON.stringify(peak));
});

test("responses are charged for the context id that they take over", async (t) => {
  async function work({ server }) {
    const api = await server.client();
    const first = restSend("Hi", { skill: "echo", context_id: "c".repeat(65_000) });
    const { id } = (await api.post("/a2a/tasks", first, { headers: { prefer: "wait=20" } })).json;
    const next = { model: "echo", background: true, previous_response_id: id };
    await burst(api, 400, 200, (index) => post(api, "/v1/responses", { ...next, input: `${index}` }));
  }
  const peak = await measured(process.env.A2A_EDGE_BUILD, work);
  t.diagnostic(JSON.stringify(peak));
  assert.ok(peak.total < 36, JSON.stringify(peak));
});
