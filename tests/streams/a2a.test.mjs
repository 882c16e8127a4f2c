// Streams of standard A2A: what they carry, when they close, and how they resume.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, describe, test } from "node:test";
import {
  answerOf,
  BINDINGS,
  counted,
  fold,
  LEGACY,
  legacyParams,
  readUntil,
  startPuppet,
  startServer,
  stateOf,
  textOf,
  userMessage,
} from "../harness/index.mjs";

const puppet = await startPuppet();
const AGENTS = { ...puppet.agents, hasty: { ...puppet.agents.puppet, deadline_seconds: 1 } };
const server = await startServer({ vars: { AGENTS } });
after(() => Promise.all([server.stop(), puppet.close()]));
const api = await server.client();

const all = async (opening) => Array.fromAsync((await opening).events);
const tenChunks = (_event, seen) => seen.filter((event) => event.artifactUpdate).length === 10;
const outcome = (task) => ({ status: task.status, artifacts: task.artifacts ?? [] });

/** What a stream adds up to, less the closing message with which a 1.0 stream repeats its pieces. */
function folded(events) {
  const { status, artifacts } = fold(events);
  const { message, ...bare } = status;
  const isRecap = events.at(-1).statusUpdate && textOf(message) === answerOf({ artifacts });
  return { status: isRecap ? bare : status, artifacts };
}

function assertClosesWith(events, state, binding) {
  assert.ok(events.at(-1).statusUpdate);
  assert.equal(stateOf(events.at(-1)), state);
  const finals = events.filter((event) => event.final);
  assert.deepEqual(finals, binding === LEGACY ? [events.at(-1)] : []);
}

