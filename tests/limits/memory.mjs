// Wasm memory never shrinks, so its size after some work is that work's peak.

import assert from "node:assert/strict";

export const MIB = 1024 * 1024;

export async function assertWasmUnder(context, server, limitMib) {
  const used = (await server.stats()).wasmBytes / MIB;
  context.diagnostic(`${used} MiB`);
  assert.ok(used > 0 && used < limitMib, `${used} MiB`);
}
