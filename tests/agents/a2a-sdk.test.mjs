// The `a2a` kind in front of real servers on the official Python SDK, 1.x and 0.3.x, on each binding
// that the kind speaks, with and without streaming.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, describe, test } from "node:test";
import { assertCompleted, assertFailed, fold, startServer, stateOf, textOf, until } from "../harness/index.mjs";
import { startSdkAgent } from "./sdk/server.mjs";

const [sdk1, sdk03] = await Promise.all([startSdkAgent("1"), startSdkAgent("03")]);
const upstreams = [
  ["v1", sdk1, "jsonrpc"],
  ["v1", sdk1, "rest"],
  ["v03", sdk03, "jsonrpc"],
].flatMap(([version, sdk, binding]) =>
  ["streaming", "polling"].map((mode) => ({ name: `${version}-${binding}-${mode}`, sdk, path: `/${binding}-${mode}` })),
);
const AGENTS = Object.fromEntries(upstreams.map(({ name, sdk, path }) => [name, { kind: "a2a", url: sdk.url + path }]));
const server = await startServer({ vars: { AGENTS } });
const callers = await server.callers();
after(() => Promise.all([server.stop(), sdk1.stop(), sdk03.stop()]));

/** Starts `hold` or `pause`, and waits until the upstream's progress shows in our task. */
async function startHeld(command, { name, sdk }) {
  const agent = callers[name];
  const label = randomUUID();
  const text = `${command} ${label}`;
  const id = await agent.submit(text);
  if (command === "pause") await agent.showing(id, "before ");
  else await agent.when(id, (task) => textOf(task.status.message) === "Looking it up.");
  return { agent, sdk, id, text, release: () => sdk.release(label) };
}

describe("an agent on the Python SDK", { concurrency: true }, () => {
  for (const upstream of upstreams) {
    const { name, sdk } = upstream;
    const agent = callers[name];

    describe(name, { concurrency: true }, () => {
      test("lends its skills to our card, and not its address", async () => {
        // Our card is served without the skills while the upstream is too busy to give them quickly.
        const card = await until(async () => {
          const reply = await agent.api.get(`/a2a/agents/${name}/.well-known/agent-card.json`);
          return reply.json.skills.some((skill) => skill.name === "Tide tables") && reply;
        });
        assert.ok(!card.text.includes(new URL(sdk.url).host));
      });

      test("answers, and our stream adds up to our task", async () => {
        const stream = await agent.watch("tide noon");
        const events = await stream.ended;
        const task = await agent.get(stream.id);
        assertCompleted(task, "High water at noon");
        assert.deepEqual(fold(events).artifacts, task.artifacts);
        assert.deepEqual(task.history.map(textOf), ["tide noon"]);
      });

      test("answers with a bare message", async () => {
        assert.equal(await agent.answer(await agent.submit("message this")), "Just this");
      });

      test("passes on data, files and artifact metadata", async () => {
        const task = await agent.send("files");
        assertCompleted(task);
        const file = { raw: "AP8Q", filename: "tide.bin", mediaType: "application/octet-stream" };
        const parts = [{ data: { metres: 4.5 } }, file];
        assert.deepEqual(task.artifacts, [{ artifactId: "report", name: "Report", metadata: { unit: "m" }, parts }]);
      });

      test("asks a question, and gets the answer in the same task", async () => {
        const [question, answer] = [`ask ${randomUUID()}`, `tide ${randomUUID()}`];
        const asked = await agent.send(question);
        assert.equal(stateOf(asked), "input-required");
        const task = await agent.send(answer, { taskId: asked.id });
        assertCompleted(task, answer.replace("tide", "High water at"));
        assert.deepEqual(task.history.map(textOf), [question, "Which harbour?", answer]);
        assert.equal((await sdk.run(answer)).taskId, (await sdk.run(question)).taskId);
      });

      test("fails and rejects with its own words", async () => {
        assert.match(assertFailed(await agent.send("fail"), "AGENT_ERROR"), /gauge is broken/);
        const rejected = await agent.send("reject");
        assert.equal(stateOf(rejected), "rejected");
        assert.match(textOf(rejected.status.message), /Lakes have no tides/);
      });

      test("is told of a cancel", async () => {
        const { id, text } = await startHeld("hold", upstream);
        assert.equal(stateOf(await agent.cancel(id)), "canceled");
        await sdk.cancelled((await sdk.run(text)).taskId);
      });
    });
  }
});

test("after a crash of the Worker, each task is re-attached and not sent again", async () => {
  const held = await Promise.all(upstreams.map((upstream) => startHeld("pause", upstream)));
  await server.kill();
  await server.start();
  await Promise.all(held.map(({ release }) => release()));
  for (const { agent, sdk, id, text } of held) {
    assertCompleted(await agent.settled(id), "before after");
    assert.equal((await sdk.runs(text)).length, 1);
  }
});

test("when the upstream restarts and loses a task, ours is retried or fails", async () => {
  const startAll = (command) => Promise.all(upstreams.map((each) => startHeld(command, each)));
  const [silent, begun] = await Promise.all([startAll("hold"), startAll("pause")]);
  const firstRuns = await Promise.all(silent.map(({ sdk, text }) => sdk.run(text)));
  // The Worker is down meanwhile, so that a slow start of Python uses none of its attempts.
  await server.kill();
  await Promise.all([sdk1.restart(), sdk03.restart()]);
  await server.start();
  await Promise.all(silent.map(({ release }) => release()));

  for (const [index, { agent, sdk, id, text }] of silent.entries()) {
    assertCompleted(await agent.settled(id), "released");
    assert.equal((await sdk.run(text)).messageId, firstRuns[index].messageId);
  }
  for (const { agent, sdk, id, text } of begun) {
    const reason = assertFailed(await agent.settled(id), "AGENT_ERROR", "AGENT_UNAVAILABLE");
    assert.match(reason, /lost|no longer/i);
    assert.deepEqual(await sdk.runs(text), []);
  }
});
