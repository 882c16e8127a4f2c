// A turn holds its slot from its first call until it ends or needs input.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { accept } from "../agents/mocks/handler.mjs";
import { startMocks } from "../agents/mocks/index.mjs";
import { begin } from "../agents/mocks/model.mjs";
import { hold, reply } from "../agents/mocks/scripted.mjs";
import { restParts, serve } from "../harness/index.mjs";
import { assertWaits, numbered, serveWorkshop, submitInOrder } from "./workshop.mjs";

const ONE = { max_concurrency: 1 };

const UPSETS = {
  "kill -9": (server) => server.restart(),
  "a reset of the objects": (server) => server.resetObjects(),
  "a replacement of the objects": (server) => server.replaceObjects(),
};

describe("a slot is held", { concurrency: true }, () => {
  test("through a 202 and its progress notes", async (t) => {
    const { shop, api } = await serveWorkshop(t, ONE);
    const first = await api.submit("first");
    assert.equal((await shop.post(first, { text: "Half way." })).status, 200);
    await assertWaits(api, await api.submit("second"));
    await shop.drain(2, 1);
    assert.equal(shop.peak, 1);
  });

  test("again by a task that a callback resumes from auth-required", async (t) => {
    const { shop, api } = await serveWorkshop(t, ONE);
    const [first, second] = await submitInOrder(api, ["first", "second"]);
    await shop.finish(first, { state: "auth-required", text: "Sign in." });
    await shop.finish(second);
    assert.equal((await shop.post(first, { text: "Signed in." })).status, 200);
    await api.reaches(first, (task) => task.status === "working" && !task.waiting_for);
    const third = await api.submit("third");
    await assertWaits(api, third);
    await shop.finish(first);
    await shop.call(third);
  });

  for (const status of [500, 503]) {
    test(`through the backoff after a ${status}`, async (t) => {
      const { shop, api } = await serveWorkshop(t, ONE);
      shop.step = (call) => (shop.calls.length === 1 ? call.reply(status) : accept(call));
      const [first, second] = await submitInOrder(api, ["first", "second"]);
      await shop.call(first, 1);
      await shop.finish(first);
      await shop.call(second);
      assert.deepEqual(shop.texts, ["first", "first", "second"]);
    });
  }

  for (const [name, upset] of Object.entries(UPSETS)) {
    test(`after a 202, through ${name}, and so is each place in line`, async (t) => {
      const { shop, server, api } = await serveWorkshop(t, ONE, { instrument: true });
      shop.step = reply(200, { state: "working", text: "Begun." });
      const texts = numbered(4);
      const [first] = await submitInOrder(api, texts);
      await api.reaches(first, (task) => task.status_message === "Begun.");
      await upset(server);
      await assertWaits(api, await api.submit("later"));
      await shop.drain(5, 1);
      assert.deepEqual([shop.peak, shop.texts], [1, [...texts, "later"]]);
    });

    test(`by an open call, through ${name}`, async (t) => {
      const { shop, server, api } = await serveWorkshop(t, ONE, { instrument: true });
      shop.step = hold;
      const [first, second] = await submitInOrder(api, ["first", "second"]);
      await shop.call(first);
      shop.step = accept;
      await upset(server);
      await shop.call(first, 1);
      await shop.finish(first);
      await shop.call(second);
      assert.deepEqual(shop.texts, ["first", "first", "second"]);
    });
  }
});

