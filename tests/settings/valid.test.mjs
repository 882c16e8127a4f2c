// The forms that a good setting may take, and which agent is the default.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { describe, test } from "node:test";
import { decodeJwt, exportJWK, generateKeyPair, SignJWT } from "jose";
import { Client, listen, restError, restSend, restTask, serve, WAIT } from "../harness/index.mjs";

const echo = { kind: "echo" };

describe("good settings", { concurrency: true }, () => {
  for (const [name, vars] of Object.entries({
    "as tables and numbers": { AGENTS: { mine: echo }, RETENTION_SECONDS: 600, API_KEYS: [] },
    "as strings": { AGENTS: JSON.stringify({ mine: echo }), RETENTION_SECONDS: "600", API_KEYS: "[]\n" },
    "with nulls for absent ones": { AGENTS: { mine: { ...echo, scope: null, attempts: null, name: null } } },
    "with a secret of 32 bytes in 16 characters": { AGENTS: { mine: echo }, JWT_SECRET: "é".repeat(16) },
    "where the one agent besides echo is the default": { AGENTS: { echo, mine: echo } },
  })) {
    test(name, async (t) => {
      const api = await (await serve({ vars }, t)).client();
      const { id } = restTask(await api.post("/a2a/tasks", restSend("Hello"), WAIT));
      assert.equal((await api.agentOs("tasks:get", { id }, { agent: "mine" })).status, 200);
    });
  }

  test("with two agents and no default ask a send for its skill", async (t) => {
    const api = await (await serve({ vars: { AGENTS: { one: echo, two: echo } } }, t)).client();
    assert.match(restError(await api.post("/a2a/tasks", restSend("Hello")), 400).message, /one.*two/);
  });
});

describe("an empty text is", { concurrency: true }, () => {
  async function answering(t, body) {
    const peer = await listen((_, response) =>
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body)),
    );
    t.after(() => peer.close());
    return peer;
  }

  test("no name, description or input_modes", async (t) => {
    const AGENTS = { mine: { ...echo, name: "", description: "", input_modes: "" } };
    const api = await (await serve({ vars: { AGENTS } }, t)).client();
    const card = (await api.get("/a2a/agents/mine/.well-known/agent-card.json")).json;
    assert.equal(card.name, "mine");
    assert.ok(card.description);
    assert.ok(card.defaultInputModes.includes("*/*"));
  });

  test("no system prompt", async (t) => {
    const model = await answering(t, { choices: [{ message: { content: "Hi" }, finish_reason: "stop" }] });
    const AGENTS = { mine: { kind: "openai", url: model.url, model: "any", system: "" } };
    const api = await (await serve({ vars: { AGENTS } }, t)).client();
    await api.finished(await api.submit("Hello"));
    assert.deepEqual(model.requests[0].json.messages, [{ role: "user", content: "Hello" }]);
  });

  test("no org and no scopes for an API key", async (t) => {
    const sha256 = createHash("sha256").update("a2a_key").digest("hex");
    const server = await serve({ vars: { API_KEYS: [{ id: "ci", sha256, org: "", scopes: "" }] } }, t);
    const reply = await new Client(server.url).post("/v1/auth/token", { api_key: "a2a_key" });
    const { org, scope } = decodeJwt(reply.json.access_token);
    assert.deepEqual([org, scope], [undefined, ""]);
  });

  test("the default org_claim", async (t) => {
    const { publicKey, privateKey } = await generateKeyPair("ES256");
    const { url } = await answering(t, { keys: [await exportJWK(publicKey)] });
    const ISSUERS = [{ issuer: url, jwks_url: url, audience: "tasks", org_claim: "", shares_local_orgs: true }];
    const server = await serve({ vars: { ISSUERS } }, t);
    const id = await (await server.client({ org: "acme" })).submit("Hello");
    const token = await new SignJWT({ iss: url, aud: "tasks", sub: "ada", org: "acme", scope: "discovery purchase" })
      .setProtectedHeader({ alg: "ES256" })
      .setExpirationTime("1h")
      .sign(privateKey);
    assert.equal((await new Client(server.url, token).get(`/a2a/tasks/${id}`)).status, 200);
  });
});
