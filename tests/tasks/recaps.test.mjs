// The limit on the closing message that repeats an answer which came in pieces.

import assert from "node:assert/strict";
import { test } from "node:test";
import { serveCounted, textOf } from "../harness/index.mjs";

const MIB = 2 ** 20;
const chunk = (text, more) => ({ artifactId: "answer", parts: [{ text }], append: true, ...more });

/** Stores each chunk by itself, and gives the closing message. */
async function closingAfter(t, chunks) {
  const { api, puppet } = await serveCounted(t);
  const agent = api.a2a("puppet");
  const turn = await puppet.turn(await agent.submit("Work"));
  for (const artifact of chunks) assert.equal((await turn.post({ artifacts: [artifact] })).status, 200);
  assert.equal((await turn.post({ state: "completed" })).status, 200);
  return (await agent.call("GetTask", { id: turn.taskId })).status.message;
}

test("an answer is repeated up to 2 MiB of text, however long its metadata", async (t) => {
  const metadata = { padding: "m".repeat(7 * MIB) };
  const closing = await closingAfter(t, [chunk("t".repeat(2 * MIB), { metadata }), chunk("")]);
  assert.equal(textOf(closing).length, 2 * MIB);
});

test("an answer is not repeated past that, in one chunk or in two", async (t) => {
  assert.equal(await closingAfter(t, [chunk("t".repeat(2 * MIB + 1))]), undefined);
  assert.equal(await closingAfter(t, [chunk("t".repeat(2 * MIB)), chunk("t")]), undefined);
});
