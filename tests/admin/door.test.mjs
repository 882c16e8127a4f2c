// /admin and X-Owner are the one door between owners: who opens it, who does not, and what the log says.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { Client, LONG_SLEEP, restError, restParts, restSend, restTask, until, userMessage } from "../harness/index.mjs";
import { startEachKindOfProvider } from "../tokens/provider.mjs";
import { as, listedKey, run, SCOPES, serveOffice } from "./office.mjs";

const EVERY_SCOPE = "discovery purchase agents:read agents:run agents:*:read agents:*:run billing";
const WITH_OPERATE = `${EVERY_SCOPE} edge:operate`;

const providers = await startEachKindOfProvider();

const plainKey = listedKey("plain", EVERY_SCOPE.split(" "), "hq");
const secondBoss = listedKey("deputy", ["discovery", "edge:operate"]);
const { server, operator } = await serveOffice({
  vars: {
    AGENTS: { echo: { kind: "echo" }, guarded: { kind: "echo", scope: "billing" } },
    DEFAULT_AGENT: "echo",
    API_KEYS: [plainKey.entry, secondBoss.entry],
    ISSUERS: Object.values(providers).map(({ setting }) => setting),
  },
});
const acme = await operator.customer("acme", { scopes: [...SCOPES, "billing"] });
const [failed, sleeping] = [await run(acme.api, "/fail"), await acme.api.submit(LONG_SLEEP)];

async function trade(api_key, scope) {
  return (await new Client(server.url).post("/v1/auth/token", { api_key, scope })).json.access_token;
}

function everyRequest(api) {
  const asAcme = as(acme.owner);
  return {
    ...Object.fromEntries(
      ["keys", "owners", "agents", "failures", "usage"].map((name) => [name, api.get(`/admin/${name}`)]),
    ),
    "HEAD of a list": api.request("HEAD", "/admin/keys"),
    "a list, spelt otherwise": api.get("/%61dmin//keys/"),
    make: api.post("/admin/keys", { org: "acme", scopes: SCOPES }),
    revoke: api.delete(`/admin/keys/${acme.id}`),
    erase: api.delete(`/admin/owners/${acme.owner}`),
    get: api.get(`/a2a/tasks/${failed}`, asAcme),
    list: api.get("/a2a/tasks", asAcme),
    "list for no one": api.get("/a2a/tasks", as("")),
    cancel: api.post(`/a2a/tasks/${sleeping}/cancel`, undefined, asAcme),
    retry: api.post(`/a2a/tasks/${failed}/retry`, undefined, asAcme),
    delete: api.delete(`/a2a/tasks/${failed}`, asAcme),
    send: api.post("/a2a/tasks", restSend("Hello"), asAcme),
    answer: api.post(`/a2a/tasks/${sleeping}/messages`, { parts: restParts("Yes") }, asAcme),
    "A2A get": api.get(`/a2a/agents/echo/tasks/${failed}`, asAcme),
    "AgentOS get": api.agentOs("tasks:get", { id: failed }, { agent: "echo", ...asAcme }),
  };
}

test("stays shut on every route", async (t) => {
  const madeKey = (await operator.makeKey("hq", { scopes: EVERY_SCOPE })).key;
  const [header, , signature] = (await server.token({ scope: EVERY_SCOPE })).split(".");
  const [, operatorsClaims] = (await server.token({ scope: WITH_OPERATE })).split(".");
  const roles = ["edge:operate", "api/edge:operate", "api/discovery"];
  for (const [name, status, token] of [
    ["no token", 401, undefined],
    ["an operator's key with a letter more", 401, `${operator.token}a`],
    ["the hash of an operator's key", 401, secondBoss.entry.sha256],
    ["an operator's token that has expired", 401, await server.token({ scope: WITH_OPERATE, exp: 1 })],
    ["an operator's token for another audience", 401, await server.token({ scope: WITH_OPERATE, aud: "other" })],
    ["an operator's claims under another signature", 401, [header, operatorsClaims, signature].join(".")],
    ["every other scope", 403, await server.token({ scope: EVERY_SCOPE, org: "hq", sub: "boss" })],
    ["scopes that look like it", 403, await server.token({ scope: "edge:* edge:operator EDGE:OPERATE * edge" })],
    ["the owner's own key", 403, acme.key],
    ["a listed key of the operator's org", 403, plainKey.key],
    ["a token from that key", 403, await trade(plainKey.key)],
    ["a made key of the operator's org", 403, madeKey],
    ["a token from the made key", 403, await trade(madeKey)],
    ["a token from an operator's key, asked for less", 403, await trade(secondBoss.key, "discovery")],
    ["a provider's token with the scope", 403, await providers.plain.token({ scope: WITH_OPERATE })],
    ["the same, sharing local orgs", 403, await providers.sharing.token({ scope: WITH_OPERATE, org: "hq" })],
    ["the same, as a role with a prefix", 403, await providers.machine.token({ roles })],
  ]) {
    await t.test(`to ${name}`, async () => {
      assert.ok(token || name === "no token");
      for (const [route, reply] of Object.entries(everyRequest(new Client(server.url, token)))) {
        assert.deepEqual([route, (await reply).status], [route, status]);
      }
    });
  }
  assert.equal(restTask(await acme.api.get(`/a2a/tasks/${sleeping}`)).status, "working");
  assert.equal((await acme.api.get("/a2a/tasks")).json.tasks.length, 2);
  assert.equal((await operator.all("keys", { org: "acme" })).length, 1);
  assert.equal(await trade(madeKey, "edge:operate"), undefined);
});

