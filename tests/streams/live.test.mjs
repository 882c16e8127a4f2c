// An answer's text is shown before it is stored, and a crash that loses some misleads no reader.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { hold } from "../agents/mocks/scripted.mjs";
import { KINDS, startMocks } from "../agents/mocks/index.mjs";
import { growth, settled } from "../costs/workloads.mjs";
import {
  answerOf,
  collect,
  fold,
  HTTP,
  listen,
  readUntil,
  serve,
  storedText,
  textOf,
  until,
} from "../harness/index.mjs";

const mocks = await startMocks();
after(mocks.close);
const receiver = await listen((_request, response) => response.end());
after(receiver.close);
const vars = {
  AGENTS: { echo: { kind: "echo" }, ordered: { kind: "echo", ordered: true }, ...mocks.agents() },
  WEBHOOK_ALLOW_HOSTS: receiver.host,
};

const SPEECH = {
  openai: { say: (call, text) => call.say(text), finish: (call) => call.finish() },
  http: { say: (call, text) => call.event({ text }), finish: (call) => call.write("data: [DONE]\n\n") },
  a2a: {
    say: (call, text) => (call.task ?? call.open()).write(text),
    finish: (call) => call.task.become("COMPLETED"),
  },
};

/** A task whose agent says each piece when it is told to, and whose reader has it before the next. */
async function start(t, kind, fields) {
  const server = await serve({ vars, instrument: true }, t);
  const caller = (await server.callers())[kind];
  // An owner's first task makes the tables of the index, and of its conversations.
  await caller.api.a2a("ordered").send("Hello");
  await caller.api.a2a("echo").send("Hello");
  const before = await settled(server, caller.api, 1);
  const job = mocks[kind].script(hold);
  const { events } = await caller.sendStream(job.prompt, fields);
  const seen = await readUntil(events, () => true);
  const call = await job.call(0);
  async function say(...pieces) {
    for (const piece of pieces) {
      await SPEECH[kind].say(call, piece);
      seen.push(...(await readUntil(events, (event) => event.artifactUpdate)));
    }
  }
  async function finish() {
    await SPEECH[kind].finish(call);
    seen.push(...(await Array.fromAsync(events)));
  }
  return { server, caller, before, job, call, id: seen[0].task.id, events, seen, say, finish };
}

const readAll = async (stream) => Array.fromAsync((await stream).events);
const words = (count) => Array.from({ length: count }, (_, index) => `w\u00f6rd-${index}. `);

