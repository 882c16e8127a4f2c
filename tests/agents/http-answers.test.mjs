// The `http` kind: which replies and callbacks are an answer, which are a failure, and files.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { after, describe, test } from "node:test";
import { assertCompleted, assertFailed, serve, stateOf } from "../harness/index.mjs";
import { accept, startHandler } from "./mocks/handler.mjs";
import { reply } from "./mocks/scripted.mjs";

const handler = await startHandler();
after(handler.close);
const server = await serve({
  vars: { AGENTS: { agent: handler.settings, pages: { ...handler.settings, format: "text" } } },
});
const { agent, pages } = await server.callers();

const TEXT = { "content-type": "text/plain" };
const HTML = { "content-type": "text/html" };
const run = (step) => agent.send(handler.script(step).prompt);

async function accepted() {
  const job = handler.script(accept);
  const id = await agent.submit(job.prompt);
  return { id, turn: await job.call(0) };
}

describe("a reply", { concurrency: true }, () => {
  for (const [what, step, answer] of [
    ["201 with an update", reply(201, { text: "Made." }), "Made."],
    ["201 with text", reply(201, "Made.", TEXT), "Made."],
    ["203 with an update", reply(203, { text: "Made." }), "Made."],
    ["201 with no body", reply(201), ""],
    ["204", reply(204), ""],
    ["200 with nulls beside its text", reply(200, { error: null, data: null, text: "ok" }), "ok"],
    ["200 with a `state` and `errors`", reply(200, { state: "completed", text: "ok", errors: ["Slow"] }), "ok"],
    [
      "200 with a model's `usage`",
      reply(200, { text: "ok", usage: { input_tokens: 1, tier: "a", details: {} } }),
      "ok",
    ],
    ["200 with a byte order mark", reply(200, '\ufeff{"text":"ok"}'), "ok"],
    [
      "200 with a `state`, and a `status` of its own",
      reply(200, { state: "completed", status: "shipped", text: "ok" }),
      "ok",
    ],
    ["200 with a `state`, an id and a count", reply(200, { state: "completed", jobId: "j7", rows: 3 }), ""],
    ["202 with an ending", reply(202, { state: "completed", text: "Made." }), "Made."],
    [
      "200 of JSON in Latin-1",
      reply(200, Buffer.from('{"text":"café"}', "latin1"), { "content-type": "application/json; charset=iso-8859-1" }),
      "café",
    ],
    ["200 of a +json type", reply(200, { text: "ok" }, { "content-type": "application/vnd.api+json" }), "ok"],
    [
      "200 in Latin-1",
      reply(200, Buffer.from("café", "latin1"), { "content-type": "text/plain; charset=iso-8859-1" }),
      "café",
    ],
  ]) {
    test(`${what} completes`, async () => assert.equal(await agent.answer((await run(step)).id), answer));
  }

  for (const [what, step, reason] of [
    ["`success: false`", reply(200, { success: false, error: "quota", data: {} }), /`success`.*quota/],
    ["a list of `errors`", reply(200, { errors: [{ message: "quota" }], data: null }), /quota/],
    ["an `error` object, as 201", reply(201, { error: { message: "quota" }, text: "Sorry" }), /quota/],
    ["a `status`, even a good one", reply(200, { status: "ok", text: "Half" }), /`status`/],
    ["a `finish_reason`", reply(200, { text: "Half", finish_reason: "length" }), /`finish_reason`/],
    ["the status 202 and `success: false`", reply(202, { success: false, error: "quota" }), /"state".*quota/],
    ["a sign-in page", reply(200, "<title>Sign in</title>", HTML), /`format = "text"`.*Sign in/],
    ["text and no Content-Type", (call) => call.response.end("At nine."), /Content-Type.*At nine/],
    ["an empty JSON body", reply(200), /empty/],
    ["an empty text body", reply(200, "", TEXT), /empty/],
    ["only white space", reply(200, " \n", TEXT), /empty/],
    ["an empty `text`", reply(200, { text: "" }), /no answer|none of/],
    ["no artifact in its list", reply(200, { artifacts: [] }), /no answer/],
    ["the status 206", reply(206, "Half", TEXT), /206/],
  ]) {
    test(`with ${what} fails, and says why`, async () => {
      assert.match(assertFailed(await run(step), "AGENT_ERROR", "INVALID_AGENT_RESPONSE"), reason);
    });
  }

  test("in HTML is the answer under the format `text`", async () => {
    assertCompleted(await pages.send(handler.script(reply(200, "<p>At nine.</p>", HTML)).prompt), "<p>At nine.</p>");
  });

  test("202 keeps the artifact in its body", async () => {
    const artifacts = [{ artifactId: "receipt", parts: [{ text: "Order 7" }] }];
    const job = handler.script(reply(202, { artifacts }));
    const id = await agent.submit(job.prompt);
    await agent.showing(id, "Order 7");
    assert.equal(await job.calls[0].callback({ state: "completed" }), 200);
    assert.deepEqual((await agent.get(id)).artifacts, artifacts);
  });

  test("422 is quoted far enough to name the field that it refuses", async () => {
    const detail = [{ type: "missing", loc: ["body", "prompt"], msg: "Field required" }];
    assert.match(assertFailed(await run(reply(422, { detail })), "AGENT_ERROR"), /prompt.*Field required/);
  });

  for (const [mediaType, disposition, filename] of [
    ["application/pdf", 'attachment; filename="tides.pdf"', "tides.pdf"],
    ["application/zip", "attachment; filename*=UTF-8''mar%C3%A9es.zip", "marées.zip"],
    ["image/png"],
  ]) {
    test(`of type ${mediaType} completes with the file`, async () => {
      const bytes = randomBytes(5000);
      const headers = { "content-type": mediaType, ...(disposition && { "content-disposition": disposition }) };
      const task = await run(reply(200, bytes, headers));
      assertCompleted(task);
      const file = { raw: bytes.toString("base64"), mediaType, ...(filename && { filename }) };
      assert.deepEqual(task.artifacts[0].parts, [file]);
    });
  }
});

