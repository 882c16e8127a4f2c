// What a poll of a long task reads, counted in rows: each 256 KiB of its log is one.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { answerOf, atOnce, serveCounted, until, WAIT } from "../harness/index.mjs";
import { getTask, growth, MIB } from "./workloads.mjs";

/** A running task with this much output, whose object has nothing more to do. */
async function longTask(t, bytes) {
  const { server, api, puppet } = await serveCounted(t);
  const id = await api.submit("work", { skill: "puppet" });
  const turn = await puppet.turn(id);
  const text = "t".repeat(bytes);
  for (let from = 0; from < bytes; from += MIB / 4) await turn.append(text.slice(from, from + MIB / 4));
  const counted = async (work) => {
    const before = await server.stats();
    const result = await work();
    return { result, ...growth(before, await server.stats()) };
  };
  return { server, api, id, turn, text, counted };
}

describe("a poll of a long task", { concurrency: true }, () => {
  test("reads only what is new, and shows all of it", async (t) => {
    const { api, id, turn, text, counted } = await longTask(t, 8 * MIB);
    const first = await counted(() => getTask(api, id, "puppet"));
    assert.ok(first.rowsRead >= 32, `${first.rowsRead} rows`);

    let expected = text;
    for (const more of ["a little", "x".repeat(100_000), "and the end"]) {
      await turn.append(more);
      expected += more;
      const { result, rowsRead } = await counted(() => getTask(api, id, "puppet"));
      assert.ok(answerOf(result) === expected, "the poll is not the whole answer");
      assert.ok(rowsRead < 16, `${rowsRead} rows`);
    }
  });

  test("reads no log for a 304, also in an isolate that has never seen the task", async (t) => {
    const { server, api, id, turn, counted } = await longTask(t, 8 * MIB);
    await turn.complete();
    const headers = { "if-none-match": (await api.get(`/a2a/tasks/${id}`)).headers.get("etag") };
    await server.restart();
    const { result, rowsRead, wasmBytes } = await counted(() => api.get(`/a2a/tasks/${id}`, { headers }));
    assert.equal(result.status, 304);
    assert.ok(rowsRead < 16 && wasmBytes < MIB, `${rowsRead} rows, ${wasmBytes} bytes`);
  });

  test("shares one read and one rendering among 500 that were held", async (t) => {
    const { server, api, id, turn, text } = await longTask(t, MIB / 4);
    const before = await server.stats();
    const held = atOnce(500, async () => {
      const { json } = await api.get(`/a2a/tasks/${id}`, WAIT);
      return json.result_message?.parts[0].text === text;
    });
    await until(async () => growth(before, await server.stats()).taskCalls >= 500);
    await until(async () => (await server.stats()).openRequests === 500);

    await turn.complete();
    assert.deepEqual(new Set(await held), new Set([true]));
    const used = (await server.stats()).wasmBytes / MIB;
    t.diagnostic(`${used} MiB`);
    assert.ok(used < 24, `${used} MiB`);
  });
});
