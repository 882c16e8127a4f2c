// The directory's own stored format, and what it makes of an index from before there was one.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Operator } from "../admin/office.mjs";
import { Client, until } from "../harness/index.mjs";
import { FIRST_FORMAT } from "./changes.mjs";
import { dump, readFixtures } from "./fixture.mjs";
import { startStage } from "./stage.mjs";

const DIRECTORY = "DIRECTORY directory";
/** Its comments hold the time, two keys, and what /admin listed. */
const FIXTURE = readFileSync(join(import.meta.dirname, "directory-1.sql"), "utf8");
const noted = (field) => new RegExp(`^-- ${field}: (.*)$`, "m").exec(FIXTURE)[1];

async function open(t, object, sql, recorded) {
  const now = Date.parse(recorded) + 3_600_000;
  const stage = await startStage(() => {}, { now });
  t.after(stage.stop);
  await stage.sql(object, sql);
  const token = await stage.server.token({ scope: "edge:operate", exp: Math.floor(now / 1000) + 3600 });
  return { stage, operator: new Operator(stage.server.url, token) };
}

test("the first directory opens with its keys and figures", async (t) => {
  const { stage, operator } = await open(t, DIRECTORY, FIXTURE, noted("recorded"));
  for (const name of ["keys", "owners", "failures"]) {
    assert.deepEqual(await operator.all(name), JSON.parse(noted(name)));
  }
  const usage = JSON.parse(noted("usage")).map((line) => ({ ...line, meters: {} }));
  assert.deepEqual(await operator.all("usage"), usage);
  const status = async (field) => (await new Client(stage.server.url, noted(field)).get("/a2a/tasks")).status;
  assert.deepEqual([await status("key"), await status("revoked")], [200, 401]);
});

test("a directory in a newer format is refused and left untouched", async (t) => {
  const newer = FIXTURE.replace("INSERT INTO directory VALUES (1,", "INSERT INTO directory VALUES (1000,");
  const { stage, operator } = await open(t, DIRECTORY, newer, noted("recorded"));
  const before = await dump(stage, DIRECTORY);
  assert.equal((await operator.post("/admin/keys", { org: "acme", scopes: ["discovery"] })).status, 503);
  assert.equal((await operator.get("/admin/usage")).status, 503);
  assert.equal(await dump(stage, DIRECTORY), before);
});

test("an owner from the first format appears at their next list, with the endings that it has", async (t) => {
  const { index } = readFixtures(FIRST_FORMAT);
  const { stage, operator } = await open(t, index.object, index.sql, index.recorded);
  const rows = await stage.sql(index.object, "SELECT * FROM tasks");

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

test("an index of the second format keeps its rows and its totals", async (t) => {
  const { index } = readFixtures("task-2-index-2-queue-1");
  const { stage } = await open(t, index.object, index.sql, index.recorded);
  const queries = ["SELECT * FROM tasks", "SELECT * FROM usage", "SELECT agent, state, total FROM totals"];
  const read = () => Promise.all(queries.map((query) => stage.sql(index.object, query)));
  const [tasks, usage, totals] = await read();

  assert.deepEqual((await stage.api.get("/a2a/tasks?agent=none")).json.tasks, []);
  assert.deepEqual(await stage.sql(index.object, "SELECT version FROM format"), [[3]]);
  assert.deepEqual(await read(), [
    tasks.map((row) => [...row, null, "", 0]),
    usage.map((row) => [...row, null, 0]),
    totals,
  ]);
});