describe("a callback", { concurrency: true }, () => {
  const file = (bytes) => ({ raw: bytes.toString("base64"), filename: "a.bin", mediaType: "application/zip" });

  for (const sizes of [[5 * 2 ** 20], [10 * 2 ** 20], [1000, 1001, 1], [2 ** 21, 2 ** 21, 2 ** 20]]) {
    test(`gives one file from pieces of ${sizes.join(", ")} bytes`, async () => {
      const { id, turn } = await accepted();
      const pieces = sizes.map((size) => randomBytes(size));
      for (const piece of pieces) {
        const artifacts = [{ artifactId: "a", parts: [file(piece)], append: true }];
        assert.equal(await turn.callback({ artifacts }), 200);
      }
      assert.equal(await turn.callback({ state: "completed" }), 200);
      const task = await agent.get(id);
      assertCompleted(task);
      const [{ parts }] = task.artifacts;
      assert.deepEqual([parts.length, parts[0].filename], [1, "a.bin"]);
      assert.ok(parts[0].raw === file(Buffer.concat(pieces)).raw);
    });
  }

  test("keeps appended files of different names apart", async () => {
    const { id, turn } = await accepted();
    const parts = ["a.bin", "b.bin"].map((filename) => ({ ...file(randomBytes(9)), filename }));
    for (const part of parts) await turn.callback({ artifacts: [{ artifactId: "a", parts: [part], append: true }] });
    assert.deepEqual((await agent.get(id)).artifacts[0].parts, parts);
  });

  test("that is larger than a task may be fails the task, which would otherwise hang", async () => {
    const { id, turn } = await accepted();
    // The Worker may hang up before the upload is over.
    await turn.callback({ text: "x".repeat(17 * 2 ** 20) }).catch(() => {});
    assertFailed(await agent.settled(id), "TASK_TOO_LARGE");
  });

  for (const [what, step] of [
    ["a `state` and fields of its own", reply(202, { state: "working", status: "accepted", job: 7 })],
    ["text", reply(202, "Accepted", TEXT)],
  ]) {
    test(`may follow a 202 with ${what}`, async () => {
      const job = handler.script(step);
      const id = await agent.submit(job.prompt);
      await (await job.call(0)).hungUp();
      assert.equal(await job.calls[0].callback({ state: "completed", text: "Done." }), 200);
      assert.equal(await agent.answer(id), "Done.");
    });
  }

  const endings = ["completed", "failed"].map((status) => ({ status, text: "At nine." }));
  for (const body of [
    { progress: 0.5 },
    { success: false, data: {} },
    { usage: { pages: 0.5 } },
    [],
    "7",
    ...endings,
  ]) {
    test(`of ${JSON.stringify(body)} is 400, and the task goes on`, async () => {
      const { id, turn } = await accepted();
      assert.equal(await turn.callback(body), 400);
      assert.equal(stateOf(await agent.get(id)), "working");
      assert.equal(await turn.callback({ state: "completed", text: "Done." }), 200);
      assert.equal(await agent.answer(id), "Done.");
    });
  }
});
