// `max_waiting`: a full queue refuses an owner's send, and keeps nothing of it.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  a2aRequest,
  agentOsMessage,
  agentOsRequest,
  atOnce,
  BINDINGS,
  restError,
  restParts,
  restSend,
  storedText,
  until,
  userMessage,
  WAIT,
} from "../harness/index.mjs";
import { assertWaits, FOR_A_MESSAGE, serveWorkshop, submitInOrder } from "./workshop.mjs";

const room = (max_waiting) => ({ max_concurrency: 1, max_waiting });
const keyed = (key) => ({ headers: { "idempotency-key": key } });

function assertFull(reply, name) {
  assert.equal(reply.status, 429, `${name}: ${reply.status} ${reply.text}`);
  // AgentOS errors have no codes.
  assert.match(reply.text, name.startsWith("AgentOS") ? /is busy/ : /QUEUE_FULL/, `${name}: ${reply.text}`);
  assert.match(reply.headers.get("retry-after"), /^[1-9]\d*$/, name);
}

/** A queue hears of an ending just after the task's readers do. */
function untilAccepted(send) {
  return until(async () => {
    const reply = await send();
    return reply.status !== 429 && reply;
  });
}

describe("a full queue", { concurrency: true }, () => {
  test("takes exactly `max_waiting` of each owner's sends at once, and stores and lists no other", async (t) => {
    const { shop, server, api } = await serveWorkshop(t, room(3));
    await api.submit("first");
    const owners = await atOnce(2, (index) => server.client({ org: `org ${index}` }));
    const send = async (client, text) => ({ text, reply: await client.post("/a2a/tasks", restSend(text)) });
    const outcomes = await atOnce(2, (owner) => atOnce(15, (index) => send(owners[owner], `<${owner} ${index}>`)));

    for (const [owner, sends] of outcomes.entries()) {
      const accepted = sends.filter(({ reply }) => reply.status === 202).map(({ reply }) => reply.json.id);
      assert.equal(accepted.length, 3);
      await until(async () => {
        const { tasks } = (await owners[owner].get("/a2a/tasks")).json;
        assert.deepEqual(tasks.map(({ id }) => id).toSorted(), accepted.toSorted());
        return true;
      });
    }
    const stored = storedText(server);
    for (const { text, reply } of outcomes.flat()) {
      if (reply.status !== 202) assertFull(reply, text);
      assert.equal(stored.includes(text), reply.status === 202, text);
    }
    assert.equal(server.storage().filter(({ className }) => className === "TaskObject").length, 7);
    await shop.drain(7, 1);
  });

  const SENDS = {
    REST: { path: "/a2a/tasks", body: restSend("more") },
    ...Object.fromEntries(
      ["message:send", "message:stream"].map((action) => [
        `AgentOS ${action}`,
        agentOsRequest(action, { message: agentOsMessage("more") }, "shop"),
      ]),
    ),
    ...Object.fromEntries(
      BINDINGS.flatMap((binding) =>
        ["SendMessage", "SendStreamingMessage"].map((operation) => [
          `${binding} ${operation}`,
          a2aRequest(binding, "shop", operation, { message: userMessage("more") }),
        ]),
      ),
    ),
  };
  test("answers 429 with Retry-After in every dialect", async (t) => {
    const { api } = await serveWorkshop(t, room(0));
    await api.submit("first");
    for (const [name, { path, body, headers }] of Object.entries(SENDS)) {
      assertFull(await api.post(path, body, { headers }), name);
    }
  });

  test("of no places takes a send whenever a slot is free, also one that it refused", async (t) => {
    const { shop, api } = await serveWorkshop(t, room(0));
    const first = await api.submit("first");
    const send = () => api.post("/a2a/tasks", restSend("second"), keyed("second"));
    assert.equal(restError(await send(), 429).code, "QUEUE_FULL");
    await shop.finish(first);
    const reply = await untilAccepted(send);
    assert.deepEqual([reply.status, reply.headers.get("idempotent-replayed")], [202, null]);
    await shop.call(reply.json.id);
  });

  for (const ordered of [false, true]) {
    test(`of no places never refuses a caller who waits for each answer, with ordered = ${ordered}`, async (t) => {
      const { shop, api } = await serveWorkshop(t, { ...room(0), ordered });
      shop.step = (call) => call.answer("Done.");
      const statuses = [];
      for (let count = 0; count < 40; count++) {
        statuses.push((await api.post("/a2a/tasks", restSend("work", { context_id: "talk" }), WAIT)).status);
      }
      assert.deepEqual(new Set(statuses), new Set([200]), statuses.join());
    });
  }

  test("does not refuse a repeat of a send that it took, even many at once", async (t) => {
    const { api } = await serveWorkshop(t, room(1));
    await api.submit("first");
    const send = () => api.post("/a2a/tasks", restSend("second"), keyed("second"));
    const replies = [...(await atOnce(10, send)), await send()];
    assert.deepEqual(new Set(replies.map(({ status }) => status)), new Set([202]));
    assert.equal(new Set(replies.map(({ json }) => json.id)).size, 1);
    assertFull(await api.post("/a2a/tasks", restSend("third")), "another send");
  });

  test("has room again when a waiting task is cancelled", async (t) => {
    const { api } = await serveWorkshop(t, room(1));
    const [, second] = await submitInOrder(api, ["first", "second"]);
    const send = () => api.post("/a2a/tasks", restSend("third"));
    assertFull(await send(), "third");
    await api.post(`/a2a/tasks/${second}/cancel`);
    await assertWaits(api, (await untilAccepted(send)).json.id);
  });

  test("refuses an answer to a question, which can be sent again", async (t) => {
    const { shop, api } = await serveWorkshop(t, room(1));
    const [first, second] = await submitInOrder(api, ["first", "second"]);
    await shop.finish(first, { state: "input-required", text: "Which?" });
    await shop.call(second);
    const third = await api.submit("third");
    const asked = await api.waiting(first);
    const answer = () => api.post(`/a2a/tasks/${first}/messages`, { parts: restParts("Blue") }, keyed("answer"));
    assertFull(await answer(), "the answer");
    assert.deepEqual(await api.waiting(first), asked);

    await shop.finish(second);
    await shop.call(third);
    assert.equal((await answer()).status, 202);
    assert.equal((await answer()).status, 202, "a repeat of the answer that filled the queue");
    await shop.finish(third);
    await shop.call(first, 1);
    assert.deepEqual(shop.texts, ["first", "second", "third", "Blue"]);
  });

  test("counts a turn that waits for an earlier message, and a refused one holds up no other", async (t) => {
    const { shop, api } = await serveWorkshop(t, { ...room(1), ordered: true });
    const talk = { context_id: "talk" };
    const [first, second] = await submitInOrder(api, ["first", "second"], talk);
    await assertWaits(api, second, FOR_A_MESSAGE);
    assertFull(await api.post("/a2a/tasks", restSend("refused", talk)), "a third message");
    await shop.finish(first);
    await shop.call(second);
    const third = await api.submit("third", talk);
    await shop.finish(second);
    await shop.call(third);
    assert.deepEqual(shop.texts, ["first", "second", "third"]);
  });
});
