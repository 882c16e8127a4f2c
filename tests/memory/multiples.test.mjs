// Short requests, each of which makes the server hold something long that it already has.

import assert from "node:assert/strict";
import { test } from "node:test";
import { atOnce, Client, listen, many, restSend, until } from "../harness/index.mjs";
import { MIB, serve } from "./agents.mjs";
import { call } from "./calls.mjs";
import { LIMIT_MB, measured } from "./stage.mjs";

const JSON_TYPE = { "content-type": "application/json" };

function assertWithinLimit(t, peak) {
  t.diagnostic(JSON.stringify(peak));
  assert.ok(peak.total < LIMIT_MB && !peak.hasTrapped, JSON.stringify(peak));
}

test("700 reads of a long card, with no token, ask its upstream once", async (t) => {
  const skills = many(250, (place) => ({ id: `skill-${place}`, name: "Skill", description: "d".repeat(900) }));
  const upstream = await listen((_request, response) => {
    const supportedInterfaces = [{ url: upstream.url, protocolBinding: "JSONRPC", protocolVersion: "1.0" }];
    response.writeHead(200, JSON_TYPE).end(JSON.stringify({ name: "Long", supportedInterfaces, skills }));
  });
  t.after(upstream.close);
  async function work({ server }) {
    const read = () => call(new Client(server.url), "GET", "/a2a/agents/long/.well-known/agent-card.json");
    const replies = await atOnce(700, read);
    const served = replies.filter(({ status }) => status === 200);
    assert.ok(served.length > 0 && served.every(({ length }) => length > 225_000));
    assert.ok(replies.every(({ status }) => status === 200 || status === 503));
    return replies.length - served.length;
  }
  assertWithinLimit(t, await measured(undefined, work, { long: { kind: "a2a", url: upstream.url } }));
  assert.equal(upstream.requests.length, 1);
});

test("30 turns at once each send a model 4 MB of their conversation", async (t) => {
  const lengths = [];
  const model = await serve(async (request, response) => {
    let length = 0;
    for await (const piece of request) length += piece.length;
    lengths.push(length);
    const choices = [{ message: { content: "Yes" }, finish_reason: "stop" }];
    response.writeHead(200, JSON_TYPE).end(JSON.stringify({ choices }));
  });
  t.after(model.close);
  async function work({ server }) {
    const api = await server.client();
    const send = (text, headers) =>
      api.post("/a2a/tasks", restSend(text, { skill: "model", context_id: "chat" }), { headers });
    for (let turn = 0; turn < 20; turn++) await send(turn + "w".repeat(200_000), { prefer: "wait=60" });
    await atOnce(30, (turn) => send(`Hello ${turn}`));
    await until(() => lengths.length === 50, { timeout: 120_000 });
    assert.ok(lengths.slice(20).every((length) => length > 4e6));
    return 0;
  }
  const settings = { kind: "openai", url: model.url, model: "any", history_bytes: 4 * MIB, ordered: false };
  assertWithinLimit(t, await measured(undefined, work, { model: settings }));
});