test("opens to a listed key, a token from it, and a token signed with JWT_SECRET", async () => {
  for (const token of [secondBoss.key, await trade(secondBoss.key), await server.token({ scope: "edge:operate" })]) {
    const api = new Client(server.url, token);
    const reply = await api.get("/admin/keys");
    assert.deepEqual([reply.status, reply.headers.get("cache-control")], [200, "no-store"]);
    restTask(await api.get(`/a2a/tasks/${failed}`, as(acme.owner)));
  }
});

describe("with X-Owner, the operator", { concurrency: true }, () => {
  test("gets, lists, cancels, retries and deletes, whatever the agent's scope, and each is logged", async () => {
    const { api, owner } = await operator.customer("globex", { scopes: ["discovery", "billing"] });
    const id = await api.submit(LONG_SLEEP, { skill: "guarded" });
    const path = `/a2a/tasks/${id}`;
    restTask(await operator.get(path, as(owner.toUpperCase())));
    assert.equal((await operator.post(`${path}/cancel`, undefined, as(owner))).json.status, "cancelled");
    const again = (await operator.post(`${path}/retry`, undefined, as(owner))).json.id;
    assert.equal((await api.post(`${path}/retry`)).json.id, again);
    assert.equal((await operator.delete(path, as(owner))).status, 202);
    restError(await api.get(path), 404);
    await until(async () => (await operator.get("/a2a/tasks", as(owner))).json.tasks[0]?.id === again);

    const lines = () => server.logEntries().filter((line) => line.action === "act_as_owner" && line.owner === owner);
    await until(() => lines().length >= 5);
    assert.deepEqual(
      lines()
        .slice(0, 5)
        .map((line) => [line.operator, line.operator_org, line.method, line.path]),
      [
        ["GET", path],
        ["POST", `${path}/cancel`],
        ["POST", `${path}/retry`],
        ["DELETE", path],
        ["GET", "/a2a/tasks"],
      ].map((request) => ["boss", "hq", ...request]),
    );
    const ofTasks = server.logEntries().filter(({ task_id }) => [id, again].includes(task_id));
    assert.deepEqual(new Set(ofTasks.map((line) => `${line.owner} ${line.org}`)), new Set([`${owner} globex`]));
  });

  test("reaches only that owner's tasks, and without it none", async () => {
    const { owner } = await operator.makeKey("initech");
    restError(await operator.get(`/a2a/tasks/${failed}`, as(owner)), 404);
    restError(await new Client(server.url, secondBoss.key).get(`/a2a/tasks/${failed}`), 404);
  });

  test("cannot speak in the owner's name", async () => {
    const options = as(acme.owner);
    for (const reply of [
      await operator.post("/a2a/tasks", restSend("Hello"), options),
      await operator.post(`/a2a/tasks/${sleeping}/messages`, { parts: restParts("Yes") }, options),
      await operator.post("/a2a/agents/echo/message:send", { message: userMessage("Hello") }, options),
      await operator.get("/a2a/tasks", as("acme")),
    ]) {
      assert.equal(reply.status, 400, reply.text);
      assert.match(reply.text, /X-Owner/);
    }
  });
});

test("each change is logged with who made it", async () => {
  const { id, owner } = await operator.makeKey("logged");
  await operator.delete(`/admin/keys/${id}`);
  await operator.erase(owner);
  const lines = () =>
    server.logEntries().filter((line) => line.operator && (line.key_id === id || line.owner === owner));
  await until(() => lines().length === 3);
  assert.deepEqual(
    lines().map(({ action, operator }) => [action, operator]),
    ["make_key", "revoke_key", "erase_owner"].map((action) => [action, "boss"]),
  );
});

test("with no DIRECTORY, /admin says what to add, and all else is served", async (t) => {
  const own = await serveOffice({ unbound: ["DIRECTORY", "QUEUES"], vars: { API_KEYS: [plainKey.entry] } }, t);
  const api = new Client(own.server.url, plainKey.key);
  const id = await run(api, "/fail");
  await until(async () => (await api.get("/a2a/tasks")).json.tasks.length === 1);
  const { owner } = await until(() => own.server.logEntries().find(({ task_id }) => task_id === id));
  assert.equal((await own.operator.delete(`/a2a/tasks/${id}`, as(owner))).status, 202);
  for (const reply of [await own.operator.get("/admin/usage"), await own.operator.post("/admin/keys", {})]) {
    assert.match(restError(reply, 501).message, /DirectoryObject.*DIRECTORY/);
  }
  restError(await api.get("/admin/usage"), 403);
  restError(await new Client(own.server.url, acme.key).get("/a2a/tasks"), 401);
  assert.doesNotMatch(own.server.logs(), /delivery_failed|server_error|bad_setting/);
});
