// The `a2a` kind finds the whole answer, once, wherever an upstream puts it.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, describe, test } from "node:test";
import { assertCompleted, assertFailed, serve, stateOf, textOf, until } from "../harness/index.mjs";
import { reply } from "./mocks/scripted.mjs";
import { open, startUpstream } from "./mocks/upstream.mjs";

const upstreams = {
  "v1-streaming": await startUpstream(),
  "v1-polling": await startUpstream({ streaming: false }),
  "v03-streaming": await startUpstream({ version: "0.3" }),
  "v03-polling": await startUpstream({ version: "0.3", streaming: false }),
};
after(() => Promise.all(Object.values(upstreams).map((each) => each.close())));
const AGENTS = Object.fromEntries(Object.entries(upstreams).map(([name, { settings }]) => [name, settings]));
const server = await serve({ vars: { AGENTS } });
const callers = await server.callers();

const WHOLE = "The ferry leaves at nine.";
const PIECES = ["The ferry", " leaves", " at nine."];
const THOUGHT = { text: "Let me think.", metadata: { adk_thought: true } };

const said = (text, messageId = randomUUID()) => ({ messageId, role: "ROLE_AGENT", parts: [{ text }] });
const artifact = (...parts) => ({ artifactId: "answer", parts });

/** A step that opens a task and runs `work(task, call)`. */
const working = (work) => (call) => work(call.open(), call);

async function emitAll(call, messages) {
  for (const message of messages) await call.emit({ message });
}

