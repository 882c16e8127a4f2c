// Keys that are made and revoked at run time.

import assert from "node:assert/strict";
import { randomBytes, randomUUID } from "node:crypto";
import { describe, test } from "node:test";
import {
  atOnce,
  Client,
  collect,
  LONG_SLEEP,
  repeat,
  restError,
  restSend,
  restTask,
  storedText,
  until,
  userMessage,
} from "../harness/index.mjs";
import { run, SCOPES, serveOffice } from "./office.mjs";

const LIST = "/a2a/tasks?limit=1";
const TOKEN_ROUTE = "/v1/auth/token";

async function tokenFor(url, key) {
  const reply = await new Client(url).post(TOKEN_ROUTE, { api_key: key });
  assert.equal(reply.status, 200, reply.text);
  return reply.json.access_token;
}

async function statuses(url, credentials) {
  return Promise.all(credentials.map(async (each) => (await new Client(url, each).get(LIST)).status));
}

const { server, operator } = await serveOffice();

describe("a new key", { concurrency: true }, () => {
  test("works at once, and shares its org's tasks with no other org", async () => {
    const id = await run(await server.client({ org: "acme" }), "Hello");
    const [acme, other] = await Promise.all(["acme", "Acme"].map((org) => operator.customer(org)));
    restTask(await acme.api.get(`/a2a/tasks/${id}`));
    assert.equal((await acme.api.get("/a2a/agents")).json.caller.sub, acme.id);
    restError(await other.api.get(`/a2a/tasks/${id}`), 404);
  });

  test("has only its scopes", async () => {
    const { api } = await operator.customer("readers", { scopes: "discovery" });
    assert.equal((await api.get(LIST)).status, 200);
    restError(await api.post("/a2a/tasks", restSend("Hello")), 403);
  });

  test("gives a token of the same caller, also by OAuth", async () => {
    const { id, key, api } = await operator.customer("oauth");
    const form = (client_id) =>
      new Client(server.url).post(
        TOKEN_ROUTE,
        new URLSearchParams({ grant_type: "client_credentials", client_id, client_secret: key }).toString(),
        { headers: { "content-type": "application/x-www-form-urlencoded" } },
      );
    assert.equal((await form(randomUUID())).json.error, "invalid_client");
    const send = (from) => from.post("/a2a/tasks", restSend("Hello"), { headers: { "idempotency-key": "one" } });
    const first = await send(api);
    assert.equal((await send(new Client(server.url, (await form(id)).json.access_token))).json.id, first.json.id);
  });

  test("is listed a page at a time, and neither listed, stored nor logged by its text", async () => {
    const org = `l'"ist & <co> é`;
    const made = await repeat(5, (index) => operator.makeKey(org, { name: `key ${index}` }), 1);
    await run(new Client(server.url, made[0].key), "Hello");
    const withoutText = made.map((each) => Object.fromEntries(Object.entries(each).filter(([name]) => name !== "key")));
    assert.deepEqual(await operator.all("keys", { org, limit: 2 }), withoutText);
    assert.deepEqual(Object.keys(withoutText[0]), ["id", "name", "org", "owner", "scopes", "created_at"]);
    const kept = storedText(server) + server.logs();
    assert.ok(kept.includes(made[0].id));
    for (const { key } of made) assert.ok(!kept.includes(key.slice(4, 36)));
  });

  test("stops at its expiry, with its tokens", async () => {
    const expires_at = new Date(Date.now() + 4000).toISOString();
    const made = await operator.customer("trial", { expires_at });
    const credentials = [made.key, await tokenFor(server.url, made.key)];
    assert.deepEqual([made.expires_at, await statuses(server.url, credentials)], [expires_at, [200, 200]]);
    await until(() => Date.now() > Date.parse(expires_at));
    assert.deepEqual(await statuses(server.url, credentials), [401, 401]);
    assert.equal(restError(await made.api.get(LIST), 401).code, "TOKEN_EXPIRED");
  });

  test("is refused with its field named", async () => {
    for (const [fields, name] of [
      [{ scopes: [...SCOPES, "edge:operate"] }, "scopes"],
      [{ scopes: undefined }, "scopes"],
      [{ org: undefined }, "org"],
      [{ expires_at: "2001-01-01T00:00:00Z" }, "expires_at"],
      [{ expiry: "2101-01-01T00:00:00Z" }, "expiry"],
    ]) {
      const reply = await operator.post("/admin/keys", { org: "refused", scopes: SCOPES, ...fields });
      assert.match(restError(reply, 400).message, new RegExp(`^${name}`));
    }
    assert.deepEqual(await operator.all("keys", { org: "refused" }), []);
  });

  test("outlasts a restart and a new JWT_SECRET", async (t) => {
    const own = await serveOffice({}, t);
    const { key } = await own.operator.makeKey("acme");
    await own.server.restart({ vars: { JWT_SECRET: randomBytes(32).toString("hex") } });
    assert.deepEqual(await statuses(own.server.url, [key]), [200]);
  });
});

