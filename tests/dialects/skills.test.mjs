// A REST send names a skill. It reaches the one agent that has it, and never one of several.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { listen, restError, restSend, serve } from "../harness/index.mjs";

/** Each upstream's card has the skills that its path names. */
const upstream = await listen(({ path }, response) => {
  const [, names] = path.split("/");
  const card = {
    name: names,
    supportedInterfaces: [{ url: `${upstream.url}/${names}`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
    skills: names.split("+").map((id) => ({ id, name: id, description: id, tags: [] })),
  };
  response.writeHead(path.includes(".well-known") ? 200 : 400, { "content-type": "application/json" });
  response.end(JSON.stringify(card));
});
after(upstream.close);

const AGENTS = {
  writer: { kind: "echo", skills: ["draft", "edit", "translate"] },
  critic: { kind: "echo", skills: ["edit", "review", "writer"] },
  north: { kind: "a2a", url: `${upstream.url}/search+translate` },
  south: { kind: "a2a", url: `${upstream.url}/search+forecast` },
};
const server = await serve({ vars: { AGENTS, DEFAULT_AGENT: "writer" } });

describe("a skill", { concurrency: true }, () => {
  for (const [skill, where, agents] of [
    ["edit", "two agents' settings", ["critic", "writer"]],
    ["search", "two upstreams' cards", ["north", "south"]],
    ["translate", "one agent's settings and another's card", ["north", "writer"]],
  ]) {
    test(`in ${where} is refused as ambiguous, and starts nothing`, async (t) => {
      const api = await server.client({ org: t.name });
      const { message } = restError(await api.post("/a2a/tasks", restSend("Hello", { skill })), 400);
      assert.match(message, /ambiguous/);
      const named = Object.keys(AGENTS).filter((id) => message.includes(id));
      assert.deepEqual(named.sort(), agents);
      assert.deepEqual((await api.get("/a2a/tasks")).json.tasks, []);
    });
  }

  for (const [skill, why, agent] of [
    ["review", "one agent's settings have", "critic"],
    ["forecast", "one upstream's card has", "south"],
    ["writer", "is an agent's id, and another's skill,", "writer"],
  ]) {
    test(`that ${why} reaches that agent`, async () => {
      const api = await server.client();
      assert.equal((await api.finished(await api.submit("Hello", { skill }))).agent, agent);
    });
  }
});
