// Input as people and their tools really send it, and input right at the limits.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  agentOsMessage,
  agentOsPath,
  agentOsTask,
  LONG_SLEEP,
  restSend,
  restTask,
  serve,
  textOf,
  WAIT,
} from "../harness/index.mjs";

const TEXT = "Grüße 😀";
const server = await serve();
const api = await server.client();
const run = async (body, headers) =>
  restTask(await api.post("/a2a/tasks", body, { headers: { ...WAIT.headers, ...headers } }));
const escaped = (json) =>
  json.replace(/[\u0080-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

describe("both dialects take a body", { concurrency: true }, () => {
  for (const [name, write, headers] of [
    ["with a charset in its type", JSON.stringify, { "content-type": "Application/JSON; charset=UTF-8" }],
    ["with no type", JSON.stringify, { "content-type": undefined }],
    ["with the type that curl -d gives it", JSON.stringify, { "content-type": "application/x-www-form-urlencoded" }],
    ["in chunks", JSON.stringify, { "transfer-encoding": "chunked" }],
    ["from a Windows file", (body) => `\ufeff${JSON.stringify(body, null, "\t").replaceAll("\n", "\r\n")}\r\n`],
    ["escaped to ASCII, as Python writes it", (body) => escaped(JSON.stringify(body))],
    ["with fields that are not ours", (body) => JSON.stringify({ ...body, trace: { id: 1 } })],
    ["with nulls for absent fields", (body) => JSON.stringify({ ...body, skill: null, metadata: null, method: null })],
    [
      "of exactly 4 MiB",
      (body) =>
        Buffer.alloc(4 * 1024 * 1024, " ").fill(JSON.stringify(body), 0, Buffer.byteLength(JSON.stringify(body))),
    ],
  ]) {
    test(name, async () => {
      assert.equal(textOf((await run(write(restSend(TEXT)), headers)).result_message), TEXT);
      const body = write({ id: 1, params: { message: agentOsMessage(TEXT) } });
      assert.equal(
        textOf(agentOsTask(await api.post(agentOsPath("message:send"), body, { headers })).artifacts[0]),
        TEXT,
      );
    });
  }
});

describe("a REST request may have", { concurrency: true }, () => {
  test("exactly 100 levels, and any number of brackets in its strings", async () => {
    const metadata = JSON.parse(`${'{"a":'.repeat(99)}1${"}".repeat(99)}`);
    const text = `\\"${"[{".repeat(200)}`;
    const task = await run(restSend(text, { metadata }));
    assert.deepEqual([task.metadata, textOf(task.result_message)], [metadata, text]);
  });

  test("a null for the field that a part does not use", async () => {
    const parts = [
      { type: "text", text: TEXT, data: null },
      { type: "data", text: null, data: { a: 1 } },
    ];
    assert.deepEqual((await run({ messages: [{ role: "user", parts }] })).result_message.parts, [
      { type: "text", text: TEXT },
      { type: "data", data: { a: 1 } },
    ]);
  });

  test("a trailing slash or a cache-busting query", async () => {
    const task = restTask(await api.post("/a2a/tasks/", restSend(TEXT), WAIT));
    for (const suffix of ["/", "?_=1700000000"]) {
      assert.deepEqual(restTask(await api.get(`/a2a/tasks/${task.id}${suffix}`)), task);
    }
  });

  test("any body, or none, on a cancel", async () => {
    for (const body of [undefined, "", {}, { reason: "No longer needed" }]) {
      assert.equal((await api.post(`/a2a/tasks/${await api.submit(LONG_SLEEP)}/cancel`, body)).status, 200);
    }
  });
});

describe("every dialect takes a body", { concurrency: true }, () => {
  const utf16 = (json) => Buffer.from(json, "utf16le");
  const shiftJis = (json) => Buffer.from(json.replace("日本", "\x93\xfa\x96\x7b"), "latin1");
  for (const [name, charset, text, encode] of [
    ["in Latin-1", "ISO-8859-1", "Grüße", (json) => Buffer.from(json, "latin1")],
    ["in Shift JIS", '"Shift_JIS"', "日本", shiftJis],
    ["in UTF-16, as .NET writes it", "utf-16", TEXT, utf16],
    ["in UTF-16, as Python writes it", "utf-16", TEXT, (json) => utf16(`\ufeff${json}`)],
    ["in UTF-16, as Java writes it", "UTF-16", TEXT, (json) => utf16(`\ufeff${json}`).swap16()],
    ["in UTF-16 that is all ASCII", "utf-16le", "Hello", utf16],
    ["in big-endian UTF-16 that is all ASCII", "utf-16be", "Hello", (json) => utf16(json).swap16()],
    ["in Latin-1 whose bytes would pass for UTF-8", "ISO-8859-1", "Ã©", (json) => Buffer.from(json, "latin1")],
    ["in UTF-8 that holds U+FFFD", "utf-8", "a\ufffdb", Buffer.from],
    ["in UTF-16 that holds U+FFFD", "utf-16le", "a\ufffdb", utf16],
    ["in UTF-8 with an empty label", "", TEXT, Buffer.from],
    ["in UTF-8 whose byte order mark overrules its label", "ISO-8859-1", TEXT, (json) => Buffer.from(`\ufeff${json}`)],
    ["in UTF-16 whose byte order mark overrules its label", "utf-8", TEXT, (json) => utf16(`\ufeff${json}`)],
  ]) {
    test(name, async () => {
      const headers = { "content-type": `application/json; charset=${charset}` };
      const write = (body) => encode(JSON.stringify(body));
      assert.equal(textOf((await run(write(restSend(text)), headers)).result_message), text);
      for (const path of [agentOsPath("message:send"), "/a2a/agents/echo/"]) {
        const call = { jsonrpc: "2.0", id: 1, method: "message/send", params: { message: agentOsMessage(text) } };
        const reply = await api.post(path, write(call), { headers });
        assert.equal(textOf(reply.json.result.artifacts[0]), text);
      }
    });
  }
});
