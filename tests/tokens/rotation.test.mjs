// Keys that change: a provider's rotation and outages, and the rotation of JWT_SECRET.

import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { describe, test } from "node:test";
import { Client, listen, restSend, startServer, until } from "../harness/index.mjs";
import { makeKey, startProvider } from "./provider.mjs";

const REFETCH_MS = 5000;
const newSecret = () => randomBytes(32).toString("hex");

async function withProvider(t) {
  const provider = await startProvider("https://login.example.com", [makeKey("ES256")]);
  t.after(() => provider.close());
  const server = await startServer({ vars: { ISSUERS: [provider.setting] } });
  t.after(() => server.stop());
  const call = async (token) => new Client(server.url, await token).get("/a2a/agents");
  const status = async (token) => (await call(token)).status;
  const becomes = (expected, key) =>
    until(async () => (await status(provider.token({}, key))) === expected, { interval: 200 });
  return { provider, server, call, status, becomes };
}

// Most of these wait for the interval between fetches, so they wait side by side.
describe("an identity provider", { concurrency: true }, () => {
  test("is asked for its keys once, also by many first callers", async (t) => {
    const { provider, status } = await withProvider(t);
    const statuses = await Promise.all(Array.from({ length: 20 }, () => status(provider.token())));
    assert.deepEqual(new Set(statuses), new Set([200]));
    assert.equal(await status(provider.token()), 200);
    assert.equal(provider.requests.length, 1);
    assert.equal(provider.requests[0].headers.authorization, undefined);
  });

  test("rotates: the new key is taken up, and the withdrawn one is refused", async (t) => {
    const { provider, status, becomes } = await withProvider(t);
    const [old] = provider.keys;
    assert.equal(await status(provider.token()), 200);
    provider.keys = [makeKey("EdDSA")];
    await becomes(200, provider.keys[0]);
    assert.equal(await status(provider.token({}, old)), 401);
  });

  for (const [how, kid] of [
    ["no kid", undefined],
    ["the same kid", "only"],
  ]) {
    test(`rotates with ${how}: the new key is taken up, at a bounded rate`, async (t) => {
      const { provider, status, becomes } = await withProvider(t);
      const [old, next] = [0, 1].map(() => ({ ...makeKey("ES256", { published: { kid } }), kid }));
      const start = Date.now();
      provider.keys = [old];
      assert.equal(await status(provider.token()), 200);
      provider.keys = [next];
      await becomes(200, next);
      assert.equal(await status(provider.token({}, old)), 401);
      assert.ok(provider.requests.length <= 1 + Math.ceil((Date.now() - start) / REFETCH_MS));
    });
  }

  test("is asked at a bounded rate, however many unknown kids arrive", async (t) => {
    const { provider, status } = await withProvider(t);
    const start = Date.now();
    const unknown = () => status(provider.token({}, provider.keys[0], { kid: newSecret() }));
    assert.equal(await status(provider.token()), 200);
    await until(
      async () => {
        const statuses = await Promise.all(Array.from({ length: 10 }, unknown));
        if (statuses.some((each) => each !== 401)) throw new Error(`Unknown kids got ${statuses}`);
        return provider.requests.length > 1;
      },
      { interval: 200 },
    );
    assert.ok(provider.requests.length <= 1 + Math.ceil((Date.now() - start) / REFETCH_MS));
  });

  test("goes down: known keys still work, and an unknown one is 503 until it is back", async (t) => {
    const { provider, status, becomes } = await withProvider(t);
    const [known, next] = [provider.keys[0], makeKey("ES256")];
    assert.equal(await status(provider.token()), 200);
    provider.fault = (response) => response.writeHead(500).end();
    await becomes(503, next);
    assert.equal(await status(provider.token({}, known)), 200);
    provider.keys = [known, next];
    provider.fault = undefined;
    await becomes(200, next);
  });

  const FAULTS = {
    "answers 404": (response) => response.writeHead(404).end(),
    "answers with a page": (response) => response.end("<h1>Back soon</h1>"),
    "answers with other JSON": (response) => response.end('{"error": "maintenance"}'),
    redirects: (response) => response.writeHead(302, { location: "/moved" }).end(),
    "hangs up": (response) => response.destroy(),
    "never answers": () => {},
  };
  for (const [name, fault] of Object.entries(FAULTS)) {
    test(`${name} before any key is known: 503, and local tokens work`, async (t) => {
      const { provider, server, call, status } = await withProvider(t);
      provider.fault = fault;
      for (const reply of [await call(provider.token()), await call(provider.token())]) {
        assert.equal(reply.status, 503, reply.text);
        assert.match(reply.headers.get("retry-after"), /^\d+$/);
        assert.ok(!reply.text.includes("127.0.0.1"));
      }
      assert.ok(provider.requests.every(({ path }) => path === "/jwks"));
      assert.equal(await status(server.token()), 200);
    });
  }
});

test("JWT_SECRET rotates without cutting off tokens, tasks, retries or callbacks", async (t) => {
  const agent = await listen((_request, response) => response.writeHead(202).end());
  const key = newSecret();
  const sha256 = createHash("sha256").update(key).digest("hex");
  const server = await startServer({
    vars: {
      AGENTS: { job: { kind: "http", url: agent.url } },
      API_KEYS: [{ id: "ci", sha256, org: "acme", scopes: ["discovery"] }],
    },
  });
  t.after(() => Promise.all([server.stop(), agent.close()]));
  const fromKey = async () => {
    const { json } = await new Client(server.url).post("/v1/auth/token", { api_key: key });
    return new Client(server.url, json.access_token);
  };
  const send = (api) => api.post("/a2a/tasks", restSend("A long job"), { headers: { "idempotency-key": "job-1" } });

  const older = [await server.client({ org: "acme" }), await fromKey()];
  const { id } = (await send(older[0])).json;
  const { callback } = (await until(() => agent.requests[0])).json;
  const report = (update) => new Client(server.url, callback.token).post(callback.url, update);
  const statuses = (clients) => Promise.all(clients.map(async (api) => (await api.get(`/a2a/tasks/${id}`)).status));

  await server.restart({ vars: { JWT_SECRET: newSecret(), JWT_SECRET_PREVIOUS: server.secret } });
  const newer = [await server.client({ org: "acme" }), await fromKey()];
  assert.deepEqual(await statuses([...older, ...newer]), [200, 200, 200, 200]);
  assert.equal((await send(newer[0])).json.id, id);
  assert.equal((await report({ state: "completed", text: "Done" })).status, 200);
  assert.equal((await newer[0].finished(id)).status, "completed");

  await server.restart({ vars: { JWT_SECRET_PREVIOUS: undefined } });
  assert.deepEqual(await statuses([...older, ...newer]), [401, 401, 200, 200]);
});
