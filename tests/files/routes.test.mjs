// Uploads and downloads, and what goes wrong with them.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { serve, startPuppet } from "../harness/index.mjs";
import { MIB, download, post, upload } from "./files.mjs";

const server = await serve({ bucket: true });
const api = await server.client();

/** Sends the head of an upload, and gives its socket. */
async function begin(server, token, length) {
  const socket = connect(server.port, "127.0.0.1").on("error", () => {});
  await once(socket, "connect");
  const headers = [
    `Authorization: Bearer ${token}`,
    `Content-Length: ${length}`,
    "Host: localhost",
    "Connection: close",
  ];
  socket.write(`POST /a2a/files HTTP/1.1\r\n${headers.join("\r\n")}\r\n\r\n`);
  return socket;
}

for (const size of [0, 1, 8192, 8193, 3 * MIB]) {
  test(`a file of ${size} bytes comes back as it went, with no token`, async () => {
    const bytes = randomBytes(size);
    const { status, json } = await post(api, bytes, { name: "a.pdf", headers: { "content-type": "application/pdf" } });
    assert.equal(status, 201);
    assert.deepEqual(json, { url: json.url, name: "a.pdf", media_type: "application/pdf", size });
    assert.deepEqual(await download(json), bytes);
    for (const method of ["GET", "HEAD"]) {
      const { headers } = await fetch(`${json.url}/`, { method });
      assert.deepEqual([headers.get("content-length"), headers.get("content-type")], [String(size), "application/pdf"]);
    }
  });
}

test("a file needs no name and no type", async () => {
  const { json } = await post(api, Buffer.from("x"));
  assert.deepEqual([json.name, json.media_type], [null, "application/octet-stream"]);
  assert.equal((await fetch(json.url)).headers.get("content-disposition"), "attachment");
});

test("a range gives those bytes", async () => {
  const { url } = await upload(api, "0123456789");
  const etag = (await fetch(url)).headers.get("etag");
  for (const [headers, status, body, range] of [
    [{ range: "bytes=2-4" }, 206, "234", "bytes 2-4/10"],
    [{ range: "bytes=7-99", "if-range": etag }, 206, "789", "bytes 7-9/10"],
    [{ range: "bytes=-2" }, 206, "89", "bytes 8-9/10"],
    [{ range: "bytes=10-" }, 416, "", "bytes */10"],
    [{ range: "bytes=0-1,4-5" }, 200, "0123456789", null],
    [{ range: "bytes=2-4", "if-range": '"other"' }, 200, "0123456789", null],
  ]) {
    const reply = await fetch(url, { headers });
    assert.deepEqual([reply.status, await reply.text(), reply.headers.get("content-range")], [status, body, range]);
  }
});

test("a name stays text in its header", async () => {
  for (const name of ['a"; filename="b.exe', "x\r\nSet-Cookie: a=b", "../Bericht über 100%.pdf", "📄".repeat(255)]) {
    const { url, filename } = await upload(api, "x", { name });
    const { headers } = await fetch(url);
    const [, exact] = /^attachment; filename="[\w .()-]+"; filename\*=UTF-8''([\w.%-]+)$/.exec(
      headers.get("content-disposition"),
    );
    assert.deepEqual([filename, decodeURIComponent(exact), headers.get("set-cookie")], [name, name, null]);
  }
});

test("a URL that is changed, and a list, find nothing", async () => {
  const { url } = await upload(api, "x");
  const changed = (at) => url.slice(0, at) + (url[at] === "0" ? "1" : "0") + url.slice(at + 1);
  for (const wrong of [changed(url.length - 1), changed(url.length - 40), url.slice(0, -1)]) {
    const reply = await fetch(wrong);
    assert.deepEqual([reply.status, (await reply.json()).code], [404, "FILE_NOT_FOUND"]);
  }
  assert.equal((await api.get("/a2a/files")).status, 405);
  assert.equal((await api.delete(url)).status, 405);
});

