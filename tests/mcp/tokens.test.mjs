// Owners, scopes and API keys at /mcp, and how a host finds the identity provider.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { describe, test } from "node:test";
import { discoverOAuthProtectedResourceMetadata, extractWWWAuthenticateParams } from "@modelcontextprotocol/client";
import { Client, root, serve } from "../harness/index.mjs";
import { makeKey, startProvider } from "../tokens/provider.mjs";
import { assertAnswer, assertRefused, assertStatus, McpCaller, TASKS_AND_FORMS } from "./caller.mjs";

const METADATA = "/.well-known/oauth-protected-resource";
const HELLO = { name: "echo", arguments: { message: "Hello" } };

const { stdout: entry, stderr } = spawnSync(join(root, "scripts/api-key"), ["--id", "host"], { encoding: "utf8" });
const AGENTS = { echo: { kind: "echo" }, other: { kind: "echo" }, billing: { kind: "echo", scope: "billing" } };
const server = await serve({ vars: { AGENTS, API_KEYS: `[${entry}]` } });
const caller = async (claims) => new McpCaller(await server.client(claims), { capabilities: TASKS_AND_FORMS });
const bearing = (token) => new McpCaller(new Client(server.url, token));

describe("a token", { concurrency: true }, () => {
  test("may be an API key", async () => {
    assertAnswer(await bearing(/^a2a_\w+$/m.exec(stderr)[0]).result("tools/call", HELLO), "Hello");
  });

  test("is needed for every method", async () => {
    for (const method of ["initialize", "server/discover", "tools/list", "tools/call"]) {
      const reply = await bearing().post(method, HELLO);
      assertRefused(reply, 401, -32600, /Authorization: Bearer/);
      assert.equal(reply.headers.get("www-authenticate"), 'Bearer realm="a2a-edge"');
    }
    assertRefused(await new Client(server.url).get(`${METADATA}/mcp`), 404, -32600, /Send an API key/);
  });

  test("is shown, and can call, only the agents that it may run", async () => {
    const listed = async (scope) =>
      (await (await caller({ scope })).result("tools/list")).tools.map(({ name }) => name);
    assert.deepEqual(await listed("purchase"), ["echo", "other", "get_task", "cancel_task"]);
    assert.deepEqual(await listed("billing agents:other:run"), ["other", "billing", "get_task", "cancel_task"]);
    assert.deepEqual(await listed("discovery"), ["get_task", "cancel_task"]);
    const refused = await (await caller()).post("tools/call", { ...HELLO, name: "billing" });
    assertRefused(refused, 403, -32600, /billing scope/);
    assert.match(refused.headers.get("www-authenticate"), /insufficient_scope/);
  });

  test("that may not poll has its call held, in place of a task that it could not read", async () => {
    const runner = await caller({ scope: "purchase" });
    const result = await runner.tool("echo", { message: "/sleep 2.5" });
    assertAnswer(result, "/sleep 2.5");
    assertRefused(await runner.post("tasks/get", { taskId: result.structuredContent.task_id }), 403, -32600, /scope/);
  });

  test("reaches no task of another owner, and changes none that it may only read", async () => {
    const owner = await caller({ org: "one" });
    const { taskId } = await owner.tool("echo", { message: "/ask" });
    const [key] = Object.keys((await owner.reaches(taskId, "input_required")).inputRequests);
    const inputResponses = { [key]: { action: "accept", content: { answer: "Mine" } } };

    const stranger = await caller({ org: "two" });
    for (const method of ["tasks/get", "tasks/update", "tasks/cancel"]) {
      assertRefused(await stranger.post(method, { taskId, inputResponses }), 200, -32602, /^Task not found$/);
    }
    for (const name of ["get_task", "cancel_task", "echo"]) {
      const real = await stranger.tool(name, { task_id: taskId, message: "Mine" });
      assert.equal(real.isError, true);
      assert.deepEqual(real, await stranger.tool(name, { task_id: crypto.randomUUID(), message: "Mine" }));
    }
    const reader = await caller({ org: "one", sub: "reader", scope: "discovery" });
    for (const method of ["tasks/update", "tasks/cancel"]) {
      assertRefused(await reader.post(method, { taskId, inputResponses }), 403, -32600, /scope/);
    }
    assertStatus(await reader.tool("get_task", { task_id: taskId }), "input_required");
  });
});

test("with ISSUERS, a refusal leads the SDK to the provider, whose token works", async (t) => {
  const provider = await startProvider("https://id.example", [makeKey("ES256")], { scope_prefix: "tasks/" });
  t.after(provider.close);
  const { url } = await serve({ vars: { ISSUERS: [provider.setting] } }, t);

  const { resourceMetadataUrl } = extractWWWAuthenticateParams(await fetch(`${url}/mcp`, { method: "POST" }));
  assert.equal(resourceMetadataUrl.href, `${url}${METADATA}/mcp`);
  const metadata = await discoverOAuthProtectedResourceMetadata(`${url}/mcp`, { resourceMetadataUrl });
  assert.deepEqual([metadata.resource, metadata.authorization_servers], [`${url}/mcp`, ["https://id.example"]]);
  assert.deepEqual(metadata.scopes_supported, ["tasks/agents:read", "tasks/agents:run"]);
  assert.deepEqual((await new Client(url).get(METADATA)).json, metadata);

  const signedIn = async (scope) => new McpCaller(new Client(url, await provider.token({ scope })));
  assertAnswer(await (await signedIn(metadata.scopes_supported.join(" "))).result("tools/call", HELLO), "Hello");
  const { headers } = await (await signedIn("openid")).post("tools/call", HELLO);
  assert.match(headers.get("www-authenticate"), /insufficient_scope", resource_metadata="http/);
});
