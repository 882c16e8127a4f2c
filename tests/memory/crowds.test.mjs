// Each kind of traffic by itself.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { CROWDS } from "./crowds.mjs";
import { alone, LIMIT_MB } from "./stage.mjs";

/** Their requests each need room of their own. All others share what they read, so none is refused. */
const MAY_BE_REFUSED = /^(sends of 4 MiB|held sends|reads of)/;

describe(`an isolate stays under ${LIMIT_MB} MB through`, { concurrency: 2 }, () => {
  for (const name of Object.keys(CROWDS)) {
    test(name, async (t) => {
      const outcome = await alone(name, process.env.A2A_EDGE_BUILD);
      t.diagnostic(JSON.stringify(outcome));
      assert.ok(outcome.wasm > 0 && outcome.total < LIMIT_MB && !outcome.hasTrapped, JSON.stringify(outcome));
      if (!MAY_BE_REFUSED.test(name)) assert.equal(outcome.refused, 0);
    });
  }
});
