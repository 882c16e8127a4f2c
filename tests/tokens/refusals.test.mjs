// Each kind of bad token is refused, also for a finished task that the edge could answer from its cache.

import assert from "node:assert/strict";
import { createHash, createHmac, randomBytes, sign } from "node:crypto";
import { after, before, test } from "node:test";
import { SignJWT, UnsecuredJWT } from "jose";
import { Client, restError, startServer, until } from "../harness/index.mjs";
import { assemble, makeKey, now, startProvider } from "./provider.mjs";

const org = "acme";
const rsa = makeKey("RS256");
const ec = makeKey("ES256");
const weak = makeKey("RS256", { modulusLength: 1024 });
const encrypting = makeKey("RS256", { published: { use: "enc", alg: undefined } });
const sharedSecret = randomBytes(32);
const symmetric = { jwk: { kty: "oct", kid: "shared", alg: "HS256", k: sharedSecret.toString("base64url") } };
const apiKey = randomBytes(32).toString("hex");
const keyEntry = { id: "ci", sha256: createHash("sha256").update(apiKey).digest("hex"), org, scopes: ["discovery"] };

let server, provider, other, owner, id, etag;

const outside = (claims, key, header) => provider.token({ org, ...claims }, key, header);
const local = (claims) => server.token({ org, ...claims });
const hmac = (secret, header, claims = provider.claims({ org })) =>
  new SignJWT(claims).setProtectedHeader({ alg: "HS256", ...header }).sign(Buffer.from(secret));
const byRsa = (key, header) =>
  assemble({ kid: key.kid, ...header }, provider.claims({ org }), (bytes) => sign("sha256", bytes, key.privateKey));
const localClaims = () => ({ org, sub: "user", scope: "discovery", exp: now() + 600 });

const INVALID = {
  "not yet valid, from a provider": () => outside({ nbf: now() + 300 }),
  "not yet valid, local": () => local({ nbf: now() + 300 }),
  "an unknown issuer": () => outside({ iss: "https://elsewhere.example.com" }),
  "the issuer with a slash added": () => outside({ iss: `${provider.setting.issuer}/` }),
  "one provider's name with another's key": () => outside({}, other.keys[0]),
  "no issuer": () => outside({ iss: undefined }),
  "the wrong audience": () => outside({ aud: "https://other.example.com" }),
  "the wrong audiences": () => outside({ aud: ["account", "a2a-edge"] }),
  "the wrong audience, local": () => local({ aud: provider.setting.audience }),
  "no audience": () => outside({ aud: undefined }),
  "no expiry": () => outside({ exp: undefined }),
  "no subject": () => outside({ sub: undefined }),
  "alg none, local": () => new UnsecuredJWT(localClaims()).encode(),
  "alg none, with a provider's kid": () =>
    assemble({ alg: "none", kid: rsa.kid }, provider.claims({ org }), () => Buffer.alloc(0)),
  "HS256 keyed with the public key's PEM": () =>
    hmac(rsa.publicKey.export({ type: "spki", format: "pem" }), { kid: rsa.kid }),
  "HS256 keyed with the public key's modulus": () => hmac(Buffer.from(rsa.jwk.n, "base64url"), { kid: rsa.kid }),
  "HS256 keyed from the JWKS": () => hmac(sharedSecret, { kid: "shared" }),
  "HS512 with the local secret": () => hmac(server.secret, { alg: "HS512" }, localClaims()),
  "an HS256 signature labelled RS256": () =>
    assemble({ alg: "RS256" }, localClaims(), (bytes) => createHmac("sha256", server.secret).update(bytes).digest()),
  "an RS256 signature labelled ES256": () => byRsa(rsa, { alg: "ES256" }),
  "PS256 with an RS256 key": () => outside({}, rsa, { alg: "PS256" }),
  "ES256 under an RSA key's kid": () => outside({}, ec, { kid: rsa.kid }),
  "a 1024-bit RSA key": () => byRsa(weak, { alg: "RS256" }),
  "a key published for encryption": () => outside({}, encrypting),
  "an unknown kid": () => outside({}, rsa, { kid: "unknown" }),
  "an unpublished key under a known kid": () => outside({}, makeKey("ES256"), { kid: ec.kid }),
  "a key that the token brings along": () => {
    const own = makeKey("ES256");
    return outside({}, own, { jwk: own.jwk });
  },
  "a critical header that is not understood": () => byRsa(rsa, { alg: "RS256", crit: ["zip"], zip: "DEF" }),
  "no subject, local": () => local({ sub: undefined }),
  "an empty subject, local": () => local({ sub: "" }),
  "no expiry, local": () => local({ exp: undefined }),
  "an unknown audience, local": () => local({ aud: "elsewhere" }),
  "over 8 KiB": () => local({ padding: "x".repeat(8192) }),
  "a critical header that is not understood, local": () =>
    new SignJWT(localClaims())
      .setProtectedHeader({ alg: "HS256", crit: ["extra"], extra: 1 })
      .sign(Buffer.from(server.secret), { crit: { extra: true } }),
  "another token's claims": async () =>
    owner.token.replace(/\..*\./, `.${(await local({ sub: "other" })).split(".")[1]}.`),
  "cut short": () => owner.token.slice(0, -4),
  "in quotes": () => `"${owner.token}"`,
  "another secret": () => hmac(randomBytes(32), {}, localClaims()),
};