describe("streams", { concurrency: true, timeout: 90_000 }, () => {
  for (const binding of BINDINGS) {
    const echo = api.a2a("echo", binding);
    const driven = api.a2a("puppet", binding);

    describe(binding, () => {
      test("a send streams the Task, each chunk and the ending, with rising ids", async () => {
        const events = await all(echo.sendStream("/count 3"));
        const chunks = events.flatMap((event) => event.artifactUpdate ?? []);
        assert.deepEqual(
          chunks.map(({ artifact, append = false, lastChunk = false }) => [artifact.parts, append, lastChunk]),
          [
            [[{ text: "1 " }], false, false],
            [[{ text: "2 " }], true, false],
            [[{ text: "3 " }], true, false],
            [[{ text: "" }], true, true],
          ],
        );
        assertClosesWith(events, "completed", binding);
        assert.deepEqual(folded(events), outcome(await echo.get(events[0].task.id)));
        events.reduce((previous, { id }) => (assert.ok(Number(id) > previous, id), Number(id)), -1);
      });

      test("a send's stream closes on a question, and the answer streams the next turn", async () => {
        const first = await all(echo.sendStream("/ask"));
        assertClosesWith(first, "input-required", binding);
        const second = await all(echo.sendStream("blue", { taskId: first[0].task.id }));
        assertClosesWith(second, "completed", binding);
        assert.equal(answerOf(fold(second)), "blue");
      });

      test("a subscription to a waiting task stays open through the next turn", async () => {
        const { id } = await echo.send("/ask");
        const subscription = await echo.subscribe(id);
        await echo.send("blue", { taskId: id });
        const events = await all(subscription);
        assert.equal(stateOf(events[0]), "input-required");
        assertClosesWith(events, "completed", binding);
        assert.equal(answerOf(fold(events)), "blue");
      });

      test("failure, a deadline and cancellation each close the stream", async () => {
        assertClosesWith(await all(echo.sendStream("/fail")), "failed", binding);
        assertClosesWith(await all(api.a2a("hasty", binding).sendStream("work")), "failed", binding);
        const { id } = await echo.start("/sleep 600");
        const subscription = await echo.subscribe(id);
        await echo.cancel(id);
        assertClosesWith(await all(subscription), "canceled", binding);
      });

      test("a repeated streaming send of a finished task gives its answer and closes", async () => {
        const params = { message: userMessage("/count 3") };
        const first = await all(echo.stream("SendStreamingMessage", params));
        const again = await all(echo.stream("SendStreamingMessage", params));
        assert.equal(again[0].task.id, first[0].task.id);
        assert.deepEqual(folded(again), folded(first));
      });

      for (const resume of [true, false]) {
        test(`dropped at chunk 10 of 100, ${resume ? "with" : "without"} Last-Event-ID`, async () => {
          const first = await driven.sendStream(randomUUID());
          const [opening] = await readUntil(first.events, () => true);
          const turn = await puppet.turn(opening.task.id);
          const write = async (from, to) => {
            for (let number = from; number <= to; number++) await turn.append(`${number} `);
          };
          await write(1, 20);
          const last = (await readUntil(first.events, tenChunks)).at(-1);
          first.close();
          // The agent goes on writing while the subscription opens.
          const [second] = await Promise.all([
            driven.subscribe(turn.taskId, resume ? last.id : undefined),
            write(21, 100),
          ]);
          await turn.complete();
          const events = await all(second);
          if (resume) assert.equal(answerOf(events[0].task), counted(10));
          assert.equal(answerOf(fold(events)), counted(100));
          assertClosesWith(events, "completed", binding);
        });
      }

      test("a finished task resumes from any of its events", async () => {
        const whole = await all(echo.sendStream("/count 5"));
        for (const [index, { id }] of whole.entries()) {
          const [opening, ...later] = await all(echo.subscribe(whole[0].task.id, id));
          assert.deepEqual(outcome(opening.task), folded(whole.slice(0, index + 1)));
          assert.deepEqual(later, whole.slice(index + 1));
        }
      });

      test("a poll equals the folded stream, however the agent writes its artifacts", async () => {
        const { id } = await driven.start("work");
        const subscription = await driven.subscribe(id);
        const turn = await puppet.turn(id);
        const write = (artifactId, text, fields) =>
          turn.update({ artifacts: [{ artifactId, parts: [{ text }], ...fields }] });
        await write("a", "a1", { append: true, name: "First" });
        await write("b", "draft", { metadata: { draft: true } });
        await write("a", "a2", { append: true });
        await write("b", "more", { append: true });
        await write("b", "b1");
        await write("a", "a3", { append: true, metadata: { tokens: 3 } });
        await turn.complete();
        const task = await driven.get(id);
        assert.deepEqual(task.artifacts, [
          {
            artifactId: "a",
            name: "First",
            parts: [{ text: "a1a2a3" }],
            metadata: { tokens: 3 },
          },
          { artifactId: "b", parts: [{ text: "b1" }] },
        ]);
        assert.deepEqual(folded(await all(subscription)), outcome(task));
      });
    });
  }

  test("subscribers on every binding get the same events", async () => {
    const { id } = await api.a2a().send("/ask");
    const subscriptions = await Promise.all(BINDINGS.map((binding) => api.a2a("echo", binding).subscribe(id)));
    await api.a2a().send("blue", { taskId: id });
    const streams = await Promise.all(subscriptions.map(all));
    const digest = (events) => [events.map((event) => event.id), fold(events)];
    for (const events of streams) assert.deepEqual(digest(events), digest(streams[0]));
  });

  test("a Last-Event-ID that the task never issued is refused", async () => {
    const echo = api.a2a();
    const { id } = await echo.send("/ask");
    for (const lastEventId of ["junk", "-1", "999999"]) {
      const text = await echo.refuses("INVALID_PARAMS", "SubscribeToTask", { id }, { "last-event-id": lastEventId });
      assert.match(text, /Last-Event-ID/);
    }
  });

  test("an idle stream has heartbeats, with no blank line for a client to read as an event", async () => {
    const params = legacyParams("SendStreamingMessage", { message: userMessage("/sleep 600") });
    const response = await fetch(`${server.url}/a2a/agents/echo`, {
      method: "POST",
      headers: { authorization: `Bearer ${api.token}`, "content-type": "application/json" },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "message/stream", params }),
    });
    assert.match(response.headers.get("cache-control"), /no-(cache|store)/);
    let text = "";
    for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
      text += chunk;
      if (text.split(": ping\n").length > 2) break;
    }
    assert.match(text, /\n\n: ping\n: ping\n$/);
  });
});
