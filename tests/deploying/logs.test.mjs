// What the Worker logs, and what it never does.

import assert from "node:assert/strict";
import { createHash, randomUUID } from "node:crypto";
import { after, before, test } from "node:test";
import { Client, listen, restParts, restSend, startServer, until } from "../harness/index.mjs";

// Every secret and all content in this file holds this, so that one search finds any leak.
const PRIVATE = `private${randomUUID().replaceAll("-", "")}`;
const TRACEPARENT = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
/** Failures that quote what the agent was sent. */
const QUOTING = {
  "/gives-up": [200, { state: "failed", text: PRIVATE }],
  "/garbles": [200, { state: PRIVATE }],
  "/model/chat/completions": [400, { error: { message: `Cannot process ${PRIVATE}` } }],
};
let server, peer, api;

const logged = (event, id) => server.logEntries().filter((entry) => entry.event === event && entry.task_id === id);
const ended = (id) => until(() => logged("task_state", id).find(({ state }) => /completed|failed/.test(state)));
const send = (skill, text, headers) =>
  api.post("/a2a/tasks", restSend(text, { skill, metadata: { note: PRIVATE } }), { headers });

before(async () => {
  peer = await listen(({ path, json }, response) => {
    if (path in QUOTING) {
      const [status, body] = QUOTING[path];
      return response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
    }
    const status = { "/flaky": json.attempt === 1 ? 503 : 200, "/refuses": 400, "/hook": 500 }[path] ?? 200;
    response.writeHead(status, { "content-type": "text/plain" }).end(`Reply ${PRIVATE}`);
  });
  const agent = (path) => ({ kind: "http", url: `${peer.url}${path}?key=${PRIVATE}`, token_secret: "AGENT_TOKEN" });
  const sha256 = createHash("sha256").update(PRIVATE).digest("hex");
  server = await startServer({
    vars: {
      JWT_SECRET: `secret-${PRIVATE}`,
      AGENT_TOKEN: `agent-${PRIVATE}`,
      API_KEYS: [{ id: "ci", sha256, org: "acme", scopes: ["discovery"] }],
      AGENTS: {
        echo: { kind: "echo" },
        flaky: agent("/flaky"),
        refuses: agent("/refuses"),
        plain: agent("/plain"),
        givesUp: agent("/gives-up"),
        garbles: agent("/garbles"),
        model: { kind: "openai", url: `${peer.url}/model`, model: "any" },
      },
      WEBHOOK_ALLOW_HOSTS: [peer.host],
    },
  });
  api = await server.client({ org: "acme" });
});
after(() => Promise.all([server.stop(), peer.close()]));

test("each state change is one line, with the task's and the request's ids", async () => {
  const { id } = (await send("echo", "/ask", { "cf-ray": "8f1d2c3b4a5e6f70-AMS" })).json;
  await api.waiting(id);
  await api.post(`/a2a/tasks/${id}/messages`, { parts: restParts(PRIVATE) });
  await ended(id);
  const lines = logged("task_state", id);
  assert.match(
    lines.map(({ state }) => state).join(" "),
    /^submitted working input.required (submitted )?working completed$/,
  );
  assert.ok(lines.every(({ request_id }) => request_id));
  assert.equal(lines[0].request_id, "8f1d2c3b4a5e6f70-AMS");
});

test("each attempt and each failed attempt is one line", async () => {
  const { id } = (await send("flaky", PRIVATE)).json;
  await ended(id);
  assert.deepEqual(
    logged("attempt", id).map(({ attempt }) => attempt),
    [1, 2],
  );
  assert.equal(logged("attempt_failed", id).length, 1);
  assert.ok(logged("attempt_failed", id)[0].request_id);
});

test("an attempt that fails its task is logged with the code", async () => {
  const { id } = (await send("refuses", PRIVATE)).json;
  assert.equal((await ended(id)).state, "failed");
  assert.equal(logged("attempt_failed", id)[0].code, "AGENT_ERROR");
});

