// What the directory makes of an index from before there was one.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Operator } from "../admin/office.mjs";
import { until } from "../harness/index.mjs";
import { FIRST_FORMAT } from "./changes.mjs";
import { readFixtures } from "./fixture.mjs";
import { startStage } from "./stage.mjs";

test("an owner from the first format appears at their next list, with the endings that it has", async (t) => {
  const { index } = readFixtures(FIRST_FORMAT);
  const now = Date.parse(index.recorded) + 3_600_000;
  const stage = await startStage(() => {}, { now });
  t.after(stage.stop);
  await stage.sql(index.object, index.sql);
  const rows = await stage.sql(index.object, "SELECT * FROM tasks");
  const token = await stage.server.token({ scope: "edge:operate", exp: Math.floor(now / 1000) + 3600 });
  const operator = new Operator(stage.server.url, token);

  assert.deepEqual((await stage.api.get("/a2a/tasks?agent=none")).json.tasks, []);
  const migrated = await stage.sql(index.object, "SELECT * FROM tasks");
  assert.deepEqual(
    migrated.map((row) => row.slice(0, rows[0].length)),
    rows,
  );
  const count = (...states) => rows.filter((row) => states.some((state) => row.includes(state))).length;
  const endings = { completed: count("completed"), failed: count("failed", "rejected"), cancelled: count("canceled") };
  assert.ok(Object.values(endings).every(Boolean));
  await operator.reachesTotals({ org: "acme" }, endings);
  const [{ owner, org }] = await until(() => operator.all("owners"));
  assert.deepEqual([`INDEX ${owner}`, org], [index.object, "acme"]);
});
