// `agents:<id>:serve` is a door between owners: who opens it, and what it does not open.

import assert from "node:assert/strict";
import { test } from "node:test";
import { listedKey, serveOffice } from "../admin/office.mjs";
import { Client, restSend, until } from "../harness/index.mjs";
import { startEachKindOfProvider } from "../tokens/provider.mjs";

const SERVE = "agents:work:serve";
const ALL_OTHERS =
  "discovery purchase agents:read agents:run agents:*:read agents:*:run agents:work:read agents:work:run";

const providers = await startEachKindOfProvider();

const listed = listedKey("fleet", [SERVE, "discovery"]);
const { server, operator } = await serveOffice({
  vars: {
    AGENTS: { work: { kind: "runner" }, other: { kind: "runner" } },
    API_KEYS: [listed.entry],
    ISSUERS: Object.values(providers).map(({ setting }) => setting),
  },
});
const acme = await operator.customer("acme");
const submit = () => acme.api.submit("A private matter", { skill: "work", context_id: crypto.randomUUID() });

const take = (token, { agent = "work", ...headers } = {}) =>
  new Client(server.url, token).post(`/a2a/agents/${agent}/jobs:take`, { runner: "one" }, { headers });

const trade = async (api_key, scope) =>
  (await new Client(server.url).post("/v1/auth/token", { api_key, scope })).json.access_token;

test("stays shut to every other token", async () => {
  await submit();
  const callbackToken = (await take(listed.key)).json.callback.token;
  const id = await submit();
  const [header, , signature] = (await server.token({ scope: ALL_OTHERS })).split(".");
  const [, claims] = (await server.token({ scope: SERVE })).split(".");
  const scopes = [
    ALL_OTHERS,
    "agents:*:serve",
    "agents:serve",
    "agents:other:serve",
    "agents:WORK:serve",
    "agents:work:serves",
    "serve",
  ];
  for (const [name, status, token] of [
    ["no token", 401, undefined],
    ["forged claims", 401, [header, claims, signature].join(".")],
    ["an expired token", 401, await server.token({ scope: SERVE, exp: 1 })],
    ["a callback token", 401, callbackToken],
    ["the task's owner", 403, acme.key],
    ["the operator", 403, operator.token],
    ["a token that was traded for less", 403, await trade(listed.key, "discovery")],
    ["a provider's token", 403, await providers.plain.token({ scope: SERVE })],
    ["one that shares orgs", 403, await providers.sharing.token({ scope: SERVE, org: "acme" })],
    ["a provider's roles", 403, await providers.machine.token({ roles: [SERVE, `api/${SERVE}`] })],
    ...(await Promise.all(scopes.map(async (scope) => [scope, 403, await server.token({ scope })]))),
  ]) {
    assert.equal((await take(token)).status, status, name);
    assert.equal(
      (await new Client(server.url, token).post("/a2a/agents/work/jobs:leave", { runner: "one" })).status,
      status,
      name,
    );
  }
  assert.equal((await take(operator.token, { "x-owner": acme.owner })).status, 400);
  assert.equal((await take(await server.token({ scope: "agents:*:serve" }), { agent: "*" })).status, 403);
  assert.equal((await take(listed.key)).json.task.id, id);
});

test("opens to keys of both sorts, their tokens and a local token, and to that agent's jobs alone", async () => {
  const made = await operator.makeKey("hq", { scopes: [SERVE] });
  for (const token of [listed.key, await trade(listed.key, SERVE), made.key, await server.token({ scope: SERVE })]) {
    const id = await submit();
    const job = (await take(token)).json;
    assert.equal(job.task.id, id);
    const api = new Client(server.url, token);
    const refusals = [
      take(token, { agent: "other" }),
      api.get(`/a2a/tasks/${id}`),
      api.get(`${job.callback.url}/conversation`),
      api.post(job.callback.url, {}),
      api.post("/a2a/tasks", restSend("Hello", { skill: "work" })),
      api.get("/admin/agents"),
    ];
    for (const { status } of await Promise.all(refusals)) assert.ok([401, 403, 404].includes(status), String(status));
  }
});

test("a key that is revoked while its take waits gets no job, and the next runner does", async () => {
  const made = await operator.makeKey("hq", { scopes: [SERVE] });
  const waiting = new Client(server.url, made.key).post(
    "/a2a/agents/work/jobs:take",
    { runner: "revoked" },
    { headers: { prefer: "wait=60" } },
  );
  await until(async () =>
    (await operator.get("/admin/agents")).json.agents[0].runners.some(({ name }) => name === "revoked"),
  );
  await operator.delete(`/admin/keys/${made.id}`);
  const id = await submit();
  assert.equal((await waiting).status, 401);
  assert.equal((await take(listed.key, { prefer: "wait=30" })).json.task.id, id);
});
