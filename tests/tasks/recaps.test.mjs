// The closing message that repeats an answer which came in pieces: where it stands, and its limit.

import assert from "node:assert/strict";
import { test } from "node:test";
import { BINDINGS, collect, fold, LEGACY, serveCounted, textOf } from "../harness/index.mjs";

const MIB = 2 ** 20;
const chunk = (text, more) => ({ artifactId: "answer", parts: [{ text }], append: true, ...more });

/** Stores each chunk by itself, and gives the closing message of a stream. No Task has one. */
async function closingAfter(t, chunks, binding) {
  const { api, puppet } = await serveCounted(t);
  const agent = api.a2a("puppet", binding);
  const turn = await puppet.turn(await agent.submit("Work"));
  const stream = collect(await agent.subscribe(turn.taskId));
  for (const artifact of chunks) assert.equal((await turn.post({ artifacts: [artifact] })).status, 200);
  assert.equal((await turn.post({ state: "completed" })).status, 200);
  assert.equal((await agent.get(turn.taskId)).status.message, undefined);
  return fold(await stream.ended).status.message;
}

for (const binding of BINDINGS) {
  test(`a stream's last event ${binding === LEGACY ? "does not repeat" : "repeats"} the pieces in ${binding}`, async (t) => {
    const closing = await closingAfter(t, [chunk("At "), chunk("nine.")], binding);
    assert.equal(textOf(closing), binding === LEGACY ? "" : "At nine.");
  });
}

test("an answer is repeated up to 2 MiB of text", async (t) => {
  assert.equal(textOf(await closingAfter(t, [chunk("t".repeat(2 * MIB)), chunk("")])).length, 2 * MIB);
});

test("an answer is not repeated past that, in one chunk or in two", async (t) => {
  assert.equal(await closingAfter(t, [chunk("t".repeat(2 * MIB + 1))]), undefined);
  assert.equal(await closingAfter(t, [chunk("t".repeat(2 * MIB)), chunk("t")]), undefined);
});