function cases(name) {
  const [upstream, agent] = [upstreams[name], callers[name]];

  async function run(...steps) {
    const job = upstream.script(...steps);
    const task = await agent.send(job.prompt);
    assertCompleted(task);
    assert.equal(job.calls.length, steps.length);
    const { json } = await agent.api.get(`/a2a/tasks/${task.id}`);
    return { task, texts: json.result_message.parts.map((part) => part.text) };
  }

  function gives(what, texts, ...steps) {
    test(what, async () => assert.deepEqual((await run(...steps)).texts, texts));
  }

  const outputs = (...chunks) =>
    working(async (task) => {
      for (const [chunk, flags] of chunks) await task.output(chunk, flags);
      await task.become("COMPLETED");
    });

  test("appends chunks, which our Task holds as one part", async () => {
    const chunks = PIECES.map((text, index) => [artifact({ text }), { append: index > 0 }]);
    const { task, texts } = await run(outputs(...chunks));
    assert.deepEqual([task.artifacts[0].parts, texts], [[{ text: WHOLE }], [WHOLE]]);
  });

  for (const apart of [
    ["Total: 12", "34 skipped"],
    ["First line.\n", "Second line."],
  ]) {
    const parts = apart.map((text) => ({ text }));
    gives(`gives the parts ${JSON.stringify(apart)}, which stay apart`, apart, outputs([artifact(...parts)]));
  }

  gives("puts a thought before its answer", [WHOLE], outputs([artifact(THOUGHT, { text: WHOLE })]));
  gives(
    "appends its answer to a thought",
    [WHOLE],
    outputs([artifact(THOUGHT)], [artifact({ text: WHOLE }), { append: true }]),
  );
  gives(
    "gives a thought an artifact of its own",
    [WHOLE],
    outputs([{ artifactId: "thoughts", parts: [THOUGHT] }], [artifact({ text: WHOLE })]),
  );

  gives(
    "says its artifact again in its closing message",
    [WHOLE],
    working((task) => task.write(WHOLE).then(() => task.become("COMPLETED", WHOLE))),
  );

  for (const [what, history] of [
    ["one message", [said(WHOLE)]],
    ["a remark and then a message", [said("Looking into it."), said(WHOLE)]],
    ["a remark and then chunks", [said("Looking into it."), ...PIECES.map((text) => said(text))]],
  ]) {
    gives(
      `has its answer only in its history, as ${what}`,
      [WHOLE],
      working((task) => {
        task.history = history;
        return task.become("COMPLETED");
      }),
    );
  }

  gives(
    "has its artifact only in GetTask",
    [WHOLE],
    working((task) => {
      task.artifacts.push(artifact({ text: WHOLE }));
      return task.become("COMPLETED");
    }),
  );

  test("answers a question in its history, and the question is no part of the answer", async () => {
    const job = upstream.script(
      working((task) => task.become("INPUT_REQUIRED", "Which pier?")),
      working((task, call) => {
        task.history = [said("Which pier?"), call.message, said(WHOLE)];
        return task.become("COMPLETED");
      }),
    );
    const { id } = await agent.send(job.prompt);
    await agent.send("Pier 2", { taskId: id });
    assert.equal(await agent.answer(id), WHOLE);
  });

  test("gives only thoughts, which is no answer", async () => {
    const task = await agent.send(upstream.script(outputs([artifact(THOUGHT)])).prompt);
    assert.match(assertFailed(task, "INVALID_AGENT_RESPONSE"), /thought|reasoning/);
  });

  if (name.endsWith("polling")) return;

  gives(
    "streams only the start of its artifact",
    [WHOLE],
    working(async (task) => {
      await task.write(PIECES[0]);
      task.artifacts = [artifact({ text: WHOLE })];
      await task.become("COMPLETED");
    }),
  );

  gives(
    "stores only the last chunk that it streamed",
    [WHOLE],
    working(async (task) => {
      for (const text of PIECES) await task.write(text);
      task.artifacts = [artifact({ text: PIECES.at(-1) })];
      await task.become("COMPLETED");
    }),
  );

  gives(
    "stores only the last chunk that it streamed, and is away for the first looks at its task",
    [WHOLE],
    working(async (task) => {
      for (const text of PIECES) await task.write(text);
      task.artifacts = [artifact({ text: PIECES.at(-1) })];
      task.faults.get.push(...Array(3).fill(reply(503)));
      await task.become("COMPLETED");
    }),
  );

  gives(
    "streams an artifact and forgets its task",
    [WHOLE],
    working(async (task, call) => {
      call.upstream.tasks.delete(task.id);
      await task.finish(WHOLE);
    }),
  );

  gives(
    "streams its answer as progress notes, and completes with no message",
    [WHOLE],
    working(async (task) => {
      await task.become("WORKING", WHOLE);
      task.history = [task.status.message];
      await task.become("COMPLETED");
    }),
  );

  for (const [what, messages] of [
    ["their own ids", PIECES.map((text) => said(text))],
    ["one id", PIECES.map((text) => said(text, "m"))],
    ["one id and a text that grows", ["The ferry", "The ferry leaves", WHOLE].map((text) => said(text, "m"))],
    ["the whole text last", [...PIECES, WHOLE].map((text) => said(text))],
    ["the user's own first", [{ ...said("When?"), role: "ROLE_USER" }, said(WHOLE)]],
    ["the id of a task that it does not have", [{ ...said(WHOLE), taskId: "gone" }]],
  ]) {
    gives(`streams bare Messages with ${what}`, [WHOLE], (call) => emitAll(call, messages).then(() => call.end()));
  }

  gives("streams only a remark that names its task", [WHOLE], async (call) => {
    const task = call.openSilently();
    await call.emit({ message: { ...said("Looking into it"), taskId: task.id } });
    call.end();
    await task.finish(WHOLE);
  });

  test("breaks its stream of bare Messages, and is asked again", async () => {
    const broken = (call) => call.emit({ message: said("The ferry") }).then(() => call.drop());
    assert.deepEqual((await run(broken, (call) => call.bareMessage(WHOLE))).texts, [WHOLE]);
  });

  for (const [what, answer, messages] of [
    ["chunks with one id", WHOLE, PIECES.map((text) => said(text, "m"))],
    ["chunks and then the whole text", WHOLE, [...PIECES, WHOLE].map((text) => said(text))],
    ["a remark and the answer", WHOLE, [said("Looking into it."), said(WHOLE)]],
    ["a remark and an answer that starts with a digit", "9:00.", [said("Looking into it."), said("9:00.")]],
    ["a remark and an answer in Chinese", "九点开船。", [said("正在查询。"), said("九点开船。")]],
    ["a remark and chunks", WHOLE, [said("Looking into it."), ...PIECES.map((text) => said(text))]],
  ]) {
    gives(
      `streams Messages within a task: ${what}`,
      [answer],
      working((task, call) => emitAll(call, messages).then(() => task.become("COMPLETED"))),
    );
  }

  gives(
    "streams Messages with one id, a final status, and then the Task with its history",
    [WHOLE],
    working(async (task, call) => {
      for (const text of PIECES) await call.emit({ message: said(text, "m") });
      task.stream = undefined;
      await task.become("COMPLETED");
      await call.emit({ statusUpdate: { taskId: task.id, contextId: task.contextId, status: task.status } });
      await call.emit({ task: { ...task.snapshot, history: [said(WHOLE, "m")] } });
      call.end();
    }),
  );

  gives(
    "streams its answer as a Message, and is away for the first looks at its task",
    [WHOLE],
    working(async (task, call) => {
      task.faults.get.push(...Array(3).fill(reply(503)));
      await call.emit({ message: said(WHOLE) });
      await task.become("COMPLETED");
    }),
  );

  gives(
    "streams its answer as a Message, closes, and marks its task completed later",
    [WHOLE],
    working(async (task, call) => {
      await call.bareMessage(WHOLE);
      await until(() => task.calls.get.length > 1);
      await task.become("COMPLETED");
    }),
  );

  test("streams a remark and closes, and is followed to its real end", async () => {
    const job = upstream.script(open);
    const id = await agent.submit(job.prompt);
    const call = await job.call(0);
    await call.bareMessage("Looking into it");
    const remarked = await agent.when(id, (task) => textOf(task.status.message) === "Looking into it");
    assert.equal(stateOf(remarked), "working");
    await call.task.finish(WHOLE);
    assert.equal(await agent.answer(id), WHOLE);
  });

  test("streams a remark and closes, and then fails", async () => {
    const job = upstream.script(
      working((task, call) => call.bareMessage("Looking into it").then(() => task.become("FAILED", "No ferries."))),
    );
    const task = await agent.send(job.prompt);
    assert.deepEqual([stateOf(task), textOf(task.status.message)], ["failed", "No ferries."]);
  });
}

describe("an upstream that", { concurrency: true }, () => {
  for (const name of Object.keys(upstreams)) describe(name, { concurrency: true }, () => cases(name));
});
