// A bad setting gives 500 and a log line that names it. It opens nothing.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, describe, test } from "node:test";
import { agentOsError, Client, listen, restError, restSend, serve, until } from "../harness/index.mjs";

const echo = { kind: "echo" };
const peer = await listen();
after(() => peer.close());
const { url } = peer;

const SHORT_SECRET = "thirty-one-bytes-is-one-too-few";

function untilNamed(server, name) {
  return until(() =>
    server.logEntries().some((line) => line.event === "bad_setting" && JSON.stringify(line).includes(name)),
  );
}

describe("a bad setting", { concurrency: 4 }, () => {
  for (const [name, fault, value] of [
    ["JWT_SECRET", "missing", undefined],
    ["JWT_SECRET", "empty", ""],
    ["JWT_SECRET", "too short", SHORT_SECRET],
    ["AGENTS", "not JSON", "{echo:"],
    ["AGENTS", "a list", [echo]],
    ["AGENTS", "of an unknown kind", { echo: { kind: "oracle" } }],
    ["AGENTS", "missing an address", { echo: { kind: "http" } }],
    ["AGENTS", "misspelt", { echo: { ...echo, deadline_second: 5 } }],
    ["AGENTS", "negative", { echo: { ...echo, attempts: -1 } }],
    ["DEFAULT_AGENT", "unknown", "nobody"],
    ["API_KEYS", "not JSON", "a2a_pasted_key"],
    ["API_KEYS", "holding a key for a hash", [{ id: "a", sha256: "a2a_pasted_key", org: "acme", scopes: [] }]],
    ["ISSUERS", "incomplete", [{ issuer: "https://issuer.example" }]],
    ["RETENTION_SECONDS", "not a number", "30 days"],
    ["RETENTION_SECONDS", "negative", -1],
    ["PUBLIC_URL", "not a URL", "tasks.example.com"],
  ]) {
    test(`${name} that is ${fault}`, async (t) => {
      const server = await serve({ vars: { [name]: value } }, t);
      const api = server.secret ? await server.client() : new Client(server.url, "a.b.c");
      const replies = [await api.post("/a2a/tasks", restSend("Hello")), await api.get("/healthz")];
      for (const reply of replies) restError(reply, 500);
      agentOsError(await api.agentOs("tasks:get", { id: randomUUID() }), 500);
      await untilNamed(server, name);
      const shown = server.logs() + replies.map((reply) => reply.text);
      for (const secret of [SHORT_SECRET, "a2a_pasted_key"]) assert.ok(!shown.includes(secret), shown);
      assert.deepEqual(server.storage(), []);
    });
  }
});

describe("an invalid agent gives 500 and a log line that names the setting", () => {
  for (const [name, what, agent] of [
    ["model", "a model without a name", { kind: "openai", url }],
    ["url", "no url and no service", { kind: "a2a" }],
    ["service", "a service that is not bound", { kind: "http", service: "UNBOUND" }],
    ["url", "a url that is none", { kind: "http", url: "my agent" }],
  ]) {
    test(what, async (t) => {
      const server = await serve({ vars: { AGENTS: { agent } } }, t);
      assert.equal((await fetch(`${server.url}/healthz`)).status, 500);
      await until(() => new RegExp(`"bad_setting".*${name}`).test(server.logs()));
    });
  }
});

describe("an invalid issuer gives 500 and a log line that says so", () => {
  const issuer = {
    issuer: "https://login.example.com/",
    jwks_url: `${url}/jwks`,
    audience: "https://tasks.example.com",
  };
  for (const [what, ISSUERS, logged] of [
    ["a JWKS URL of another scheme", JSON.stringify([{ ...issuer, jwks_url: `ftp://${peer.host}/jwks` }]), /ISSUERS/],
    ["an issuer that is listed twice", [issuer, { ...issuer, audience: "mobile" }], /ISSUERS.*listed twice/],
  ]) {
    test(what, async (t) => {
      const server = await serve({ vars: { ISSUERS } }, t);
      assert.equal((await new Client(server.url).get("/healthz")).status, 500);
      await until(() => logged.test(server.logs()));
    });
  }
});

describe("the log gives the whole path of", { concurrency: 2 }, () => {
  const agent = (fields) => ({ AGENTS: { mine: { kind: "http", url, ...fields } } });
  const model = (fields) => agent({ kind: "openai", model: "any", ...fields });
  const key = (fields) => ({ API_KEYS: [{ id: "ci", sha256: "a".repeat(64), scopes: [], ...fields }] });
  const issuer = (fields) => ({ ISSUERS: [{ issuer: url, jwks_url: url, audience: "tasks", ...fields }] });

  async function assertRefused(t, vars, path) {
    const server = await serve({ vars }, t);
    assert.equal((await fetch(`${server.url}/healthz`)).status, 500);
    const { cause } = await until(() => server.logEntries().find(({ event }) => event === "bad_setting"));
    assert.equal(cause.split(": ")[0], path);
  }

  for (const [path, varsWith, names] of [
    ["AGENTS.mine", agent, ["kind", "scope", "skills", "attempts", "dedupe"]],
    ["AGENTS.mine", agent, ["deadline_seconds", "timeout_seconds", "input_timeout_seconds"]],
    ["AGENTS.mine", agent, ["url", "service", "token_secret", "headers", "cancel_url"]],
    ["AGENTS.mine", (fields) => agent({ kind: "a2a", ...fields }), ["card_url"]],
    ["AGENTS.mine", model, ["model", "history_bytes", "parameters", "allow_truncated"]],
    ["API_KEYS[0]", key, ["id", "sha256"]],
    ["ISSUERS[0]", issuer, ["issuer", "jwks_url", "audience", "shares_local_orgs"]],
  ]) {
    for (const name of names) {
      test(`an empty ${name}`, (t) => assertRefused(t, varsWith({ [name]: "" }), `${path}.${name}`));
    }
  }

  test("a skill with no id", (t) => assertRefused(t, agent({ skills: [{}] }), "AGENTS.mine.skills[0].id"));
  test("a scope that is a number", (t) => assertRefused(t, key({ scopes: ["a", 7] }), "API_KEYS[0].scopes[1]"));
  test("a misspelt name that is null", (t) => assertRefused(t, key({ ogr: null }), "API_KEYS[0].ogr"));
});
