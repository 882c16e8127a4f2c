// A long request is not kept while its agent works, so a redirect has it made again.

import assert from "node:assert/strict";
import { test } from "node:test";
import { assertCompleted, listen, serve } from "../harness/index.mjs";

const TEXT = 'A "line", with é and \u2028.\n'.repeat(50_000);

const KINDS = {
  http: { said: (body) => body.message.parts[0].text, reply: { artifacts: [{ parts: [{ text: "Read." }] }] } },
  openai: {
    said: (body) => body.messages.at(-1).content,
    reply: { choices: [{ message: { content: "Read." }, finish_reason: "stop" }] },
    settings: { model: "model" },
  },
};

for (const [kind, { said, reply, settings }] of Object.entries(KINDS)) {
  test(`an ${kind} agent gets the whole of a long message, with its length, before and after a redirect`, async (t) => {
    const endpoint = await listen((request, response) => {
      if (request.path !== "/moved") return void response.writeHead(307, { location: "/moved" }).end();
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(reply));
    });
    t.after(() => endpoint.close());
    const server = await serve({ vars: { AGENTS: { agent: { kind, url: endpoint.url, ...settings } } } }, t);
    const { agent } = await server.callers();
    assertCompleted(await agent.settled(await agent.submit(TEXT)), "Read.");
    assert.equal(endpoint.requests.length, 2);
    for (const { json, text, headers } of endpoint.requests) {
      assert.ok(said(json) === TEXT, "the message is not whole");
      assert.equal(Number(headers["content-length"]), Buffer.byteLength(text));
    }
  });
}
