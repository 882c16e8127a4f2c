// Files go to each kind of agent, in each dialect, and come back from them.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { after, test } from "node:test";
import { gzipSync } from "node:zlib";
import { BINDINGS, listen, until } from "../harness/index.mjs";
import { mcpRequest } from "../mcp/caller.mjs";
import { MIB, download, filesOf, gone, remove, restFile, send, sha256, upload } from "./files.mjs";
import { stage } from "./stage.mjs";

const REPORT = randomBytes(11 * MIB);

/** It is sent the length of its reply, and how to send that. */
const handler = await listen(({ json }, response) => {
  const [length, manner] = json.message.parts[0].text.split(" ");
  const body = REPORT.subarray(0, Number(length));
  response.setHeader("content-type", "application/pdf");
  response.setHeader("content-disposition", 'attachment; filename="report.pdf"');
  if (manner === "csv") return response.setHeader("content-type", "text/csv").end(body);
  if (manner === "gzip") return response.setHeader("content-encoding", "gzip").end(gzipSync(body, { level: 1 }));
  if (manner === "whole") return response.end(body);
  if (manner === "huge") response.setHeader("content-length", 101 * MIB);
  response.write(body, () => manner === "cut" && response.destroy());
  if (manner === "chunked") response.end();
});
const model = await listen((_request, response) => {
  response.setHeader("content-type", "application/json");
  response.end(
    JSON.stringify({ choices: [{ message: { role: "assistant", content: "A cat." }, finish_reason: "stop" }] }),
  );
});
after(() => Promise.all([handler.close(), model.close()]));

const AGENTS = {
  echo: { kind: "echo" },
  pdfs: { kind: "echo", input_modes: ["text/plain", "application/pdf"] },
  reporter: { kind: "http", url: handler.url, attempts: 1 },
  model: { kind: "openai", url: model.url, model: "vision" },
};
const { server, client } = await stage(undefined, { AGENTS });
const api = await client();

const imagesSent = () =>
  model.requests
    .at(-1)
    .json.messages.flatMap(({ content }) =>
      (Array.isArray(content) ? content : []).flatMap((block) => block.image_url?.url ?? []),
    );
const dataUrl = (bytes) => `data:image/png;base64,${bytes.toString("base64")}`;

test("a file that is named in any dialect goes with its task", async () => {
  const sends = BINDINGS.map((binding) => async (file) => {
    const task = await api.a2a("pdfs", binding).send("Read it", { parts: [file] });
    assert.deepEqual(task.artifacts[0].parts, [file]);
    return task.id;
  });
  sends.push(async (file) => {
    const message = { messageId: "agentos", role: "user", parts: [{ kind: "file", file: restFile(file).file }] };
    return (await api.agentOs("message:send", { message }, { agent: "pdfs" })).json.result.id;
  });
  for (const name of [({ url }) => url, ({ url }) => ({ url })]) {
    sends.push(async (file) => {
      const { body, headers } = mcpRequest("tools/call", {
        name: "pdfs",
        arguments: { message: "Read it", files: [name(file)] },
      });
      const { structuredContent } = (await api.post("/mcp", body, { headers })).json.result;
      assert.deepEqual(structuredContent.files, [{ url: file.url, name: "a.pdf", media_type: "application/pdf" }]);
      return structuredContent.task_id;
    });
  }
  for (const sendWith of sends) {
    const file = await upload(api, "x", { name: "a.pdf" });
    await remove(api, { id: await sendWith(file) });
    await gone(file);
  }
});

test("an upstream is given the URL, and what it gives back is the task's", async (t) => {
  const upstream = { kind: "a2a", url: `${server.url}/a2a/agents/echo/`, token_secret: "UPSTREAM" };
  const front = await stage(t, { AGENTS: { upstream }, UPSTREAM: api.token });
  const caller = await front.client();
  const file = await upload(caller, "x", { name: "a.pdf" });
  const task = await send(caller, "upstream", "Read it", [file]);
  assert.deepEqual(filesOf(task), [file]);
  await remove(caller, task);
  await gone(file);
});

