// What the queue costs: nothing where it is not used, and no more for a long line than a short one.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { isDeepStrictEqual } from "node:util";
import { repeat, until } from "../harness/index.mjs";
import { assertWaits, serveWorkshop } from "../queue/workshop.mjs";
import { echo, growth, settled } from "./workloads.mjs";

const serveCapped = (t) => serveWorkshop(t, { max_concurrency: 1 }, { instrument: true });

/** The server's counts, once two readings agree. */
function still(server) {
  let last;
  const check = async () => {
    const [before, now] = [last, (last = await server.stats())];
    return isDeepStrictEqual(before, now) && now;
  };
  return until(check, { interval: 400 });
}

describe("the queue", { concurrency: true }, () => {
  test("is not called for an uncapped, unordered send, though another agent has a cap", async (t) => {
    const { server, api } = await serveCapped(t);
    await echo(api);
    await settled(server, api, 1);
    assert.equal((await server.stats()).queueCalls, 0);
    // A conversation's line is kept in its owner's index.
    const tables = server.storage().flatMap(({ tables }) => Object.keys(tables));
    assert.ok(tables.length > 0 && !tables.includes("seats"), tables.join());

    await api.submit("capped");
    assert.equal((await server.stats()).queueCalls, 1);
    assert.ok(server.storage().some(({ tables }) => tables.seats));
  });

  test("neither wakes a waiting task nor writes a row for it", async (t) => {
    const WAITING = 40;
    const { server, api } = await serveCapped(t);
    await api.submit("first");
    const ids = await repeat(WAITING, () => api.submit("waiting"));
    await until(async () => (await api.get("/a2a/tasks?status=submitted&limit=100")).json.tasks.length === WAITING);
    const before = await still(server);
    // Held for longer than the queue takes to read its cap again.
    await api.get(`/a2a/tasks/${ids[0]}`, { headers: { prefer: "wait=11" } });
    const grown = growth(before, await server.stats());
    t.diagnostic(JSON.stringify(grown));
    await assertWaits(api, ids[0]);
    for (const count of ["rowsWritten", "alarms", "taskCalls", "queueCalls"]) {
      assert.ok(grown[count] < WAITING / 2, `${count} grew by ${grown[count]}`);
    }
  });

  test("reads about the same rows for a grant among 200 waiting tasks as among 20", async (t) => {
    const GRANTS = 10;
    const { server, shop } = await serveCapped(t);
    let finished = 0;
    async function rowsForAGrant(owners, each) {
      const clients = await repeat(owners, (index) => server.client({ org: `org ${index}` }));
      await repeat(owners * each, (index) => clients[index % owners].submit("work"));
      const before = await still(server);
      for (const end = finished + GRANTS; finished < end; finished++) {
        await shop.finish(shop.calls[finished].body.task.id);
        await shop.called(finished + 2);
      }
      return growth(before, await still(server)).rowsRead / GRANTS;
    }
    const few = await rowsForAGrant(4, 5);
    const many = await rowsForAGrant(20, 10);
    t.diagnostic(JSON.stringify({ few, many }));
    assert.ok(few > 0 && many <= 1.3 * few, `${few} rows, then ${many}`);
  });
});