describe("a revoked key", { concurrency: true }, () => {
  /** Two keys, and a token from each, that both edges know. The first key is then revoked at the first edge. */
  async function revokeOne(t) {
    const office = await serveOffice({ edges: 2 }, t);
    const { server, operator } = office;
    const [gone, kept] = [await operator.makeKey("acme"), await operator.makeKey("acme")];
    const pair = async ({ key }) => [key, await tokenFor(server.url, key)];
    const credentials = [...(await pair(gone)), ...(await pair(kept))];
    for (const url of server.urls) assert.deepEqual(await statuses(url, credentials), [200, 200, 200, 200]);
    assert.equal((await operator.delete(`/admin/keys/${gone.id}`)).status, 204);
    return { ...office, gone, kept, credentials };
  }

  test("stops with its tokens at once where it was revoked, and within a minute elsewhere", async (t) => {
    const { server, operator, faults, gone, kept, credentials } = await revokeOne(t);
    assert.deepEqual(await statuses(server.urls[0], credentials), [401, 401, 200, 200]);
    await faults({ clockShift: 59_000 }, 1);
    assert.deepEqual(await statuses(server.urls[1], credentials), [401, 401, 200, 200]);
    restError(await new Client(server.url).post(TOKEN_ROUTE, { api_key: gone.key }), 401);

    await faults({ replays: true });
    assert.deepEqual(
      (await operator.all("keys")).map(({ id }) => id),
      [kept.id],
    );
    assert.equal((await operator.delete(`/admin/keys/${gone.id}`)).status, 204);
    for (const id of [randomUUID(), "boss"]) restError(await operator.delete(`/admin/keys/${id}`), 404);
  });

  test("learns nothing more through the requests that it has open elsewhere", async (t) => {
    const { server, operator, faults } = await serveOffice({ edges: 2 }, t);
    const [gone, kept] = [await operator.customer("acme"), await operator.customer("acme")];
    const far = (token) => new Client(server.urls[1], token);
    const blocked = far(gone.key).post("/a2a/agents/echo/message:send", { message: userMessage(LONG_SLEEP) });
    const { id } = await until(async () => (await kept.api.get(LIST)).json.tasks[0]);
    const held = far(gone.key).get(`/a2a/tasks/${id}`, { headers: { prefer: "wait=60" } });
    const open = async (token) => {
      const stream = collect(await far(token).stream(`/a2a/agents/echo/tasks/${id}:subscribe`), ({ data }) => data);
      await until(() => stream.events[0]);
      return stream;
    };
    const cut = [await open(gone.key), await open(await tokenFor(server.url, gone.key))];
    const staying = await open(kept.key);

    await operator.delete(`/admin/keys/${gone.id}`);
    await faults({ clockShift: 31_000 }, 1);
    for (const { ended } of cut) assert.match((await ended).at(-1), /API key was revoked/);
    await kept.api.post(`/a2a/tasks/${id}/cancel`);
    assert.deepEqual([(await blocked).status, (await held).status], [401, 401]);
    assert.match((await staying.ended).at(-1), /cancel/i);
  });

  test("does not outlive its minute when the directory is down", async (t) => {
    const { server, faults, credentials } = await revokeOne(t);
    await faults({ DIRECTORY: "down" });
    await faults({ clockShift: 31_000 }, 1);
    assert.deepEqual(await statuses(server.urls[1], credentials.slice(2)), [200, 200]);
    await faults({ clockShift: 59_000 }, 1);
    assert.deepEqual(await statuses(server.urls[1], credentials), [503, 503, 503, 503]);
    await faults({ DIRECTORY: null });
    await until(async () => (await statuses(server.urls[1], credentials)).join() === "401,401,200,200");
  });
});

test("a crowd of made-up, revoked and good keys costs the directory one call of each kind", async (t) => {
  const { server, operator, faults } = await serveOffice({ edges: 2 }, t);
  const [good, revoked] = [await operator.makeKey("acme"), await operator.makeKey("acme")];
  await operator.delete(`/admin/keys/${revoked.id}`);
  const crowd = async (key, status) => {
    const before = await faults();
    const given = await atOnce(60, () => statuses(server.urls[1], [key()]));
    assert.deepEqual(new Set(given.flat()), new Set([status]));
    return (await faults()).directoryCalls - before.directoryCalls;
  };
  const madeUp = () => `a2a_${randomBytes(32).toString("hex")}${good.key.slice(68)}`;
  assert.equal(madeUp().length, good.key.length);
  const calls = [
    await crowd(madeUp, 401),
    await crowd(madeUp, 401),
    await crowd(() => revoked.key, 401),
    await crowd(() => good.key, 200),
    await crowd(() => good.key, 200),
  ];
  assert.deepEqual(calls, [1, 0, 1, 1, 0]);
});
