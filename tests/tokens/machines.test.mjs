// Machine tokens in the shapes of Entra and Cognito, and that no default reads them.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Client, restSend, serve } from "../harness/index.mjs";
import { makeKey, startProvider } from "./provider.mjs";

const SETTINGS = {
  usual: {},
  entra: { scope_claim: "roles", org_claim: "azp" },
  both: { scope_claim: ["roles", "scp"] },
  cognito: { audience_claim: "client_id", audience: ["one", "two"], scope_prefix: "https://tasks.example.com/" },
};
const providers = {};
for (const [name, settings] of Object.entries(SETTINGS)) {
  providers[name] = await startProvider(`https://${name}.example`, [makeKey("ES256")], settings);
}
after(() => Promise.all(Object.values(providers).map(({ close }) => close())));
const server = await serve({ vars: { ISSUERS: Object.values(providers).map(({ setting }) => setting) } });

const ENTRA = { scope: undefined, roles: ["agents:read", "agents:run"], azp: "daemon" };
const COGNITO = {
  aud: undefined,
  client_id: "two",
  token_use: "access",
  scope: "https://tasks.example.com/agents:read https://tasks.example.com/agents:run",
};

for (const [name, provider, claims, status] of [
  ["roles are scopes where scope_claim says so", "entra", ENTRA, 202],
  ["and nowhere else", "usual", ENTRA, 403],
  ["the usual claims are then not read", "entra", { scope: "agents:run", scp: "agents:run" }, 403],
  ["a list names several claims: one", "both", ENTRA, 202],
  ["a list names several claims: the other", "both", { scope: undefined, scp: "agents:run" }, 202],
  ["a prefix is taken off, and client_id is the audience", "cognito", COGNITO, 202],
  ["another client is refused", "cognito", { ...COGNITO, client_id: "three" }, 401],
  ["aud is then not read", "cognito", { ...COGNITO, client_id: undefined, aud: "two" }, 401],
  ["a scope of another API does not count", "cognito", { ...COGNITO, scope: "https://a.example/agents:run" }, 403],
  ["nor does one with no prefix", "cognito", { ...COGNITO, scope: "agents:run" }, 403],
  [
    "client_id is no audience by default",
    "usual",
    { aud: undefined, client_id: providers.usual.setting.audience },
    401,
  ],
  ["no prefix is taken off by default", "usual", { scope: COGNITO.scope }, 403],
]) {
  test(name, async () => {
    const api = new Client(server.url, await providers[provider].token(claims));
    const reply = await api.post("/a2a/tasks", restSend("Hello"));
    assert.equal(reply.status, status, reply.text);
  });
}

test("a token signed with JWT_SECRET has no roles", async () => {
  assert.equal((await (await server.client(ENTRA)).post("/a2a/tasks", restSend("Hello"))).status, 403);
});
