// `ordered`: the turns of one caller, agent and context run one at a time, in the order accepted.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { startModel } from "../agents/mocks/model.mjs";
import { atOnce, restParts, serve, textOf, until } from "../harness/index.mjs";
import { assertWaits, FOR_A_MESSAGE, FOR_A_SLOT, numbered, serveWorkshop, submitInOrder } from "./workshop.mjs";

const TALK = { context_id: "talk" };
/** A model's history reaches this many tasks back. */
const MOST_EXCHANGES = 50;

const contentsOf = (call) => call.body.messages.map(({ content }) => content);
const answerTo = (text) => `Re: ${text}`;

/** A model that leaves its calls open until `flow()`, and from then on answers them all. */
async function serveModel(t, settings) {
  const calls = [];
  let isFlowing = false;
  const answer = (call) => call.answer(answerTo(contentsOf(call).at(-1)));
  const model = await startModel({
    fallback(call) {
      calls.push(call);
      return isFlowing && answer(call);
    },
  });
  t.after(model.close);
  const server = await serve({ vars: { AGENTS: { model: { ...model.settings, ...settings } } } }, t);
  function flow() {
    isFlowing = true;
    return Promise.all(calls.filter((call) => !call.closed).map(answer));
  }
  return { server, calls, flow, api: await server.client() };
}

/** What a model is sent for each of these messages, when it sees the exchanges before it. */
function conversationsOf(texts) {
  return texts.map((text, index) => {
    const earlier = texts.slice(0, index).slice(-MOST_EXCHANGES);
    return [...earlier.flatMap((past) => [past, answerTo(past)]), text];
  });
}

describe("a model", { concurrency: true }, () => {
  for (const [what, settings] of [
    ["by default", {}],
    ["with a cap", { max_concurrency: 2 }],
  ]) {
    test(`sees every earlier exchange of several quick messages ${what}`, async (t) => {
      const { api, calls, flow } = await serveModel(t, settings);
      const texts = numbered(4);
      const ids = await submitInOrder(api, texts, TALK);
      for (const id of ids.slice(1)) await assertWaits(api, id, FOR_A_MESSAGE);
      await flow();
      assert.equal(textOf((await api.finished(ids.at(-1))).result_message), answerTo(texts.at(-1)));
      assert.deepEqual(calls.map(contentsOf), conversationsOf(texts));
    });
  }

  test("sees the earlier exchanges though more than 50 messages wait behind them", async (t) => {
    const { api, calls, flow } = await serveModel(t);
    const texts = numbered(60);
    const ids = await submitInOrder(api, texts, TALK);
    await flow();
    await api.finished(ids.at(-1));
    assert.equal(calls.length, 60);
    for (const [index, expected] of conversationsOf(texts).entries()) {
      assert.deepEqual(contentsOf(calls[index]), expected, `message ${index}`);
    }
  });

  test("sees messages that were sent at once in the order that it answered them", async (t) => {
    const { api, calls, flow } = await serveModel(t);
    const ids = await atOnce(12, (index) => api.submit(`job ${index}`, TALK));
    await flow();
    for (const id of ids) await api.finished(id);
    const order = calls.map((call) => contentsOf(call).at(-1));
    assert.deepEqual(order.toSorted(), numbered(12).toSorted());
    assert.deepEqual(calls.map(contentsOf), conversationsOf(order));
  });

  test("sees every earlier exchange in order across kill -9", async (t) => {
    const { server, api, calls, flow } = await serveModel(t, { max_concurrency: 1 });
    const texts = numbered(5);
    const ids = await submitInOrder(api, texts.slice(0, 4), TALK);
    await until(() => calls[0]);
    await server.restart();
    ids.push(await api.submit(texts[4], TALK));
    await flow();
    await api.finished(ids.at(-1), { timeout: 45_000 });
    assert.deepEqual(calls.map(contentsOf), [[texts[0]], ...conversationsOf(texts)]);
  });

  for (const settings of [{ history_bytes: 0 }, { ordered: false }]) {
    test(`takes a context's messages at once with ${JSON.stringify(settings)}`, async (t) => {
      const { api, calls } = await serveModel(t, settings);
      await submitInOrder(api, numbered(3), TALK);
      await until(() => calls.length === 3);
    });
  }
});

describe("a conversation", { concurrency: true }, () => {
  test("with an `http` agent is not ordered by default", async (t) => {
    const { shop, api } = await serveWorkshop(t, {});
    await submitInOrder(api, numbered(3), TALK);
    await shop.called(3);
  });

  test("holds up no other context, caller or owner, and its waiting turns take no slot", async (t) => {
    const { shop, server } = await serveWorkshop(t, { ordered: true, max_concurrency: 5 });
    const api = await server.client({ org: "acme" });
    const ids = await submitInOrder(api, numbered(6), TALK);
    const others = [
      await api.submit("another context", { context_id: "other" }),
      await api.submit("no context"),
      await (await server.client({ org: "acme", sub: "colleague" })).submit("a colleague", TALK),
      await (await server.client({ org: "other" })).submit("a stranger", TALK),
    ];
    for (const id of [ids[0], ...others]) await shop.call(id);
    await assertWaits(api, ids[1], FOR_A_MESSAGE);
  });

  test("is not held up by a task that waits for input, whose answer then takes its turn", async (t) => {
    const { shop, api } = await serveWorkshop(t, { ordered: true });
    const [first, second] = await submitInOrder(api, ["first", "second"], TALK);
    await shop.finish(first, { state: "input-required", text: "Which?" });
    await shop.call(second);
    await api.post(`/a2a/tasks/${first}/messages`, { parts: restParts("answer") });
    await assertWaits(api, first, FOR_A_MESSAGE);
    await shop.finish(second);
    await shop.call(first, 1);
    assert.deepEqual([shop.peak, shop.texts], [1, ["first", "second", "answer"]]);
  });

  test("waits again for a task that a callback resumes from auth-required", async (t) => {
    const { shop, api } = await serveWorkshop(t, { ordered: true });
    const [first, second] = await submitInOrder(api, ["first", "second"], TALK);
    await shop.finish(first, { state: "auth-required", text: "Sign in." });
    await shop.finish(second);
    assert.equal((await shop.post(first, { text: "Signed in." })).status, 200);
    await api.reaches(first, (task) => task.status === "working" && !task.waiting_for);
    await assertWaits(api, await api.submit("third", TALK), FOR_A_MESSAGE);
  });

  test("goes on after a turn that fails or is cancelled", async (t) => {
    const { shop, api } = await serveWorkshop(t, { ordered: true });
    const [first, second, third] = await submitInOrder(api, numbered(3), TALK);
    await shop.finish(first, { state: "failed", text: "No." });
    await shop.call(second);
    await assertWaits(api, third, FOR_A_MESSAGE);
    await api.post(`/a2a/tasks/${second}/cancel`);
    await shop.call(third);
    assert.equal(shop.peak, 1);
  });

  test("keeps its order while its next turn waits for a slot, and says so", async (t) => {
    const { shop, server, api } = await serveWorkshop(t, { ordered: true, max_concurrency: 1 });
    const [first, second, third] = await submitInOrder(api, ["first", "second", "third"], TALK);
    const other = await (await server.client({ org: "other" })).submit("other");
    await shop.finish(first);
    await shop.call(other);
    await api.reaches(second, (task) => FOR_A_SLOT.test(task.status_message));
    await assertWaits(api, third, FOR_A_MESSAGE);
    for (const id of [other, second, third]) await shop.finish(id);
    assert.deepEqual([shop.peak, shop.texts], [1, ["first", "other", "second", "third"]]);
  });
});