test("an upload takes a scope to send to some agent", async (t) => {
  const AGENTS = { open: { kind: "echo" }, closed: { kind: "echo", scope: "billing" } };
  const server = await serve({ bucket: true, vars: { AGENTS } }, t);
  const scopes = { "agents:run": 201, "agents:open:run": 201, billing: 201, "agents:read": 403, "edge:operate": 403 };
  for (const [scope, status] of Object.entries(scopes)) {
    assert.equal((await post(await server.client({ scope }), "x")).status, status, scope);
  }
  assert.equal((await post({ url: server.url, token: "" }, "x")).status, 401);
});

test("a callback token uploads for as long as its turn is open", async (t) => {
  const puppet = await startPuppet();
  t.after(puppet.close);
  const server = await serve({ bucket: true, vars: { AGENTS: puppet.agents } }, t);
  const api = await server.client();
  const turn = await puppet.turn(await api.submit("Go", { skill: "puppet" }));
  const { token } = turn.callback;
  const part = await upload(turn.callback, "report");
  assert.equal(
    (await post({ url: server.url, token: (token[0] === "0" ? "1" : "0") + token.slice(1) }, "x")).status,
    401,
  );
  assert.equal((await fetch(`${server.url}/a2a/tasks`, { headers: { authorization: `Bearer ${token}` } })).status, 401);
  await turn.update({ state: "completed", artifacts: [{ parts: [part] }] });
  assert.equal((await post(turn.callback, "late")).status, 409);
  assert.deepEqual(server.bucketSizes(), [6]);
});

test("a bad upload is told why, and leaves nothing", async (t) => {
  const server = await serve({ bucket: true }, t);
  const api = await server.client();
  const form = new FormData();
  form.set("file", new Blob(["x"]));
  for (const [body, options, status, words] of [
    [new Blob(["x"]).stream(), {}, 411, /Content-Length/],
    [form, {}, 415, /--data-binary/],
    ["x", { headers: { "content-encoding": "gzip" } }, 415, /uncompressed/],
    ["x", { name: "n".repeat(256) }, 400, /255/],
    ["x", { headers: { "content-type": "pdf" } }, 400, /application\/pdf/],
    ["x", { headers: { "content-type": "text/é" } }, 400, /ASCII/],
  ]) {
    const reply = await post(api, body, options);
    assert.equal(reply.status, status, reply.json.message);
    assert.match(reply.json.message, words);
  }

  const headers = { authorization: `Bearer ${api.token}`, "content-length": 100 * MIB + 1 };
  const large = request(`${server.url}/a2a/files`, { method: "POST", headers }).on("error", () => {});
  large.flushHeaders();
  const [refusal] = await once(large, "response");
  assert.deepEqual([refusal.statusCode, JSON.parse(await text(refusal)).code], [413, "BODY_TOO_LARGE"]);
  large.destroy();

  const cut = await begin(server, api.token, 2 * MIB);
  cut.end(randomBytes(MIB));
  assert.match(await text(cut), /^HTTP\/1.1 400 [^]*UPLOAD_BROKEN/);
  assert.deepEqual(server.bucketSizes(), []);
});

test("uploads count toward the send limit", async (t) => {
  const limit = `let count = 0;
    import { WorkerEntrypoint } from "cloudflare:workers";
    export default class extends WorkerEntrypoint { limit() { return { success: ++count <= 5 }; } }`;
  const server = await serve({ bucket: true, services: { SEND_LIMIT: limit } }, t);
  const api = await server.client();
  const replies = await Promise.all(Array.from({ length: 20 }, () => post(api, "x")));
  assert.deepEqual(replies.map(({ status }) => status).sort(), [...Array(5).fill(201), ...Array(15).fill(429)]);
  assert.equal(server.bucketSizes().length, 5);
});

test("with no bucket the route says what to add", async (t) => {
  const server = await serve({}, t);
  const { status, json } = await post(await server.client(), "x");
  assert.equal(status, 501);
  assert.match(json.message, /r2_buckets.*FILES/);
});
