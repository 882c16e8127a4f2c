// An agent posts its output and token to the callback's URL, so a caller's Host header must not choose it.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { recordingAgent, restParts, restSend, serve, textOf, until } from "../harness/index.mjs";

const agent = await recordingAgent();
const AGENTS = { recorded: agent.settings };
const server = await serve({ vars: { AGENTS } });

/** The agent's call for a send with these headers. The task completes whatever they are. */
async function callFor({ api, headers }) {
  const { json } = await api.post("/a2a/tasks", restSend("Hello"), { headers });
  assert.equal(textOf((await api.finished(json.id)).result_message), "Hello");
  return agent.callsFor(json.id)[0];
}

function assertSilentOnHost({ text, headers }) {
  assert.doesNotMatch(text + JSON.stringify(headers), /chosen\.invalid/);
}

describe("the callback's host", { concurrency: true }, async () => {
  const api = await server.client();

  for (const host of ["chosen.invalid", "localhost.chosen.invalid", "127.0.0.1.chosen.invalid:8787"]) {
    test(`is not taken from Host: ${host}`, async () => {
      const call = await callFor({ api, headers: { host } });
      assert.equal(call.json.callback, undefined);
      assertSilentOnHost(call);
    });
  }

  test("is not vouched for by headers that Cloudflare would add", async () => {
    const claims = {
      "cf-ray": "8a1b2c3d4e5f6a7b-LHR",
      "cf-visitor": '{"scheme":"https"}',
      "x-forwarded-proto": "https",
    };
    const call = await callFor({ api, headers: { host: "chosen.invalid", ...claims } });
    assert.equal(call.json.callback, undefined);
  });

  test("is loopback when the send came that way, whatever a proxy's headers say", async () => {
    const call = await callFor({
      api,
      headers: { "x-forwarded-host": "chosen.invalid", forwarded: "host=chosen.invalid" },
    });
    assert.equal(new URL(call.json.callback.url).origin, server.url);
  });

  test("is not taken from the answer to a question", async () => {
    const { id } = await api.waiting(await api.submit("ask"));
    await api.post(`/a2a/tasks/${id}/messages`, { parts: restParts("Blue") }, { headers: { host: "chosen.invalid" } });
    assertSilentOnHost(await until(() => agent.callsFor(id)[1]));
  });

  test("is PUBLIC_URL's where that is set", async (t) => {
    const own = await serve({ vars: { AGENTS, PUBLIC_URL: "https://edge.invalid" } }, t);
    const call = await callFor({ api: await own.client(), headers: { host: "chosen.invalid" } });
    assert.equal(new URL(call.json.callback.url).origin, "https://edge.invalid");
    assertSilentOnHost(call);
  });
});
