// Wasm memory never shrinks, so its size after the largest work allowed is that work's peak.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { begin, startModel } from "../agents/mocks/model.mjs";
import { serveCounted } from "../harness/index.mjs";
import { largeMessage, largeTask, manySubscribers, MIB } from "./workloads.mjs";

// The isolate should stay under 96 MB, and JavaScript's heap and buffers need their share of that.
const CASES = [
  ["a 4 MiB message", 64, (api) => largeMessage(api, 4 * MIB)],
  ["a 16 MiB task", 64, (api, puppet) => largeTask(api, puppet, 16 * MIB)],
  ["100 subscribers", 16, (api, puppet) => manySubscribers(api, puppet, 100)],
];

describe("wasm memory", { concurrency: true }, () => {
  for (const [name, limit, work] of CASES) {
    test(`stays under ${limit} MiB for ${name}, twice over`, async (t) => {
      const { server, api, puppet } = await serveCounted(t);
      await work(api, puppet);
      await work(api, puppet);
      const used = (await server.stats()).wasmBytes / MIB;
      t.diagnostic(`${used} MiB`);
      assert.ok(used > 0 && used < limit, `${used} MiB`);
    });
  }

  test("stays under 32 MiB while open calls to a model have carried 64 MiB of images", async (t) => {
    const model = await startModel();
    t.after(() => model.close());
    const AGENTS = { agent: model.settings };
    const { server } = await serveCounted(t, { vars: { AGENTS } });
    const { agent } = await server.callers();
    const image = { raw: "A".repeat(2 * MIB), mediaType: "image/png" };
    const calls = [];
    while (calls.length < 32) {
      const job = model.script(begin("A cat"));
      await agent.submit([{ text: job.prompt }, image]);
      calls.push(await job.call(0));
    }
    const used = (await server.stats()).wasmBytes / MIB;
    t.diagnostic(`${used} MiB`);
    assert.ok(calls.every((call) => !call.closed));
    assert.ok(used > 0 && used < 32, `${used} MiB`);
  });
});
