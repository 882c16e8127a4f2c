// Changing and rotating a key.

import assert from "node:assert/strict";
import { test } from "node:test";
import { serveOffice } from "../admin/office.mjs";
import { Client, collect, LONG_SLEEP, restError, restSend } from "../harness/index.mjs";

const tokenFrom = async (url, api_key) => (await new Client(url).post("/v1/auth/token", { api_key })).json.access_token;

async function stage(t) {
  const office = await serveOffice({ edges: 2 }, t);
  const statuses = (...keys) =>
    Promise.all(keys.map(async (key) => (await new Client(office.server.urls[1], key).get("/a2a/tasks")).status));
  const later = (seconds) => Promise.all([0, 1].map((edge) => office.faults({ clockShift: seconds * 1000 }, edge)));
  return { ...office, statuses, later, made: await office.operator.customer("acme", { name: "CI" }) };
}

test("a rotated key is the same caller at once, and its old text and tokens stop after the grace", async (t) => {
  const { server, operator, statuses, later, made } = await stage(t);
  const send = (key) =>
    new Client(server.url, key).post("/a2a/tasks", restSend("Hello"), { headers: { "idempotency-key": "one" } });
  const [first, oldToken] = [await send(made.key), await tokenFrom(server.url, made.key)];
  assert.deepEqual(await statuses(made.key, oldToken), [200, 200]);

  const { status, json: rotated } = await operator.post(`/admin/keys/${made.id}/rotate`, { grace_seconds: 300 });
  assert.deepEqual([status, rotated.id, rotated.name], [200, made.id, "CI"]);
  const newToken = await tokenFrom(server.url, rotated.key);
  assert.deepEqual(await statuses(rotated.key, newToken, made.key, oldToken), [200, 200, 200, 200]);
  assert.equal((await send(rotated.key)).json.id, first.json.id);
  await later(301);
  assert.deepEqual(await statuses(rotated.key, newToken, made.key, oldToken), [200, 200, 401, 401]);

  const again = (await operator.post(`/admin/keys/${made.id}/rotate`)).json;
  restError(await send(rotated.key), 401);
  await operator.delete(`/admin/keys/${made.id}`);
  restError(await send(again.key), 401);
  restError(await operator.post(`/admin/keys/${made.id}/rotate`), 404);
  assert.ok(![made, rotated, again].some(({ key }) => server.logs().includes(key)));
});

test("a change reaches every edge within a minute, and ends a stream that has lost its scope", async (t) => {
  const { server, operator, statuses, later, made } = await stage(t);
  const token = await tokenFrom(server.url, made.key);
  assert.deepEqual(await statuses(made.key, token), [200, 200]);
  const id = await made.api.submit(LONG_SLEEP);
  const stream = collect(await made.api.stream(`/a2a/agents/echo/tasks/${id}:subscribe`));

  const expires_at = "2099-01-01T00:00:00.000Z";
  const changed = await operator.patch(`/admin/keys/${made.id}`, { scopes: ["purchase"], expires_at, name: null });
  assert.deepEqual(
    [changed.json.scopes, changed.json.expires_at, changed.json.name],
    [["purchase"], expires_at, undefined],
  );
  assert.deepEqual(await operator.all("keys", { owner: made.owner }), [changed.json]);
  await stream.ended;
  assert.match(stream.events.at(-1).data, /lost a scope/);
  await later(60);
  assert.deepEqual(await statuses(made.key, token), [403, 403]);
});

test("a scope that the server does not know is refused, and an owner exists from their first key", async (t) => {
  const { operator, made } = await stage(t);
  for (const scope of ["agent:run", "agents:ecko:run", "agents:echo:write", "edge:operate"]) {
    const replies = [
      await operator.post("/admin/keys", { org: "acme", scopes: [scope] }),
      await operator.patch(`/admin/keys/${made.id}`, { scopes: [scope] }),
    ];
    for (const { status, json } of replies) assert.deepEqual([status, json.message.includes(scope)], [400, true]);
  }
  await operator.makeKey("other", { scopes: ["tasks:own", "agents:echo:run", "agents:*:read"] });
  assert.deepEqual(await operator.all("owners", { search: "CM" }), [{ owner: made.owner, org: "acme" }]);
});
