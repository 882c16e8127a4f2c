// A bad setting gives 500 and a log line that names it. It opens nothing, and fails no task.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { describe, test } from "node:test";
import {
  agentOsError,
  Client,
  recordingAgent,
  restError,
  restSend,
  restTask,
  serve,
  textOf,
  until,
  WAIT,
} from "../harness/index.mjs";

const echo = { kind: "echo" };
const SHORT_SECRET = "thirty-one-bytes-is-one-too-few";

function untilNamed(server, name) {
  return until(() =>
    server.logEntries().some((line) => line.event === "bad_setting" && JSON.stringify(line).includes(name)),
  );
}

describe("a bad setting", { concurrency: 4 }, () => {
  test("in an alarm only postpones the task", async (t) => {
    const agent = await recordingAgent(t);
    const AGENTS = { agent: { ...agent.settings, attempts: 1 } };
    const server = await serve({ vars: { AGENTS } }, t);
    const api = await server.client();
    const id = await api.submit("hold");
    await until(() => agent.callsFor(id).length === 1);
    await server.restart({ vars: { AGENTS: "{" } });
    agent.release();
    // No request has been made, so this line is the alarm's.
    await untilNamed(server, "AGENTS");
    await server.restart({ vars: { AGENTS } });
    assert.equal(textOf((await api.finished(id, { timeout: 90_000 })).result_message), "hold");
    assert.equal(agent.callsFor(id).length, 2);
  });

  for (const [name, fault, value] of [
    ["JWT_SECRET", "missing", undefined],
    ["JWT_SECRET", "empty", ""],
    ["JWT_SECRET", "too short", SHORT_SECRET],
    ["AGENTS", "not JSON", "{echo:"],
    ["AGENTS", "a list", [echo]],
    ["AGENTS", "of an unknown kind", { echo: { kind: "oracle" } }],
    ["AGENTS", "missing an address", { mine: { kind: "http" } }],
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

describe("good settings", { concurrency: true }, () => {
  for (const [name, vars] of Object.entries({
    "as tables and numbers": { AGENTS: { mine: echo }, RETENTION_SECONDS: 600, API_KEYS: [] },
    "as strings": { AGENTS: JSON.stringify({ mine: echo }), RETENTION_SECONDS: "600", API_KEYS: "[]\n" },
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