describe("a slot is freed", { concurrency: true }, () => {
  for (const state of ["completed", "failed", "rejected", "input-required", "auth-required"]) {
    test(`by a turn that ends as ${state}`, async (t) => {
      const { shop, api } = await serveWorkshop(t, ONE);
      const [first, second, third] = await submitInOrder(api, numbered(3));
      await shop.finish(first, { state, text: "So." });
      await shop.call(second);
      await assertWaits(api, third);
    });
  }

  test("by a question, whose answer then waits behind those that came before it", async (t) => {
    const { shop, api } = await serveWorkshop(t, ONE);
    const [first, second, third] = await submitInOrder(api, ["first", "second", "third"]);
    await shop.finish(first, { state: "input-required", text: "Which?" });
    assert.equal((await api.post(`/a2a/tasks/${first}/messages`, { parts: restParts("answer") })).status, 202);
    await assertWaits(api, first);
    await shop.finish(second);
    await shop.finish(third);
    await shop.call(first, 1);
    assert.deepEqual([shop.peak, shop.texts], [1, ["first", "second", "third", "answer"]]);
  });

  test("by a cancel, but only once the agent has been told", async (t) => {
    const { shop, api } = await serveWorkshop(t, ONE);
    const first = await api.submit("first");
    await shop.call(first);
    shop.handler.scriptCancel(first, hold);
    assert.equal((await api.post(`/a2a/tasks/${first}/cancel`)).status, 200);
    const cancel = await shop.handler.cancel(first);
    const second = await api.submit("second");
    await assertWaits(api, second);
    cancel.reply(200);
    await shop.call(second);
  });

  test("by a cancel that the agent keeps refusing, after `heartbeat_seconds`", async (t) => {
    const { shop, api } = await serveWorkshop(t, { ...ONE, heartbeat_seconds: 3 });
    const [first, second] = await submitInOrder(api, ["first", "second"]);
    await shop.call(first);
    shop.handler.scriptCancel(first, ...Array(100).fill(reply(503)));
    await api.post(`/a2a/tasks/${first}/cancel`);
    await shop.call(second);
    assert.equal(shop.peak, 1);
  });

  test("by a cancel and a delete, though the agent has not yet answered the cancel", async (t) => {
    const { shop, api } = await serveWorkshop(t, ONE);
    const [first, second] = await submitInOrder(api, ["first", "second"]);
    await shop.call(first);
    shop.handler.scriptCancel(first, hold);
    await api.post(`/a2a/tasks/${first}/cancel`);
    const cancel = await shop.handler.cancel(first);
    assert.equal((await api.delete(`/a2a/tasks/${first}`)).status, 202);
    cancel.reply(200);
    await shop.call(second);
  });

  test("by a cancel of an open call to an agent with no `cancel_url`", async (t) => {
    const { shop, api } = await serveWorkshop(t, { ...ONE, cancel_url: undefined });
    shop.step = hold;
    const [first, second] = await submitInOrder(api, ["first", "second"]);
    await shop.call(first);
    await api.post(`/a2a/tasks/${first}/cancel`);
    await shop.call(second);
  });

  test("by a cancel at a model and at an A2A agent, which are stopped first", async (t) => {
    const mocks = await startMocks();
    t.after(mocks.close);
    const callers = await (await serve({ vars: { AGENTS: mocks.agents("", ONE) } }, t)).callers();
    for (const [kind, begun, isStopped] of [
      ["openai", begin("Half"), (call) => call.closed],
      ["a2a", (call) => call.open().write("Half"), (call) => call.task.calls.cancel.length > 0],
    ]) {
      const first = mocks[kind].script(begun);
      const second = mocks[kind].script((call) => call.answer(isStopped(first.calls[0]) ? "Alone" : "Crowded"));
      const ids = [await callers[kind].submit(first.prompt), await callers[kind].submit(second.prompt)];
      await callers[kind].showing(ids[0], "Half");
      await callers[kind].cancel(ids[0]);
      assert.equal(await callers[kind].answer(ids[1]), "Alone", kind);
    }
  });

  test("by a deadline, once the agent has been told", async (t) => {
    const { shop, api } = await serveWorkshop(t, { ...ONE, deadline_seconds: 2 });
    const [first, second] = await submitInOrder(api, ["first", "second"]);
    await shop.call(second);
    assert.equal(shop.peak, 1);
    assert.equal((await api.finished(first)).error.code, "DEADLINE_EXCEEDED");
  });

  test("by an ending that a crash follows at once", async (t) => {
    const { shop, server, api } = await serveWorkshop(t, ONE);
    const [first, second] = await submitInOrder(api, ["first", "second"]);
    await shop.finish(first);
    await server.restart();
    await shop.call(second);
  });
});
