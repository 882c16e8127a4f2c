// AgentOS picks its user by a message's `metadata.userId`, so no caller may name another's there.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { assertCompleted, listen, serve } from "../harness/index.mjs";

const upstream = await listen(({ method, json }, response) => {
  const card = { name: "Ferries", url: `${upstream.url}/v1/message:send`, capabilities: {} };
  const result = { kind: "message", messageId: "m", role: "agent", parts: [{ kind: "text", text: "At nine." }] };
  response.setHeader("content-type", "application/json");
  response.end(JSON.stringify(method === "GET" ? card : { jsonrpc: "2.0", id: json.id, result }));
});
after(upstream.close);
const server = await serve({ vars: { AGENTS: { agent: { kind: "a2a", url: upstream.url } } } });

async function metadataSeen(org, metadata) {
  assertCompleted(await (await server.callers({ org })).agent.send("When?", { metadata }), "At nine.");
  return upstream.requests.at(-1).json.params.message.metadata;
}

test("an AgentOS upstream's user is stable, and scoped to the caller", async () => {
  const seen = [];
  for (const org of ["north", "south"]) {
    for (const userId of ["ann", "bo", undefined]) seen.push(await metadataSeen(org, { userId, lang: "en" }));
  }
  assert.equal(new Set(seen.map(({ userId }) => userId)).size, 6);
  assert.deepEqual(await metadataSeen("north", { userId: "ann", lang: "en" }), { ...seen[0], lang: "en" });
  assert.notEqual((await metadataSeen("south", { userId: seen[0].userId })).userId, seen[0].userId);
});
