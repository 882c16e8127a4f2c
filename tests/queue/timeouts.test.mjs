// A turn's wait has one limit, and its work another.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { assertFailed } from "../harness/index.mjs";
import { serveWorkshop, submitInOrder } from "./workshop.mjs";

describe("a wait", { concurrency: true }, () => {
  for (const [what, settings] of [
    ["a slot", { max_concurrency: 1 }],
    ["an earlier message", { ordered: true }],
  ]) {
    test(`for ${what} ends as QUEUE_TIMEOUT, which spares a turn that has started`, async (t) => {
      const { shop, api } = await serveWorkshop(t, { ...settings, queue_timeout_seconds: 1 });
      const talk = { context_id: "talk" };
      const [first, second] = await submitInOrder(api, ["first", "second"], talk);
      const task = await api.finished(second);
      assert.deepEqual([task.status, task.error.code, task.attempts], ["failed", "QUEUE_TIMEOUT", undefined]);
      assertFailed(await api.a2a("shop").get(second), "QUEUE_TIMEOUT");

      await shop.finish(first);
      await shop.call(await api.submit("third", talk));
      assert.deepEqual(shop.texts, ["first", "third"]);
      assert.deepEqual(shop.handler.cancelsOf(second), []);
    });

    test(`for ${what} does not count toward \`deadline_seconds\``, async (t) => {
      const { shop, api } = await serveWorkshop(t, { ...settings, deadline_seconds: 2 });
      const ids = await submitInOrder(api, ["first", "second", "third"], { context_id: "talk" });
      // The third has waited through two whole deadlines by the time that it starts.
      await shop.finish(ids[2]);
      const tasks = await Promise.all(ids.map((id) => api.finished(id)));
      assert.deepEqual(
        tasks.map(({ status, error }) => error?.code ?? status),
        ["DEADLINE_EXCEEDED", "DEADLINE_EXCEEDED", "completed"],
      );
    });
  }
});
