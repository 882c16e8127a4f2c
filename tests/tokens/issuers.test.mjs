// Tokens from identity providers: the shapes that real ones give them, and whose tasks they reach.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, before, test } from "node:test";
import { Client, startServer } from "../harness/index.mjs";
import { AUDIENCE, makeKey, now, startProvider } from "./provider.mjs";

const TENANT = randomUUID();
let server, auth0, keycloak, entra, partner;

const as = async (token) => new Client(server.url, await token);
const statusOf = async (token, id) => (await (await as(token)).get(`/a2a/tasks/${id}`)).status;

async function completes(token) {
  const api = await as(token);
  const task = await api.finished(await api.submit("Hello"));
  assert.equal(task.status, "completed");
  return task.id;
}

before(async () => {
  const certificate = { x5t: "dGh1bWJwcmludA", x5c: ["Y2VydGlmaWNhdGU="] };
  auth0 = await startProvider("https://login.example.com/", [makeKey("RS256", { published: certificate })], {
    org_claim: "org_id",
  });
  keycloak = await startProvider("https://sso.example.com/realms/main", [
    makeKey("RS256"),
    makeKey("ES256"),
    makeKey("EdDSA"),
    // Keycloak publishes its encryption key in the same set, and a realm may have keys of other kinds.
    makeKey("RS256", { published: { use: "enc", alg: "RSA-OAEP" } }),
    makeKey("ES256", { namedCurve: "P-384", published: { alg: "ES384" } }),
  ]);
  // Entra's keys name no algorithm.
  const entraKey = makeKey("RS256", { published: { ...certificate, alg: undefined, cloud_instance_name: "example" } });
  entra = await startProvider(`https://entra.example.com/${TENANT}/v2.0`, [entraKey], {
    audience: randomUUID(),
    org_claim: "tid",
  });
  partner = await startProvider("https://partner.example.com", [makeKey("RS256", { modulusLength: 3072 })], {
    org_claim: "https://example.com/org",
    shares_local_orgs: true,
  });
  server = await startServer({ vars: { ISSUERS: [auth0, keycloak, entra, partner].map(({ setting }) => setting) } });
});
after(() => Promise.all([server.stop(), ...[auth0, keycloak, entra, partner].map((each) => each.close())]));

test("Auth0: an audience list, a spaced scope and org_id", async () => {
  const claims = {
    sub: "auth0|5f7c8ec7c33c6c004bbafe82",
    aud: [AUDIENCE, "https://login.example.com/userinfo"],
    azp: "console",
    iat: now(),
    scope: "openid profile agents:read agents:run",
    org_id: "org_9ybsU1dN2dKfDkBi",
  };
  const id = await completes(auth0.token(claims, auth0.keys[0], { typ: "at+jwt" }));
  assert.equal(await statusOf(auth0.token({ ...claims, sub: "machine@clients" }), id), 200);
  assert.equal(await statusOf(auth0.token({ ...claims, org_id: "org_other" }), id), 404);
  assert.equal(await statusOf(auth0.token({ ...claims, org_id: undefined, org: claims.org_id }), id), 404);
});

for (const [index, alg] of ["RS256", "ES256", "EdDSA"].entries()) {
  test(`Keycloak: ${alg}, realm roles and no org`, async () => {
    const claims = {
      sub: randomUUID(),
      aud: ["account", AUDIENCE],
      typ: "Bearer",
      realm_access: { roles: ["offline_access"] },
      resource_access: { account: { roles: ["view-profile"] } },
      scope: "email profile discovery purchase",
    };
    const id = await completes(keycloak.token(claims, keycloak.keys[index]));
    assert.equal(await statusOf(keycloak.token(claims, keycloak.keys[(index + 1) % 3]), id), 200);
    assert.equal(await statusOf(keycloak.token({ ...claims, sub: randomUUID() }), id), 404);
  });
}

test("Entra: scp, nbf and the tenant as the org", async () => {
  const claims = { scope: undefined, scp: "agents:read agents:run", tid: TENANT, nbf: now(), ver: "2.0" };
  const id = await completes(entra.token(claims));
  assert.equal(await statusOf(entra.token({ ...claims, sub: "colleague", scp: ["agents:echo:read"] }), id), 200);
  assert.equal(await statusOf(entra.token({ ...claims, scp: "User.Read" }), id), 403);
});

test("an org of the same name at another issuer is another owner", async () => {
  const id = await completes(keycloak.token({ org: "acme" }));
  assert.equal(await statusOf(keycloak.token({ org: "acme", sub: "colleague" }), id), 200);
  assert.equal(await statusOf(auth0.token({ org_id: "acme" }), id), 404);
  assert.equal(await statusOf(server.token({ org: "acme", sub: "user" }), id), 404);
});

test("shares_local_orgs joins orgs, and not subjects", async () => {
  const ofOrg = await completes(server.token({ org: "shared" }));
  assert.equal(await statusOf(partner.token({ "https://example.com/org": "shared" }), ofOrg), 200);
  assert.equal(await statusOf(keycloak.token({ org: "shared" }), ofOrg), 404);
  const ofSubject = await completes(server.token({ sub: "user" }));
  assert.equal(await statusOf(partner.token({ sub: "user" }), ofSubject), 404);
});

test("an audience may be a list, of which a token must name one", async (t) => {
  const own = await startServer({ vars: { ISSUERS: [{ ...auth0.setting, audience: ["web", "mobile"] }] } });
  t.after(() => own.stop());
  const status = async (aud) => (await new Client(own.url, await auth0.token({ aud })).get("/a2a/agents")).status;
  assert.deepEqual([await status("web"), await status(["other", "mobile"]), await status("other")], [200, 200, 401]);
});