for (const [length, manner] of [
  [MIB + 1, "whole"],
  [11 * MIB, "whole"],
  [2 * MIB, "chunked"],
  [10 * MIB, "chunked"],
  [11 * MIB, "chunked"],
  [6 * MIB, "gzip"],
]) {
  test(`an http agent's file of ${length} bytes, sent ${manner}, goes to the bucket`, async () => {
    const task = await send(api, "reporter", `${length} ${manner}`);
    const [file] = filesOf(task);
    assert.deepEqual([file.filename, file.mediaType], ["report.pdf", "application/pdf"]);
    assert.equal(sha256(await download(file)), sha256(REPORT.subarray(0, length)));
    await remove(api, task);
    await gone(file);
  });
}

test("an attachment is a file, also if it is text", async () => {
  const [file] = filesOf(await send(api, "reporter", `${2 * MIB} csv`));
  assert.deepEqual([file.mediaType, (await download(file)).length], ["text/csv", 2 * MIB]);
});

test("a reply of 1 MiB stays inline, and with no bucket so does a longer one", async (t) => {
  const plain = await stage(t, { AGENTS }, { bucket: false });
  const caller = await plain.client();
  for (const [sender, length] of [
    [api, MIB],
    [caller, 2 * MIB],
  ]) {
    const task = await send(sender, "reporter", `${length} whole`);
    assert.equal(task.result_message.parts[0].data.file.bytes, REPORT.toString("base64", 0, length));
  }
  assert.match((await send(caller, "streamer", "1")).error.message, /r2_buckets/);
});

test("a file that is cut off or too large fails its task, and leaves nothing", async (t) => {
  const { server, client } = await stage(t, { AGENTS });
  const api = await client();
  assert.match((await send(api, "reporter", `${7 * MIB} cut`)).error.message, /broke off/);
  assert.match((await send(api, "reporter", `${2 * MIB} huge`)).error.message, /larger than 100 MiB/);
  assert.match((await send(api, "streamer", String(100 * MIB + 1))).error.message, /larger than 100 MiB/);
  await until(() => server.bucketSizes().length === 0, { interval: 200 });
});

test("a function uploads text, bytes, files, responses and streams", async () => {
  const described = async (file) => [file.filename, file.mediaType, (await download(file)).toString("hex")];
  assert.deepEqual(await Promise.all(filesOf(await send(api, "bodies", "Go")).map(described)), [
    [undefined, "text/plain; charset=utf-8", "c3a9"],
    [undefined, "application/octet-stream", "020304"],
    [undefined, "application/octet-stream", "01020304"],
    ["table.csv", "text/csv", "612c62"],
    [undefined, "text/plain; charset=utf-8", ""],
  ]);
  const [copy] = filesOf(await send(api, "copier", "Go", [await upload(api, REPORT)]));
  assert.deepEqual([copy.mediaType, sha256(await download(copy))], ["application/pdf", sha256(REPORT)]);
  const streamed = await download(filesOf(await send(api, "streamer", "6000001"))[0]);
  assert.ok(streamed.length === 6_000_001 && streamed.every((byte, at) => byte === Math.floor(at / 100_000)));
  assert.equal(String(await download(filesOf(await send(api, "feeder", "Go"))[0])), "fed");
  assert.equal((await send(api, "catcher", "Go")).result_message.parts[0].text, "No converter");
});

test("a model is sent an uploaded image's bytes, and again in the conversation while they fit", async () => {
  const [small, large] = [randomBytes(1000), randomBytes(3 * MIB + 1)];
  const more = { context_id: "pictures" };
  for (const [bytes, expected] of [
    [small, [small]],
    [large, [small, large]],
    [undefined, [small]],
  ]) {
    const files = bytes ? [await upload(api, bytes, { type: "image/png" })] : [];
    assert.equal((await send(api, "model", `What is it? ${bytes?.length}`, files, more)).status, "completed");
    assert.deepEqual(imagesSent().map(sha256), expected.map(dataUrl).map(sha256));
  }
});

test("a model's server is never sent to a local address for an image", async () => {
  const calls = model.requests.length;
  const others = await upload(await client({ org: "other" }), "x", { type: "image/png" });
  const refused = await api.post("/a2a/tasks", {
    skill: "model",
    messages: [{ role: "user", parts: [restFile(others)] }],
  });
  assert.match(refused.json.message, /public host/);
  const large = await upload(api, Buffer.alloc(12 * MIB + 1), { type: "image/png" });
  assert.match((await send(api, "model", "What is it?", [large])).error.message, /12 MiB/);
  assert.equal(model.requests.length, calls);
});
