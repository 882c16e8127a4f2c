// An `http` agent keeps steps with the `journal` of its updates, and gets them back in each request.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, describe, test } from "node:test";
import { assertCompleted, assertFailed, Client, listen, serve, textOf, until } from "../harness/index.mjs";

const scripts = new Map();
const agent = await listen(({ json, headers }, response) => {
  const { replies, calls } = scripts.get(json.message.parts[0].text);
  calls.push({ ...json, key: headers["idempotency-key"] });
  const updates = replies.shift();
  if (!updates) return response.writeHead(202).end();
  response.writeHead(200, { "content-type": "application/x-ndjson" });
  response.end(updates.map((update) => `${JSON.stringify(update)}\n`).join(""));
});
after(agent.close);
const server = await serve({ vars: { AGENTS: { wire: { kind: "http", url: agent.url, attempts: 2 } } } });
const caller = (await server.client()).a2a("wire");

/** Each reply is a stream of updates. One with no ending is a fault. After the last, it answers 202. */
function script(...replies) {
  const made = { text: randomUUID(), replies, calls: [] };
  scripts.set(made.text, made);
  return made;
}

describe("steps over the wire", { concurrency: true, timeout: 120_000 }, () => {
  test("come back after a fault, a question and a sleep, with the same message and key", async () => {
    const { text, calls } = script(
      [{ text: "One" }, { journal: { finished: "a", result: { n: 1 }, text: "One" } }, { text: " lost" }],
      [{ text: "One" }, { journal: { asking: "q" }, text: "Go on?" }],
      [{ text: "One" }, { journal: { sleeping: "nap", seconds: 0.1 } }],
      [{ text: "One" }, { text: ", two" }, { state: "completed" }],
    );
    const asked = await caller.send(text);
    assert.equal(textOf(asked.status.message), "Go on?");
    assertCompleted(await caller.send("Yes", { taskId: asked.id }), "One, two");
    const [a, question, nap] = calls[3].steps;
    assert.deepEqual(
      [a, textOf(question.result), nap],
      [{ name: "a", result: { n: 1 }, text: "One" }, "Yes", { name: "nap" }],
    );
    assert.deepEqual(
      calls.map(({ steps }) => steps?.length),
      [undefined, 1, 2, 3],
    );
    assert.equal(new Set(calls.map(({ key }) => key)).size, 1);
  });

  test("one that runs once fails the task when another call starts it", async () => {
    const starting = [{ journal: { starting: "charge" } }];
    assertFailed(await caller.send(script(starting, starting).text), "STEP_INTERRUPTED");
  });

  test("a callback stores one, and says what is wrong with a bad one", async () => {
    const { text, calls } = script();
    const id = await caller.submit(text);
    const { callback } = await until(() => calls[0]);
    const post = (update) => new Client(callback.url, callback.token).post(callback.url, update);
    for (const journal of [{}, { finished: "" }, { finished: "a", asking: "b" }, { seconds: -1 }, { done: "a" }]) {
      const { status, text } = await post({ journal });
      assert.deepEqual([status, text.includes("journal")], [400, true], text);
    }
    assert.equal((await post({ journal: { finished: "a", result: null } })).status, 200);
    assert.equal((await post({ journal: { sleeping: "nap", seconds: 0 } })).status, 200);
    assert.deepEqual((await until(() => calls[1])).steps, [{ name: "a", result: null }, { name: "nap" }]);
    await caller.cancel(id);
  });
});
