import assert from "node:assert/strict";
import { test } from "node:test";
import { runCustomers } from "./customers.mjs";

test("an allowance is exact through kills and the turn of a month, and a bulk retry makes each task once", async () => {
  assert.deepEqual((await runCustomers({ seed: "short", allowance: 40, kills: 3 })).violations, []);
});