async function assertRefused(token, code) {
  const warm = await owner.get(`/a2a/tasks/${id}`);
  assert.notEqual(warm.headers.get("x-task-source"), "object");
  const api = new Client(server.url, token);
  const rest = await api.get(`/a2a/tasks/${id}`);
  assert.equal(restError(rest, 401).code, code, rest.text);
  for (const reply of [
    rest,
    await api.get(`/a2a/tasks/${id}`, { headers: { "if-none-match": etag } }),
    await api.get(`/a2a/agents/echo/tasks/${id}`),
    await api.rpc("echo", "GetTask", { id }),
    await api.rpc("echo", "tasks/get", { id }),
    await api.agentOs("tasks:get", { id }),
    await api.get("/a2a/tasks"),
  ]) {
    assert.equal(reply.status, 401, reply.text);
    assert.match(reply.headers.get("www-authenticate"), /^Bearer/);
  }
}

async function assertAccepted(token) {
  assert.equal((await new Client(server.url, token).get(`/a2a/tasks/${id}`)).status, 200);
}

before(async () => {
  const shared = { shares_local_orgs: true };
  provider = await startProvider("https://login.example.com", [rsa, ec, weak, encrypting, symmetric], shared);
  other = await startProvider("https://other.example.com", [makeKey("ES256")], shared);
  server = await startServer({
    cache: true,
    vars: { ISSUERS: [provider.setting, other.setting], API_KEYS: [keyEntry] },
  });
  owner = await server.client({ org });
  ({ id } = await owner.finished(await owner.submit("Confidential")));
  etag = (await owner.get(`/a2a/tasks/${id}`)).headers.get("etag");
});
after(() => Promise.all([server.stop(), provider.close(), other.close()]));

test("the tokens that the others are spoilt copies of are accepted", async () => {
  const tokens = [outside(), outside({}, ec), other.token({ org }), byRsa(rsa, { alg: "RS256" })];
  for (const token of [...tokens, hmac(server.secret, {}, localClaims())]) await assertAccepted(await token);
});

for (const [name, make] of Object.entries(INVALID)) {
  test(name, async () => assertRefused(await make(), "TOKEN_INVALID"));
}

test("expired", async () => {
  await assertRefused(await outside({ exp: now() - 11 }), "TOKEN_EXPIRED");
  await assertRefused(await local({ exp: now() - 11 }), "TOKEN_EXPIRED");
});

test("expired since it was last accepted", async () => {
  // With the leeway, these last a few seconds more.
  const tokens = await Promise.all([outside({ exp: now() + 1 }), local({ exp: now() + 1 })]);
  for (const token of tokens) await assertAccepted(token);
  for (const token of tokens) {
    const api = new Client(server.url, token);
    await until(async () => (await api.get(`/a2a/tasks/${id}`)).status !== 200, { interval: 250 });
    await assertRefused(token, "TOKEN_EXPIRED");
  }
});

test("revoked, by removing its key or by giving its id to a new key", async () => {
  const token = (await new Client(server.url).post("/v1/auth/token", { api_key: apiKey })).json.access_token;
  await assertAccepted(token);
  for (const API_KEYS of [[], [{ ...keyEntry, sha256: randomBytes(32).toString("hex") }]]) {
    await server.restart({ vars: { API_KEYS } });
    await owner.get(`/a2a/tasks/${id}`);
    await assertRefused(token, "TOKEN_INVALID");
  }
});

test("a JWT_SECRET under 32 bytes opens nothing", async () => {
  await server.restart({ vars: { JWT_SECRET: "x".repeat(31) } });
  const reply = await (await server.client({ org })).get(`/a2a/tasks/${id}`);
  assert.equal(reply.status, 500);
  assert.ok(!reply.text.includes("Confidential"));
});
