// Wasm memory never shrinks, so its size after the largest work allowed is that work's peak.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { serve } from "./serve.mjs";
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
      const { server, api, puppet } = await serve(t);
      await work(api, puppet);
      await work(api, puppet);
      const used = (await server.stats()).wasmBytes / MIB;
      t.diagnostic(`${used} MiB`);
      assert.ok(used > 0 && used < limit, `${used} MiB`);
    });
  }
});
