// Data comes back as sent, however awkward or large, and fits the platform's rows.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  agentOsMessage,
  agentOsPath,
  agentOsTask,
  restError,
  restParts,
  restSend,
  restTask,
  serve,
  textOf,
  WAIT,
} from "../harness/index.mjs";

const MIB = 1024 * 1024;
const VALUES = `{"three":3,"one":1.0,"long":12345678901234567890,"odd":9007199254740993,"tiny":1e-400,"huge":1E400,"zero":-0,"none":null,"object":{},"array":[]}`;

const server = await serve({ instrument: true });
const api = await server.client();

/** Each copy of VALUES in a reply, with its numbers as the text that was on the wire. */
function copiesIn(text) {
  const copies = [];
  JSON.parse(text, (_key, value, { source }) => {
    if (value?.three) copies.push(value);
    return typeof value === "number" ? `number ${source}` : value;
  });
  return copies;
}

function assertSameText(actual, expected) {
  // assert.equal would print megabytes.
  assert.ok(actual === expected, `${actual.length} characters differ from the ${expected.length} sent`);
}

async function assertRowsFit() {
  const { largestRow, mostParameters } = await server.stats();
  assert.ok(largestRow > 0 && largestRow <= 2_000_000, `a row of ${largestRow} bytes`);
  assert.ok(mostParameters <= 100, `${mostParameters} bound parameters`);
}

test("numbers and empty values keep their text on every route, and after a restart", async () => {
  const [expected] = copiesIn(VALUES);
  const withValues = (body) => JSON.stringify(body).replaceAll('"VALUES"', VALUES.replaceAll(",", " ,\n"));
  const rest = { messages: [{ role: "user", parts: [{ type: "data", data: "VALUES" }] }], metadata: "VALUES" };
  const message = agentOsMessage("", { parts: [{ kind: "data", data: "VALUES" }] });
  const sent = [
    await api.post("/a2a/tasks", withValues(rest), WAIT),
    await api.post(agentOsPath("message:send"), withValues({ id: 1, params: { message, metadata: "VALUES" } })),
  ];
  const ids = [restTask(sent[0]).id, agentOsTask(sent[1]).id];
  const read = () => Promise.all(ids.flatMap((id) => [api.get(`/a2a/tasks/${id}`), api.agentOs("tasks:get", { id })]));
  const before = await read();
  await server.restart();
  for (const reply of [...sent, ...before, ...(await read())]) {
    // The question, the task's metadata, and the answer in both of its places.
    assert.deepEqual(copiesIn(reply.text), Array(4).fill(expected), reply.text);
  }
});

test("text keeps every character", async () => {
  const text = "nul \0, CRLF \r\n, quotes \"' \\, separators \u2028\u2029, 👩‍👩‍👧 日本語 é e\u0301 </script> '); -- ";
  const { id } = restTask(await api.post("/a2a/tasks", restSend(text, { metadata: { [text]: text } }), WAIT));
  await server.restart();
  const task = restTask(await api.get(`/a2a/tasks/${id}`));
  assert.deepEqual(task.messages.map(textOf), [text, text]);
  assert.deepEqual(task.metadata, { [text]: text });
});

test("a 3 MB answer comes back whole, with no row over 2 MB", async () => {
  // Characters of every width, so that some split falls inside one.
  const text = "aé日😀\n".repeat(280_000);
  const { id } = restTask(await api.post("/a2a/tasks", restSend(text), WAIT));
  await assertRowsFit();
  await server.restart();
  assertSameText(textOf(restTask(await api.get(`/a2a/tasks/${id}`)).result_message), text);
  assertSameText(textOf(agentOsTask(await api.agentOs("tasks:get", { id })).artifacts[0]), text);
});

test("a history past 2 MB and metadata past 2 MB come back whole, with no row over 2 MB", async () => {
  const earlier = ["a", "b", "c"].map((letter) => ({ role: "user", parts: restParts(letter.repeat(MIB)) }));
  const metadata = { notes: "n".repeat(3 * MIB) };
  const long = await api.submit("", { messages: [...earlier, ...restSend("/ask").messages] });
  const annotated = await api.submit("Hello", { metadata });
  await api.waiting(long);
  await api.post(`/a2a/tasks/${long}/messages`, { parts: restParts("d".repeat(MIB)) }, WAIT);
  await api.finished(annotated);
  await assertRowsFit();
  await server.restart();
  const texts = (await api.finished(long)).messages.map(textOf).filter((text) => text.length === MIB);
  assertSameText(texts.join(""), [..."abcdd"].map((letter) => letter.repeat(MIB)).join(""));
  assertSameText((await api.finished(annotated)).metadata.notes, metadata.notes);
});

test("a message that would take a task past 16 MiB is refused, and the task goes on", async (t) => {
  const ASKER = `export default { fetch: async (request) =>
    Response.json({ state: (await request.text()).includes("enough") ? "completed" : "input-required", text: "More?" }) }`;
  const own = await serve({ vars: { AGENTS: { asker: { kind: "http", service: "ASKER" } } }, services: { ASKER } }, t);
  const client = await own.client();
  const { id } = await client.waiting(await client.submit("Start"));
  const answer = (text) => client.post(`/a2a/tasks/${id}/messages`, { parts: restParts(text) }, WAIT);
  const large = "x".repeat(3.5 * MIB);
  for (let turn = 0; turn < 4; turn++) assert.equal(restTask(await answer(large)).waiting_for, "input");
  restError(await answer(large), 413);
  const task = restTask(await answer("enough"));
  assert.equal(task.status, "completed");
  assert.equal(task.messages.filter((message) => textOf(message) === large).length, 4);
});
