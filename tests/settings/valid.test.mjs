// The forms that a good setting may take, and which agent is the default.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { restError, restSend, restTask, serve, WAIT } from "../harness/index.mjs";

const echo = { kind: "echo" };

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
