// Tokens signed with JWT_SECRET: which are accepted, and what each scope allows.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { CompactSign, SignJWT, UnsecuredJWT } from "jose";
import { Client, LONG_SLEEP, restError, restParts, restSend, restTask, serve, until } from "../harness/index.mjs";

const AGENTS = { echo: { kind: "echo" }, other: { kind: "echo" }, costly: { kind: "echo", scope: "billing" } };
const server = await serve({ vars: { AGENTS, DEFAULT_AGENT: "echo" } });
const api = await server.client();
const now = () => Math.floor(Date.now() / 1000);
// The task is finished and has been polled, so each check below stands in front of the edge cache.
const { id } = await api.finished(await api.submit("Hello"));
const path = `/a2a/tasks/${id}`;

describe("a token is accepted", { concurrency: true }, () => {
  for (const [name, claims] of Object.entries({
    "with the audience": { aud: "a2a-edge" },
    "with the audience in a list": { aud: ["elsewhere", "a2a-edge"] },
    "with a start in the past": { nbf: now() - 60, iat: now() - 60 },
    "with a fractional expiry": { exp: now() + 3600.5 },
    "with claims that are not ours": { email: "a@example.com", roles: [{ name: "x" }] },
    "with scope as a list": { scope: ["discovery"] },
    "with scp": { scope: undefined, scp: "openid discovery" },
    "with scopes": { scope: undefined, scopes: ["discovery"] },
  })) {
    test(name, async () => assert.equal(restTask(await (await server.client(claims)).get(path)).id, id));
  }

  test("with null for nbf and iat", async () => {
    // SignJWT refuses to write such claims.
    const claims = JSON.stringify({ sub: "tester", scope: "discovery", exp: now() + 600, nbf: null, iat: null });
    const token = await new CompactSign(Buffer.from(claims))
      .setProtectedHeader({ alg: "HS256" })
      .sign(Buffer.from(server.secret));
    assert.equal(restTask(await new Client(server.url, token).get(path)).id, id);
  });

  test("with the scheme in any letter case", async () => {
    for (const scheme of ["bearer", "BEARER"]) {
      assert.equal(restTask(await api.get(path, { headers: { authorization: `${scheme} ${api.token}` } })).id, id);
    }
  });
});

describe("a token is TOKEN_INVALID", { concurrency: true }, () => {
  const claims = { sub: "tester", scope: "discovery", exp: now() + 3600 };
  const signed = (header, secret = server.secret) =>
    new SignJWT(claims).setProtectedHeader(header).sign(Buffer.from(secret), { crit: { extra: true } });
  for (const [name, make] of Object.entries({
    "with no subject": () => server.token({ sub: undefined }),
    "with an empty subject": () => server.token({ sub: "" }),
    "with no expiry": () => server.token({ exp: undefined }),
    "with another audience": () => server.token({ aud: "elsewhere" }),
    "before its start": () => server.token({ nbf: now() + 600 }),
    "over 8 KiB": () => server.token({ padding: "x".repeat(8192) }),
    "signed with another secret": () => signed({ alg: "HS256" }, "x".repeat(32)),
    "signed with another algorithm": () => signed({ alg: "HS512" }),
    "with a critical header that is not understood": () => signed({ alg: "HS256", crit: ["extra"], extra: 1 }),
    "with no signature": () => new UnsecuredJWT(claims).encode(),
    "with another token's claims": async () =>
      api.token.replace(/\..*\./, `.${(await server.token({ org: "acme" })).split(".")[1]}.`),
    "cut short": () => api.token.slice(0, -4),
    "in quotes": () => `"${api.token}"`,
  })) {
    test(name, async () => {
      assert.equal(restError(await new Client(server.url, await make()).get(path), 401).code, "TOKEN_INVALID");
    });
  }
});

