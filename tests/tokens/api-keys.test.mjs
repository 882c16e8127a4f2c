// Trading an API key for a token, and revoking it. The keys come from scripts/api-key.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { describe, test } from "node:test";
import { Client, restError, restSend, restTask, root, serve } from "../harness/index.mjs";

const ROUTE = "/v1/auth/token";

function makeKey(...flags) {
  const { stdout, stderr } = spawnSync(join(root, "scripts/api-key"), flags, { encoding: "utf8" });
  return { entry: JSON.parse(stdout), key: /^a2a_\w+$/m.exec(stderr)[0] };
}

const full = makeKey("--id", "full", "--org", "acme");
const reader = makeKey("--id", "reader", "--org", "acme", "--scope", "discovery");
const server = await serve({ vars: { API_KEYS: JSON.stringify([full.entry, reader.entry]) } });
const anyone = new Client(server.url);
const colleague = await server.client({ org: "acme" });
const path = `/a2a/tasks/${await colleague.submit("Hello")}`;

function postForm(fields, headers) {
  const body = new URLSearchParams({ grant_type: "client_credentials", ...fields }).toString();
  return anyone.post(ROUTE, body, {
    headers: { "content-type": "application/x-www-form-urlencoded;charset=UTF-8", ...headers },
  });
}

function basic(id, key) {
  return { authorization: `Basic ${btoa(`${id}:${key}`)}` };
}

async function signIn({ url }, { key }) {
  return new Client(url, (await new Client(url).post(ROUTE, { api_key: key })).json.access_token);
}

describe("the token route", { concurrency: true }, () => {
  for (const [name, request] of Object.entries({
    "a key in JSON": () => anyone.post(ROUTE, { api_key: full.key }),
    "client credentials in a form": () => postForm({ client_id: "full", client_secret: full.key }),
    "client credentials as Basic": () => postForm({}, basic("full", full.key)),
  })) {
    test(`gives a token of the key's org for ${name}`, async () => {
      const reply = await request();
      const { access_token, token_type, expires_in } = reply.json;
      assert.deepEqual([reply.status, token_type, expires_in], [200, "bearer", 3600]);
      assert.match(reply.headers.get("cache-control"), /no-store/);
      restTask(await new Client(server.url, access_token).get(path));
    });
  }

  test("gives no more than the key's scopes", async () => {
    const reply = await postForm({ scope: "discovery purchase" }, basic("reader", reader.key));
    assert.deepEqual([reply.status, reply.json.error, reply.json.access_token], [400, "invalid_scope", undefined]);
    const api = await signIn(server, reader);
    restError(await api.post("/a2a/tasks", restSend("Hello")), 403);
    restTask(await api.get(path));
  });

  test("refuses a wrong key, and the hash of the right one", async () => {
    for (const api_key of [`${full.key}x`, full.entry.sha256]) restError(await anyone.post(ROUTE, { api_key }), 401);
  });

  test("refuses a body without a key", async () => {
    for (const body of [{}, { api_key: 7 }, "{"]) restError(await anyone.post(ROUTE, body), 400);
  });

  test("answers a bad form with OAuth's errors", async () => {
    for (const [reply, status, error] of [
      [await postForm({ client_id: "full", client_secret: "wrong" }), 401, "invalid_client"],
      [await postForm({}, basic("full", reader.key)), 401, "invalid_client"],
      [await postForm({}, { authorization: "Basic !" }), 401, "invalid_client"],
      [await postForm({ grant_type: "password" }, basic("full", full.key)), 400, "unsupported_grant_type"],
    ]) {
      assert.deepEqual([reply.status, reply.json.error], [status, error]);
    }
  });
});

describe("a key as the bearer token", { concurrency: true }, () => {
  test("is the same caller as a token that is made from it", async () => {
    const send = (api) => api.post("/a2a/tasks", restSend("Hello"), { headers: { "idempotency-key": "one" } });
    const first = await send(new Client(server.url, full.key));
    const again = await send(await signIn(server, full));
    assert.deepEqual([first.status, again.json.id], [202, first.json.id]);
  });

  test("has the key's org and scopes", async () => {
    const api = new Client(server.url, reader.key);
    restTask(await api.get(path));
    restError(await api.post("/a2a/tasks", restSend("Hello")), 403);
  });

  test("is refused if it is wrong, or the hash of the right one", async () => {
    for (const key of [`${full.key}x`, full.entry.sha256]) {
      assert.equal(restError(await new Client(server.url, key).get(path), 401).code, "TOKEN_INVALID");
    }
  });
});

describe("a key's tokens are revoked", { concurrency: true }, () => {
  for (const [name, remaining] of Object.entries({
    "when it is removed": [reader.entry],
    "when its id is given to a new key": [reader.entry, makeKey("--id", "full", "--org", "acme").entry],
  })) {
    test(name, async (t) => {
      const own = await serve({ vars: { API_KEYS: [full.entry, reader.entry] } }, t);
      const [revoked, kept] = [await signIn(own, full), await signIn(own, reader)];
      const { id } = await revoked.finished(await revoked.submit("Hello"));
      await own.restart({ vars: { API_KEYS: remaining } });
      restTask(await kept.get(`/a2a/tasks/${id}`));
      assert.equal(restError(await revoked.get(`/a2a/tasks/${id}`), 401).code, "TOKEN_INVALID");
      restError(await new Client(own.url).post(ROUTE, { api_key: full.key }), 401);
    });
  }
});

test("a key that is made with no --org is its own owner", async (t) => {
  const keys = [makeKey(), makeKey()];
  const own = await serve({ vars: { API_KEYS: keys.map(({ entry }) => entry) } }, t);
  const [maker, other] = await Promise.all(keys.map((key) => signIn(own, key)));
  const { id } = await maker.finished(await maker.submit("Hello"));
  restError(await other.get(`/a2a/tasks/${id}`), 404);
});
