// A turn that a capped agent refuses keeps no one else out, and loses no place.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { accept } from "../agents/mocks/handler.mjs";
import { drop, reply } from "../agents/mocks/scripted.mjs";
import { atOnce, textOf, until } from "../harness/index.mjs";
import { numbered, serveWorkshop, submitInOrder } from "./workshop.mjs";

const TWO = { max_concurrency: 2 };

describe("under a cap of 2", { concurrency: true }, () => {
  for (const [what, refuse] of [
    ["hangs up on", drop],
    ["answers 429 to", reply(429)],
    ["answers 503, with a Retry-After of an hour, to", reply(503, "", { "retry-after": "3600" })],
  ]) {
    test(`another owner's tasks start, though the agent ${what} two messages`, async (t) => {
      const { shop, server, api } = await serveWorkshop(t, { ...TWO, attempts: 1000 });
      shop.step = (call) => (textOf(call.body.message).startsWith("bad") ? refuse(call) : accept(call));
      const bad = await submitInOrder(api, numbered(3, "bad"));
      for (const id of bad.slice(0, 2)) await api.reaches(id, (task) => task.attempts?.last_error);

      const other = await server.client({ org: "other" });
      for (const id of await submitInOrder(other, numbered(2, "good"))) await shop.call(id);
      assert.deepEqual(shop.callsFor(bad[2]), [], "for their own owner, the refused turns still fill the cap");
    });
  }

  test("a small owner's task is among the first four at an agent that takes one job", async (t) => {
    const { shop, server, api } = await serveWorkshop(t, TWO);
    const taken = [];
    let isBusy = false;
    shop.step = (call) => {
      if (isBusy) return call.reply(503);
      isBusy = true;
      taken.push(call);
      return accept(call);
    };
    const small = await server.client({ org: "small" });
    await shop.call(await api.submit("whale"));
    const minnow = await small.submit("minnow");
    await small.reaches(minnow, (task) => task.attempts?.last_error);
    await submitInOrder(api, numbered(14));
    for (let index = 0; index < 16; index++) {
      const call = await until(() => taken[index], { interval: 5 });
      isBusy = false;
      assert.equal(await call.callback({ state: "completed" }), 200);
    }
    assert.ok(taken.slice(0, 4).some((call) => call.body.task.id === minnow));
  });

  test("an outage costs fewer calls than there are owners, and the agent meets no herd", async (t) => {
    const { shop, server } = await serveWorkshop(t, TWO);
    shop.step = reply(503);
    const owners = await atOnce(12, (index) => server.client({ org: `org ${index}` }));
    const began = Date.now();
    await atOnce(36, (index) => owners[index % 12].submit(`job ${index}`));
    await shop.called(8);
    assert.ok(Date.now() - began >= 4000, "after the first few, there is one call a second");

    const jobs = [];
    shop.step = (call) => (jobs.push(call), accept(call));
    for (let index = 0; index < 36; index++) {
      const call = await until(() => jobs[index], { interval: 5 });
      assert.ok(jobs.length <= index + 2);
      await call.callback({ state: "completed" });
    }
  });

  test("200 cancels hand an agent with no `cancel_url` no more than its cap", async (t) => {
    const { shop, api } = await serveWorkshop(t, { ...TWO, cancel_url: undefined });
    shop.step = reply(202, { text: "Begun." });
    const ids = await submitInOrder(api, numbered(200));
    for (const id of ids.slice(0, 2)) await api.reaches(id, (task) => task.status_message === "Begun.");
    for (const id of ids.slice(0, -1)) assert.equal((await api.post(`/a2a/tasks/${id}/cancel`)).status, 200);
    assert.equal(shop.calls.length, 2);

    assert.equal((await shop.post(ids[0], {})).status, 409);
    await shop.call(ids.at(-1));
    assert.equal(shop.calls.length, 3);
  });
});
