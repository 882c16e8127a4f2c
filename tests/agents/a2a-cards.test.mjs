// The `a2a` kind and its upstream's card: what our card shows, and what a bad one does to a task.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { assertCompleted, assertFailed, startServer } from "../harness/index.mjs";
import { answerWith } from "./mocks/index.mjs";
import { reply } from "./mocks/scripted.mjs";
import { SKILL, startUpstream } from "./mocks/upstream.mjs";

const upstreams = {};
for (const name of ["plain", "named", "flaky", "down", "garbled", "grpc"]) {
  upstreams[name] = await startUpstream({ fallback: answerWith("A map") });
}
const always = (step) => Array(100).fill(step);
const grpc = { url: upstreams.grpc.host, protocolBinding: "GRPC", protocolVersion: "1.0" };
upstreams.flaky.cardFaults.push(reply(503));
upstreams.down.cardFaults.push(...always(reply(503)));
upstreams.garbled.cardFaults.push(...always(reply(200, "<h1>Welcome</h1>")));
upstreams.grpc.cardFaults.push(...always(reply(200, { name: "G", supportedInterfaces: [grpc] })));

const OWN_SKILL = { id: "routes", name: "Routes", description: "Plans routes.", tags: ["road"] };
const AGENTS = Object.fromEntries(
  Object.entries(upstreams).map(([name, { settings }]) => [name, { ...settings, attempts: 2 }]),
);
AGENTS.down.deadline_seconds = 4;
Object.assign(AGENTS.named, { name: "Atlas", description: "Ours.", skills: [OWN_SKILL] });
const server = await startServer({ vars: { AGENTS, DEFAULT_AGENT: "plain" } });
const callers = await server.callers();
after(() => Promise.all([server.stop(), ...Object.values(upstreams).map((each) => each.close())]));

async function card(path, headers) {
  const response = await fetch(server.url + path, { headers });
  assert.equal(response.status, 200, path);
  return response.json();
}
const pathOf = (agent) => `/a2a/agents/${agent}/.well-known/agent-card.json`;

describe("our card", { concurrency: true }, () => {
  for (const [path, headers] of [
    [pathOf("plain")],
    [pathOf("plain"), { "a2a-version": "1.0" }],
    ["/.well-known/agent-card.json"],
    ["/.well-known/agent.json"],
  ]) {
    test(`at ${path}${headers ? " in 1.0" : ""} shows the upstream's skills only`, async () => {
      const ours = await card(path, headers);
      assert.deepEqual(ours.skills, [SKILL]);
      assert.ok(!JSON.stringify(ours).includes(upstreams.plain.host), JSON.stringify(ours));
    });
  }

  test("prefers what the settings say", async () => {
    const { name, description, skills } = await card(pathOf("named"));
    assert.deepEqual([name, description, skills], ["Atlas", "Ours.", [OWN_SKILL]]);
  });

  test("is served while the upstream is down", async () => {
    assert.ok(!JSON.stringify(await card(pathOf("down"))).includes(upstreams.down.host));
  });
});

describe("a task", { concurrency: true }, () => {
  test("is retried when the card fails once", async () => {
    assertCompleted(await callers.flaky.send("hello"), "A map");
    assert.deepEqual(upstreams.flaky.cardFaults, []);
  });

  for (const [name, what, ...codes] of [
    ["down", "stays down until the deadline", "DEADLINE_EXCEEDED"],
    ["garbled", "is no JSON", "INVALID_AGENT_RESPONSE"],
    ["grpc", "offers no binding that we speak", "INVALID_AGENT_RESPONSE", "AGENT_ERROR"],
  ]) {
    test(`fails when the card ${what}`, async () => {
      const reason = assertFailed(await callers[name].send("hello"), ...codes);
      assert.ok(!reason.includes(upstreams[name].host), reason);
    });
  }
});
