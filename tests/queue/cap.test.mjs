// `max_concurrency`: how many turns an agent has at once, and who gets the next slot.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { answerWith, KINDS, startMocks } from "../agents/mocks/index.mjs";
import { hold } from "../agents/mocks/scripted.mjs";
import { atOnce, repeat, serve } from "../harness/index.mjs";
import { assertWaits, numbered, serveWorkshop, submitInOrder } from "./workshop.mjs";

async function assertAllComplete(api, ids) {
  const tasks = await repeat(ids.length, (index) => api.finished(ids[index]), 4);
  assert.deepEqual(new Set(tasks.map(({ status }) => status)), new Set(["completed"]));
}

describe("a capped agent", { concurrency: true }, () => {
  test("with 2 slots does one owner's 200 tasks oldest first, and another's within two freed slots", async (t) => {
    const { shop, server, api } = await serveWorkshop(t, { max_concurrency: 2 });
    const other = await server.client({ org: "other" });
    const texts = numbered(200);
    const ids = await submitInOrder(api, texts);
    const late = await other.submit("late");
    await assertWaits(other, late);

    await shop.drain(201, 2);
    await assertAllComplete(api, ids);
    await assertAllComplete(other, [late]);
    assert.deepEqual([shop.peak, shop.calls.length], [2, 201]);
    assert.ok(shop.texts.indexOf("late") < 4, `call ${shop.texts.indexOf("late")}`);
    assert.deepEqual(shop.texts.filter((text) => text !== "late").slice(2), texts.slice(2));
  });

  test("goes round its owners, and an org's callers share one turn", async (t) => {
    const { shop, server, api } = await serveWorkshop(t, { max_concurrency: 1 });
    await api.submit("first");
    for (const org of ["a", "b", "c"]) {
      for (const text of numbered(3, org)) await (await server.client({ org, sub: text })).submit(text);
    }
    await shop.drain(10, 1);
    const round = shop.texts.slice(1, 4).map(([org]) => org);
    assert.deepEqual(round.toSorted(), ["a", "b", "c"]);
    const rounds = [0, 1, 2].flatMap((index) => round.map((org) => `${org} ${index}`));
    assert.deepEqual(shop.texts, ["first", ...rounds]);
  });

  test("has one cap for sends that come through several edges at once", async (t) => {
    const { shop, server } = await serveWorkshop(t, { max_concurrency: 3 }, { edges: 3 });
    const clients = await atOnce(6, (index) => server.client({ org: `org ${index % 2}` }, { edge: index % 3 }));
    const ids = await atOnce(6, (index) => atOnce(5, () => clients[index].submit("work")));
    await shop.drain(30, 3);
    await atOnce(6, (index) => assertAllComplete(clients[index], ids[index]));
    assert.deepEqual([shop.peak, shop.calls.length], [3, 30]);
  });

  test("of any kind keeps a slot for an open call, and holds up no other agent", async (t) => {
    const mocks = await startMocks();
    t.after(mocks.close);
    const server = await serve({ vars: { AGENTS: mocks.agents("", { max_concurrency: 1 }) } }, t);
    const callers = await server.callers();
    const lines = [];
    for (const kind of KINDS) {
      const [first, second] = [mocks[kind].script(hold), mocks[kind].script(answerWith("Second"))];
      await callers[kind].submit(first.prompt);
      lines.push({ agent: callers[kind], call: await first.call(0), id: await callers[kind].submit(second.prompt) });
    }
    for (const { agent, call, id } of lines) {
      await assertWaits(agent.api, id);
      await call.answer("First");
      assert.equal(await agent.answer(id), "Second");
    }
  });
});
