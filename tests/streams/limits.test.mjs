// What streams cost: rows for a long answer, the number that may be open, and a reader that stalls.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { answerOf, counted, fold, HTTP, serveCounted, stateOf, textOf, until } from "../harness/index.mjs";

const ISOLATE_BYTES = 128 * 2 ** 20;

describe("stream limits", { concurrency: true, timeout: 180_000 }, () => {
  test("a long answer costs rows and bytes in proportion, and far fewer rows than chunks", async (t) => {
    const { server, api } = await serveCounted(t);
    const echo = api.a2a("echo", HTTP);
    async function cost(count) {
      const before = await server.stats();
      const events = await Array.fromAsync((await echo.sendStream(`/count ${count}`)).events);
      assert.equal(events.filter((event) => textOf(event.artifactUpdate?.artifact)).length, count);
      assert.equal(answerOf(fold(events)), counted(count));
      assert.equal(answerOf(await echo.get(events[0].task.id)), counted(count));
      const now = await server.stats();
      assert.ok(now.largestRow <= 2_000_000);
      return {
        written: now.rowsWritten - before.rowsWritten,
        read: now.rowsRead - before.rowsRead,
        bytes: JSON.stringify(events).length,
      };
    }
    const small = await cost(5000);
    const large = await cost(20_000);
    t.diagnostic(JSON.stringify({ 5000: small, 20_000: large }));
    assert.ok(small.written < 500 && small.read < 1000, JSON.stringify(small));
    // Four times the output would cost sixteen times as much if any of these were quadratic.
    for (const measure of Object.keys(small)) assert.ok(large[measure] <= 6 * small[measure], measure);
  });

  test("a task takes 256 streams, refuses the next, and frees the place of one that hangs up", async (t) => {
    const { api, puppet } = await serveCounted(t);
    const driven = api.a2a("puppet");
    const { id } = await driven.start("work");
    const turn = await puppet.turn(id);
    const streams = await Promise.all(Array.from({ length: 256 }, () => driven.subscribe(id)));

    const refusal = await api.stream(`/a2a/agents/puppet/tasks/${id}:subscribe`);
    assert.ok(refusal.status >= 400 && refusal.status < 500, `status ${refusal.status}`);
    assert.match(refusal.json.error.message, /256/);
    assert.equal(stateOf(await driven.get(id)), "working");

    streams.pop().close();
    streams.push(await until(() => driven.subscribe(id), { timeout: 60_000, interval: 250 }));
    await turn.append("for everyone");
    await turn.complete();
    for (const { events } of streams) assert.equal(answerOf(fold(await Array.fromAsync(events))), "for everyone");
  });

  test("a reader that stalls is dropped and can resume, and the other gets all 5,000 chunks", async (t) => {
    const { server, api, puppet } = await serveCounted(t);
    const driven = api.a2a("puppet", HTTP);
    const { id } = await driven.start("work");
    const turn = await puppet.turn(id);
    const stalled = await driven.subscribe(id);
    const reading = Array.fromAsync((await driven.subscribe(id)).events);

    // 12 MB in all, which is more than the kernel buffers for the stalled connection.
    const texts = Array.from({ length: 5000 }, (_, index) => `${index} `.padEnd(2400, "."));
    for (let from = 0; from < texts.length; from += 250) {
      const chunk = (text) => ({ artifactId: "answer", parts: [{ text }], append: true });
      await turn.update({ artifacts: texts.slice(from, from + 250).map(chunk) });
    }
    await turn.complete();
    assert.ok(answerOf(fold(await reading)) === texts.join(""));

    // Reading is the only way to see the drop, and would prevent it. So the server's own clock
    // is asked to outlast the 30 s that a reader is given.
    await api.a2a().send("/sleep 35");
    const received = [];
    try {
      for await (const event of stalled.events) received.push(event);
    } catch (error) {
      assert.equal(error.code, "ECONNRESET");
    }
    assert.notEqual(stateOf(received.at(-1)), "completed");
    const resumed = await Array.fromAsync((await driven.subscribe(id, received.at(-1).id)).events);
    assert.ok(answerOf(fold([...received, ...resumed.slice(1)])) === texts.join(""));
    const { wasmBytes } = await server.stats();
    assert.ok(wasmBytes < ISOLATE_BYTES, `${wasmBytes} bytes`);
  });
});