describe("a token", { concurrency: true }, () => {
  test("has at most 10 s of leeway", async () => {
    const late = await server.client({ exp: now() - 11 });
    assert.equal(restError(await late.get(path), 401).code, "TOKEN_EXPIRED");
  });

  test("expires even though it has just been used", async () => {
    const brief = await server.client({ exp: now() + 3 });
    await until(async () => restError(await brief.get(path), 401).code === "TOKEN_EXPIRED", { interval: 200 });
  });

  test("is missing under another scheme, or with none", async () => {
    for (const authorization of [`Basic ${api.token}`, api.token, "Bearer"]) {
      assert.match(restError(await api.get(path, { headers: { authorization } }), 401).error, /^Unauthorized/);
    }
  });

  test("must name AUDIENCE where that is set", async (t) => {
    const own = await serve({ vars: { AUDIENCE: "tasks" } }, t);
    restError(await (await own.client({ aud: "a2a-edge" })).get(path), 401);
    restError(await (await own.client({ aud: "tasks" })).get(path), 404);
  });
});

describe("a scope", { concurrency: true }, () => {
  const sendStatus = async (scope, skill) =>
    (await (await server.client({ scope })).post("/a2a/tasks", restSend("Hello", { skill }))).status;

  for (const scope of ["discovery", "agents:read", "agents:*:read", "agents:echo:read"]) {
    test(`${scope} reads and changes nothing`, async () => {
      const reader = await server.client({ scope });
      restTask(await reader.get(path));
      assert.equal(await sendStatus(scope, "echo"), 403);
      const waiting = await api.waiting(await api.submit("/ask"));
      restError(await reader.post(`/a2a/tasks/${waiting.id}/cancel`), 403);
      restError(await reader.post(`/a2a/tasks/${waiting.id}/messages`, { parts: restParts("Blue") }), 403);
      assert.deepEqual(restTask(await api.get(`/a2a/tasks/${waiting.id}`)), waiting);
    });
  }

  for (const scope of ["purchase", "agents:run", "agents:*:run", "agents:echo:run"]) {
    test(`${scope} sends and cancels, and does not read`, async () => {
      const sender = await server.client({ scope });
      const own = await sender.submit(LONG_SLEEP);
      restError(await sender.get(`/a2a/tasks/${own}`), 403);
      assert.equal((await sender.post(`/a2a/tasks/${own}/cancel`)).status, 200);
    });
  }

  test("for one agent does not reach another", async () => {
    const narrow = await server.client({ scope: "agents:other:read agents:other:run" });
    assert.equal(await sendStatus("agents:other:run", "echo"), 403);
    assert.equal((await narrow.agentOs("tasks:get", { id })).status, 403);
    assert.ok([403, 404].includes((await narrow.get(path)).status));
    const running = await api.submit(LONG_SLEEP);
    assert.ok([403, 404].includes((await narrow.post(`/a2a/tasks/${running}/cancel`)).status));
    assert.equal((await api.post(`/a2a/tasks/${running}/cancel`)).status, 200);
  });

  test("is matched whole", async () => {
    for (const scope of ["purchases", "Purchase", "agents:ech:run", "agents:echo", "*", ""]) {
      assert.equal(await sendStatus(scope, "echo"), 403, scope);
    }
  });

  test("that an agent names shuts out the general ones", async () => {
    for (const scope of ["purchase", "agents:run", "agents:*:run"]) {
      assert.equal(await sendStatus(scope, "costly"), 403, scope);
    }
    for (const scope of ["billing", "agents:costly:run"]) assert.equal(await sendStatus(scope, "costly"), 202, scope);
  });

  test("to read is needed to act on a colleague's task", async () => {
    const as = (sub, scope) => server.client({ org: "acme", sub, scope });
    const cancel = `/a2a/tasks/${await (await as("first", "purchase")).submit(LONG_SLEEP)}/cancel`;
    restError(await (await as("second", "purchase")).post(cancel), 403);
    assert.equal((await (await as("second", "purchase discovery")).post(cancel)).status, 200);
  });
});
