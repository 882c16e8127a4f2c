// What a page on another origin needs in order to call each route and read its reply.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, test } from "node:test";
import { Client, OPERATIONS, restSend, startServer, userMessage } from "../harness/index.mjs";

const server = await startServer();
after(() => server.stop());
const api = await server.client();
const anyone = new Client(server.url);
const BASE = "/a2a/agents/echo";
const origin = "https://app.example";

const listed = (reply, header) => (reply.headers.get(header) ?? "").toLowerCase().split(/\s*,\s*/);

function assertShared(reply) {
  assert.ok(["*", origin].includes(reply.headers.get("access-control-allow-origin")), `status ${reply.status}`);
  // Tokens are sent explicitly, so no page has a reason to send cookies.
  assert.equal(reply.headers.get("access-control-allow-credentials"), null);
}

function assertExposed(reply, name) {
  assertShared(reply);
  assert.ok(reply.headers.has(name), name);
  const exposed = listed(reply, "access-control-expose-headers");
  assert.ok(exposed.includes(name) || exposed.includes("*"), name);
}

test("every route passes a preflight, which has no token", async () => {
  const routes = [
    ...Object.values(OPERATIONS).map(({ route }) => route.replace(" ", ` ${BASE}`)),
    ...["tasks:get", "tasks:cancel", "message:send", "message:stream"].map((action) => `POST ${BASE}/v1/${action}`),
    ...["", "/{id}/cancel", "/{id}/messages"].map((rest) => `POST /a2a/tasks${rest}`),
    ...["GET /a2a/tasks", "GET /a2a/tasks/{id}", "DELETE /a2a/tasks/{id}", "GET /a2a/agents", "POST /v1/auth/token"],
    ...[`POST ${BASE}/`, `GET ${BASE}/.well-known/agent-card.json`, "GET /.well-known/agent-card.json"],
  ];
  const names = ["a2a-version", "a2a-extensions", "content-type", "idempotency-key", "if-none-match", "last-event-id"];
  for (const route of routes) {
    const [method, path] = route.replace(/{\w+}/g, randomUUID()).split(" ");
    const headers = {
      origin,
      "access-control-request-method": method,
      "access-control-request-headers": ["authorization", "prefer", ...names].join(","),
    };
    const reply = await anyone.request("OPTIONS", path, undefined, { headers });
    assert.equal(reply.status, 204, route);
    assertShared(reply);
    const methods = listed(reply, "access-control-allow-methods");
    assert.ok(methods.includes(method.toLowerCase()) || methods.includes("*"), route);
    const allowed = listed(reply, "access-control-allow-headers");
    // The Fetch standard's wildcard does not cover Authorization.
    assert.ok(allowed.includes("authorization"), route);
    for (const name of ["prefer", ...names]) assert.ok(allowed.includes(name) || allowed.includes("*"), name);
  }
});

test("a page can read the headers that the API defines", async () => {
  const headers = { origin, "idempotency-key": randomUUID() };
  const body = restSend("hello");
  const created = await api.post("/a2a/tasks", body, { headers });
  assertExposed(created, "location");
  assertExposed(await api.post("/a2a/tasks", body, { headers }), "idempotent-replayed");
  const polled = await api.get(`/a2a/tasks/${created.json.id}`, { headers });
  assertExposed(polled, "etag");
  assertExposed(polled, "x-task-source");
  assertExposed(await anyone.get("/a2a/tasks", { headers }), "www-authenticate");
});

test("a poll that comes from no page goes without the list of those headers", async () => {
  const path = `${BASE}/tasks/${(await api.a2a().send("hello")).id}`;
  const plain = await api.get(path);
  assertShared(plain);
  assert.equal(plain.headers.get("access-control-expose-headers"), null);
  // A browser that has kept that reply must ask again, and takes on the headers of the 304.
  assert.match(plain.headers.get("cache-control"), /no-cache/);
  const again = await api.get(path, { headers: { origin, "if-none-match": plain.headers.get("etag") } });
  assert.equal(again.status, 304);
  assertExposed(again, "etag");
  assertExposed(await anyone.get("/.well-known/agent-card.json"), "etag");
});

test("cards, streams, errors and 304s are shared too", async () => {
  const headers = { origin };
  const path = `${BASE}/tasks/${(await api.a2a().send("hello")).id}`;
  const etag = (await api.get(path)).headers.get("etag");
  const stream = await api.stream(`${BASE}/message:stream`, { message: userMessage("hello") }, { headers });
  stream.close();
  const replies = [
    stream,
    await anyone.get("/.well-known/agent-card.json", { headers }),
    await api.get(path, { headers: { origin, "if-none-match": etag } }),
    await api.post(`${BASE}/message:send`, "{", { headers }),
    await api.get("/no/such/route", { headers }),
  ];
  assert.deepEqual(
    replies.map(({ status }) => status),
    [200, 200, 304, 400, 404],
  );
  replies.forEach(assertShared);
});