test("an agent's own words about a failure stay out of the log", async () => {
  for (const skill of ["givesUp", "garbles", "model"]) {
    const { id } = (await send(skill, PRIVATE)).json;
    assert.equal((await ended(id)).state, "failed");
    const lines = server.logEntries().filter((entry) => entry.task_id === id);
    assert.doesNotMatch(JSON.stringify(lines), new RegExp(PRIVATE.slice(0, 16)));
  }
});

test("a failed delivery is a line", async () => {
  const { id } = await api.finished(await api.submit(PRIVATE, { skill: "echo" }));
  const reply = await api.post(`/a2a/agents/echo/tasks/${id}/pushNotificationConfigs`, {
    url: `${peer.url}/hook?key=${PRIVATE}`,
    token: PRIVATE,
    authentication: { scheme: "Bearer", credentials: PRIVATE },
  });
  assert.equal(reply.status, 200, reply.text);
  const line = await until(() => logged("delivery_failed", id)[0]);
  assert.ok(line.request_id);
  await api.delete(`/a2a/agents/echo/tasks/${id}/pushNotificationConfigs/${reply.json.id}`);
});

test("polls, lists and refused requests log nothing", async (t) => {
  const quiet = await startServer();
  t.after(() => quiet.stop());
  const api = await quiet.client();
  const endOf = (id) =>
    until(() => quiet.logEntries().some((entry) => entry.task_id === id && entry.state === "completed"));
  const running = await api.submit("/sleep 600");
  await until(() => quiet.logEntries().some(({ event }) => event === "attempt"));
  const finished = await api.submit("Hello");
  await endOf(finished);

  const before = quiet.logs().length;
  for (const id of [running, finished, randomUUID(), running, finished]) {
    await api.get(`/a2a/tasks/${id}`);
    await api.rpc("echo", "GetTask", { id });
    await new Client(quiet.url, "junk").get(`/a2a/tasks/${id}`);
  }
  await api.get("/a2a/tasks");
  // Lines come in order, so once this task's last has come, so has any line of the polls.
  const marker = await api.submit("Hello");
  await endOf(marker);
  const lines = quiet.logs().slice(before).trim().split("\n");
  assert.deepEqual(
    lines.filter((line) => !line.includes(marker)),
    [],
  );
});

test("traceparent reaches the agent, and a malformed one does not", async () => {
  for (const [sent, received] of [
    [TRACEPARENT, TRACEPARENT],
    ["not a trace", undefined],
  ]) {
    const { id } = (await send("plain", PRIVATE, { traceparent: sent })).json;
    const call = await until(() => peer.requests.find(({ json }) => json.task?.id === id));
    assert.equal(call.headers.traceparent, received);
  }
});

test("a bad setting is named, without its value", async () => {
  await new Client(server.url).post("/v1/auth/token", { api_key: PRIVATE });
  await api.post("/a2a/tasks", `{"messages": "${PRIVATE}"`);
  for (const [name, value] of [
    ["API_KEYS", `[{"id": "ci", "scopes": "${PRIVATE}"}]`],
    ["JWT_SECRET", PRIVATE.slice(0, 31)],
  ]) {
    await server.restart({ vars: { API_KEYS: [], [name]: value } });
    const reply = await api.get("/healthz");
    assert.equal(reply.status, 500);
    const line = await until(() => server.logEntries().find((entry) => entry.request_id === reply.json.request_id));
    assert.equal(line.event, "bad_setting");
    assert.ok(JSON.stringify(line).includes(name));
  }
});

test("no line so far holds a token, a secret or content", () => {
  const callbacks = peer.requests.flatMap(({ json }) => json.callback?.token ?? []);
  assert.ok(callbacks.length > 0 && server.logEntries().length > 0);
  for (const secret of [PRIVATE.slice(0, 31), api.token.split(".")[2], ...callbacks]) {
    assert.deepEqual(
      server
        .logs()
        .split("\n")
        .filter((line) => line.includes(secret)),
      [],
    );
  }
});
