// What the directory costs: less than a row for each task, and the same for a page however many there are.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { Operator, REPORTED } from "../admin/office.mjs";
import { repeat, serve, until } from "../harness/index.mjs";
import { echo, growth, settled } from "./workloads.mjs";

async function serveWithDirectory(t) {
  const server = await serve({ instrument: true, unbound: [] }, t);
  return { server, operator: new Operator(server.url, await server.token({ scope: "edge:operate" })) };
}

describe("the directory", { concurrency: true }, () => {
  test("hears of many tasks in one report, which writes a few rows", async (t) => {
    const { server, operator } = await serveWithDirectory(t);
    const api = await server.client();
    const reported = (count) => until(async () => (await operator.totals()).completed === count, REPORTED);
    await echo(api);
    await reported(1);
    await repeat(40, () => echo(api), 4);
    const before = await settled(server, api, 41);
    await reported(41);
    const { rowsWritten } = growth(before, await settled(server, api, 41));
    t.diagnostic(`${rowsWritten} rows`);
    assert.ok(rowsWritten <= 10, `${rowsWritten} rows`);
  });

  test("reads the same rows for a page of keys among 200 as among 20", async (t) => {
    const { server, operator } = await serveWithDirectory(t);
    async function rowsRead(count) {
      await repeat(count, (index) => operator.makeKey(`org ${count} ${index}`));
      const { next_cursor } = (await operator.get(`/admin/keys?limit=${count / 2}`)).json;
      const before = await server.stats();
      for (const query of ["", `cursor=${next_cursor}`, "org=org 20 7"]) {
        assert.ok((await operator.get(`/admin/keys?limit=5&${query}`)).json.keys.length > 0);
      }
      return growth(before, await server.stats()).rowsRead;
    }
    assert.equal(await rowsRead(20), await rowsRead(180));
  });
});
