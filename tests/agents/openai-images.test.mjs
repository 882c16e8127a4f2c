// What the `openai` kind does with images and empty messages: at the send, and in a conversation's later turns.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, describe, test } from "node:test";
import { assertCompleted, BINDINGS, listen, restSend, serve, userMessage } from "../harness/index.mjs";
import { answer, startModel } from "./mocks/model.mjs";

const model = await startModel({ fallback: answer("ok") });
const [allowed, local] = [await listen(), await listen()];
after(() => Promise.all([model.close(), allowed.close(), local.close()]));
const server = await serve({ vars: { AGENTS: { agent: model.settings }, WEBHOOK_ALLOW_HOSTS: [allowed.host] } });
const { agent } = await server.callers();

const { port } = new URL(local.url);
const imageAt = (url) => ({ url, mediaType: "image/png" });
const imageOf = (bytes) => ({ raw: Buffer.alloc(bytes, 7).toString("base64"), mediaType: "image/png" });

async function assertRefused(binding, parts, reason) {
  const reply = await agent.api.a2a("agent", binding).request("SendMessage", { message: userMessage(parts) });
  assert.ok([400, -32602].includes(reply.json.error?.code), reply.text);
  assert.match(reply.json.error.message, reason);
}

describe("a send", { concurrency: true }, () => {
  for (const url of [
    "file:///x",
    "/x.png",
    `ftp://127.0.0.1:${port}/x.png`,
    `http://127.0.0.1:${port}/x.png`,
    `http://2130706433:${port}/x.png`,
    `http://[::ffff:127.0.0.1]:${port}/x.png`,
    `http://localhost:${port}/x.png`,
    `HTTP://LOCALHOST.:${port}/x.png`,
    `http://images.localhost:${port}/x.png`,
    `http://user:password@${allowed.host}/x.png`,
    `http://${allowed.host}\\@${local.host}/x.png`,
  ]) {
    test(`with an image at ${url.replace(/:\d{4,5}/g, ":PORT")} is refused`, async () => {
      const job = model.script(answer("ok"));
      for (const binding of BINDINGS) await assertRefused(binding, [{ text: job.prompt }, imageAt(url)], /image's url/);
      assert.deepEqual([job.calls, local.requests], [[], []]);
    });
  }

  test("with such an image in an earlier message is refused", async () => {
    const parts = [{ kind: "file", file: { uri: `${local.url}/x.png`, mimeType: "image/png" } }];
    const messages = [{ role: "user", parts }, ...restSend("And this?").messages];
    const reply = await agent.api.post("/a2a/tasks", { messages });
    assert.equal(reply.status, 400, reply.text);
    assert.match(reply.json.message, /image's url/);
  });

  test("with an image at an allowed host, or in a data URL, passes it on unfetched", async () => {
    const urls = [`${allowed.url}/x.png`, "data:image/png;base64,iVBORw0KGgo="];
    const job = model.script(answer("ok"));
    assertCompleted(await agent.send([{ text: job.prompt }, ...urls.map(imageAt)]));
    const sent = job.calls[0].body.messages[0].content.flatMap((block) => block.image_url?.url ?? []);
    assert.deepEqual([sent, allowed.requests], [urls, []]);
  });

  test("with no words is refused", async () => {
    for (const text of ["", " \n"]) await assertRefused(BINDINGS[0], [{ text }], /empty/);
  });

  test("with an empty earlier message does not pass that on", async () => {
    const job = model.script(answer("ok"));
    const messages = [{ role: "agent", parts: [{ type: "text", text: "" }] }, ...restSend(job.prompt).messages];
    assert.equal((await agent.api.post("/a2a/tasks", { messages })).status, 202);
    assert.deepEqual((await job.call(0)).body.messages, [{ role: "user", content: job.prompt }]);
  });
});

describe("a conversation's words go on after", { concurrency: true }, () => {
  async function historyAfter(part) {
    const contextId = randomUUID();
    for (const parts of [[{ text: "I am Ada." }], [{ text: "Look at this." }, part]]) {
      assertCompleted(await agent.send(parts, { contextId }));
    }
    const job = model.script(answer("ok"));
    await agent.send(job.prompt, { contextId });
    return job.calls[0].body.messages.slice(0, -1);
  }

  for (const [what, part, showsImage] of [
    ["a 1 KB image, which is sent again", imageOf(1000), true],
    ["a 30 KB image", imageOf(30_000), false],
    ["a 2 MB image", imageOf(2_000_000), false],
    ["100 KB of text", { text: "long ".repeat(20_000) }, false],
    ["100 KB of data", { data: { rows: Array(20_000).fill(1234) } }, false],
  ]) {
    test(what, async () => {
      const history = await historyAfter(part);
      assert.equal(history.map(({ role }) => role).join(), "user,assistant,user,assistant");
      const sent = JSON.stringify(history);
      assert.match(sent, /I am Ada\..*Look at this\./);
      assert.equal(sent.includes("image_url"), showsImage);
      assert.ok(sent.length < 33 * 1024);
    });
  }
});