describe("live text", { concurrency: 3, timeout: 120_000 }, () => {
  for (const kind of KINDS) {
    test(`${kind}: 300 pieces are an event each and take few rows, and a stream resumes at any of them`, async (t) => {
      const { server, caller, before, id, seen, say, finish } = await start(t, kind);
      const [pieces, began] = [words(300), Date.now()];
      await say(...pieces.slice(0, 150));
      assert.equal(answerOf(await caller.get(id)), pieces.slice(0, 150).join(""));
      const early = collect(await caller.subscribe(id, seen[50].id));
      await say(...pieces.slice(150));
      await finish();
      // On a busy machine it may be stored many times, and be checked on by its queue.
      const allowance = Math.floor((Date.now() - began) / 10_000) * 4;
      const { rowsWritten } = growth(before, await settled(server, caller.api, 1));
      t.diagnostic(`${rowsWritten} rows`);
      assert.ok(rowsWritten <= 24 + allowance, `${rowsWritten} rows`);
      assert.equal(answerOf(fold(seen)), pieces.join(""));
      assert.ok(storedText(server, "TaskObject").includes(pieces.slice(1, 3).join("")), "the log holds joined text");

      assert.deepEqual((await early.ended).slice(1), seen.slice(51));
      for (const place of [5, 151, seen.length - 3]) {
        const [opening, ...later] = await readAll(caller.subscribe(id, seen[place].id));
        assert.deepEqual(
          [opening.id, answerOf(opening.task)],
          [seen[place].id, answerOf(fold(seen.slice(0, place + 1)))],
        );
        assert.deepEqual(later, seen.slice(place + 1));
      }
    });
  }

  for (const fault of ["restart", "resetObjects", "replaceObjects"]) {
    test(`${fault}: a reader who saw lost text gets a replacement, under ids that are new`, async (t) => {
      const { server, caller, job, id, seen, say } = await start(t, "openai");
      await say("Stored. ", "Lost. ", "Gone. ");
      const shown = await caller.api.get(`/a2a/tasks/${id}`);
      await server[fault]();
      const polled = await caller.api.get(`/a2a/tasks/${id}`, {
        headers: { "if-none-match": shown.headers.get("etag") },
      });
      assert.equal(polled.status, 200);
      const resumed = collect(await caller.subscribe(id, seen.at(-1).id));
      await (await job.call(1)).answer("Another ", "answer.");
      const [opening, ...later] = await resumed.ended;
      assert.ok([opening, ...later].every((event) => Number(event.id) > Number(seen.at(-1).id)));
      assert.equal(later[0].artifactUpdate.append, false);
      assert.equal(textOf(later[0].artifactUpdate.artifact), answerOf(opening.task));
      assert.deepEqual(fold([...seen, ...later]).artifacts, (await caller.get(id)).artifacts);
      assert.equal(await caller.answer(id), "Another answer.");
    });
  }

  test("an upstream's lost text comes back with the next poll", async (t) => {
    const { server, caller, call, id, events, seen, say } = await start(t, "a2a");
    await say("One ", "two ", "three ");
    await server.resetObjects();
    await call.task.finish("four");
    assert.equal(answerOf(fold([...seen, ...(await Array.fromAsync(events))])), "One two three four");
    assert.equal(await caller.answer(id), "One two three four");
  });

  test("it is stored within seconds, for a webhook too, and a cancel keeps it", async (t) => {
    const { server, caller, id, say } = await start(t, "openai");
    // The second piece is only in memory when the webhook comes, and is not its to hear of.
    await say("O", "ne ");
    await caller.addWebhook(id, { url: `${receiver.url}/${id}` });
    await say("two ", "three ");
    const delivered = () => receiver.requests.filter(({ path }) => path === `/${id}`).map(({ json }) => json);
    const deliveredText = () =>
      answerOf({ artifacts: delivered().flatMap((event) => event.artifactUpdate?.artifact ?? []) });
    await until(() => deliveredText() === "two three ", { timeout: 30_000 });
    await say("four");
    assert.equal(answerOf(await caller.cancel(id)), "One two three four");
    await server.restart();
    assert.equal(answerOf(await caller.get(id)), "One two three four");
    await until(() => deliveredText().endsWith("four"), { timeout: 30_000 });
  });

  test("a held poll returns for a piece", async (t) => {
    const { server, caller, id, say } = await start(t, "http");
    await say("One ", "two ");
    const poll = (headers) => caller.api.a2a("http", HTTP).request("GetTask", { id }, headers);
    const held = poll({ "if-none-match": (await poll()).headers.get("etag"), prefer: "wait=60" });
    await until(async () => (await server.stats()).openRequests === 1);
    await say("three");
    assert.match((await held).text, /One two three/);
  });

  test("a 64 KiB context id is not repeated for each piece", async (t) => {
    const { server, caller, call, id, events, seen } = await start(t, "a2a", { contextId: "c".repeat(64 * 1024) });
    const pieces = words(1000).map((word) => word.padEnd(200, "."));
    const rest = Array.fromAsync(events);
    for (const piece of pieces) await SPEECH.a2a.say(call, piece);
    await SPEECH.a2a.finish(call);
    const streams = [[...seen, ...(await rest)], await readAll(caller.subscribe(id, "1"))];
    for (const stream of streams) {
      assert.ok(answerOf(fold(stream)) === pieces.join(""), server.logs());
      assert.ok(stream.length < 40, `${stream.length} events`);
    }
  });
});
