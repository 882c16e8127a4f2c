// Every kind of traffic at once, at ten times its size.

import assert from "node:assert/strict";
import { test } from "node:test";
import { LIMIT_MB, mixed } from "./stage.mjs";

const SEED = Number(process.env.SEED ?? 1);

test(`an isolate stays under ${LIMIT_MB} MB through the mix of seed ${SEED}`, async (t) => {
  const outcome = await mixed(SEED, process.env.A2A_EDGE_BUILD);
  t.diagnostic(JSON.stringify(outcome));
  assert.ok(outcome.total < LIMIT_MB && !outcome.hasTrapped, JSON.stringify(outcome));
  assert.ok(outcome.refused > 0, "the mix never filled the isolate");
});
