// What a caller with no valid token can cost, and bodies that never arrive.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { describe, test } from "node:test";
import { agentOsPath, atOnce, Client, repeat, serveCounted, until } from "../harness/index.mjs";
import { assertWasmUnder, MIB } from "./memory.mjs";

const WRONG_TOKENS = 50;
const TOKEN_ROUTE = "/v1/auth/token";
const from = (address) => ({ headers: { "cf-connecting-ip": address } });
const madeUpPath = () => `/a2a/callbacks/${randomUUID()}/${randomUUID()}`;
const emptyArtifacts = (count) => JSON.stringify({ artifacts: Array(count).fill({ parts: [] }) });
const statuses = (replies) => [...new Set(replies.map((reply) => reply.status))].sort();

function madeUpCallback(server, body, options) {
  return new Client(server.url, randomUUID()).post(madeUpPath(), body, options);
}

async function startTurn({ api, puppet }) {
  return puppet.turn(await api.a2a("puppet").submit("Work"));
}

/** Sends the start of a body and waits for the reply. With no `length` the body is chunked. */
async function unfinished(url, start, { length, token } = {}) {
  const upload = request(url, { method: "POST", agent: false, headers: { "content-type": "application/json" } });
  if (length) upload.setHeader("content-length", length);
  if (token) upload.setHeader("authorization", `Bearer ${token}`);
  upload.on("error", () => {});
  upload.write(start);
  try {
    const [response] = await once(upload, "response");
    return { status: response.statusCode, json: await json(response) };
  } finally {
    upload.destroy();
  }
}

/** A server that answers without reading may close the connection before its answer is seen. */
function orCutOff(reply) {
  return reply.catch((error) => assert.match(error.code, /^(EPIPE|ECONNRESET)$/));
}

describe("before a token is checked", { concurrency: true }, () => {
  test("a made-up callback takes little memory, whatever its size", async (t) => {
    const { server } = await serveCounted(t);
    for (const count of [600, 20_000, 260_000]) {
      const body = emptyArtifacts(count);
      const replies = await atOnce(40, (index) => orCutOff(madeUpCallback(server, body, from(`192.0.2.${index}`))));
      assert.deepEqual(statuses(replies.filter(Boolean)), [401]);
    }
    await assertWasmUnder(t, server, 16);
  });

  test("the token route and the dialects read nothing large", async (t) => {
    const { server } = await serveCounted(t);
    const start = " ".repeat(4 * MIB - 100);
    const paths = [TOKEN_ROUTE, "/a2a/tasks", "/a2a/agents/echo", "/a2a/agents/echo/message:send"];
    for (const path of [...paths, agentOsPath("message:send")]) {
      const replies = await atOnce(21, (index) =>
        orCutOff(unfinished(server.url + path, start, { length: index % 2 ? 4 * MIB : undefined })),
      );
      for (const reply of replies.filter(Boolean)) assert.equal(reply.status, path === TOKEN_ROUTE ? 413 : 401);
    }
    await assertWasmUnder(t, server, 8);

    const ask = (bytes) => new Client(server.url).post(TOKEN_ROUTE, '{"api_key":"wrong"}'.padEnd(bytes));
    assert.equal((await ask(8192)).status, 401);
    const { status, json } = await ask(8193);
    assert.deepEqual([status, json.code], [413, "BODY_TOO_LARGE"]);
    assert.match(json.message, /8 KiB/);
  });

  test("a flood of made-up callbacks wakes few objects, and shuts out no agent", async (t) => {
    const stage = await serveCounted(t);
    const { server } = stage;
    const [known, sameOwner, elsewhere] = await atOnce(3, () => startTurn(stage));
    const note = (turn, address) => turn.callback.post(turn.callback.url, { text: "Busy" }, from(address));
    assert.equal((await note(known, "2001:db8::1")).status, 200);

    const before = (await server.stats()).taskCalls;
    const began = Date.now();
    const replies = await atOnce(300, (index) => madeUpCallback(server, "{}", from(`2001:db8:0:${index}::1`)));
    const windows = 1 + Math.ceil((Date.now() - began) / 10_000);
    assert.ok((await server.stats()).taskCalls - before <= windows * WRONG_TOKENS);
    assert.deepEqual(statuses(replies), [401, 429]);
    const refused = replies.find((reply) => reply.status === 429);
    assert.deepEqual([refused.json.code, refused.headers.get("retry-after")], ["RATE_LIMITED", "10"]);

    assert.equal((await note(known, "2001:db8::2")).status, 200);
    assert.equal((await note(sameOwner, "2001:db8::1")).status, 200);
    assert.equal((await note(elsewhere, "192.0.2.1")).status, 200);
    await until(async () => (await madeUpCallback(server, "{}", from("2001:db8::2"))).status === 401);
  });

  test("an agent's first callbacks all pass, however many come at once", async (t) => {
    const stage = await serveCounted(t);
    const turns = await repeat(3 * WRONG_TOKENS, () => startTurn(stage));
    await Promise.all(turns.map((turn) => turn.complete("Done.")));
  });

  test("short bodies that come late are each answered, whoever hangs up beside them", async (t) => {
    const { server, api } = await serveCounted(t);
    const { id } = await api.a2a().send("Hello");
    const uploads = Array.from({ length: 200 }, (_, index) => {
      const body = JSON.stringify({ jsonrpc: "2.0", id: index, method: "GetTask", params: { id } });
      const headers = { authorization: `Bearer ${api.token}`, "content-length": body.length };
      const upload = request(`${server.url}/a2a/agents/echo`, { method: "POST", agent: false, headers });
      upload.on("error", () => {});
      upload.write(body.slice(0, 10));
      return { index, upload, rest: body.slice(10) };
    });
    await until(async () => (await server.stats()).openRequests === uploads.length);
    await Promise.all(
      uploads.map(async ({ index, upload, rest }) => {
        if (index % 2 === 0) return upload.destroy();
        const [response] = await once(upload.end(rest), "response");
        const reply = await json(response);
        assert.deepEqual([reply.id, reply.result.id], [index, id]);
      }),
    );
  });

  test("a body that stalls gets 408 on every route, and its task goes on", async (t) => {
    const stage = await serveCounted(t);
    const { server, api } = stage;
    const turn = await startTurn(stage);
    const routes = [
      [server.url + TOKEN_ROUTE, undefined],
      [turn.callback.url, turn.callback.token],
      [`${server.url}/a2a/tasks`, api.token],
      [`${server.url}/a2a/agents/echo`, api.token],
      [`${server.url}/a2a/agents/echo/message:send`, api.token],
      [server.url + agentOsPath("tasks:get"), api.token],
    ];
    const uploads = routes.flatMap(([url, token]) =>
      [100, undefined].map((length) => unfinished(url, "{", { length, token })),
    );
    for (const reply of await Promise.all(uploads)) {
      assert.equal(reply.status, 408);
      assert.match(JSON.stringify(reply.json), /too slowly.*20 seconds/);
    }
    assert.equal((await server.stats()).openRequests, 0);
    await turn.complete("Done.");
  });
});
