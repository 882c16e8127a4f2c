// Tokens signed with JWT_SECRET: the claims that they may have, and how they are presented.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { CompactSign } from "jose";
import { Client, restError, restTask, serve } from "../harness/index.mjs";

const server = await serve();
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

describe("a token", { concurrency: true }, () => {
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
