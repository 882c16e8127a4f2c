// Agno's A2AClient and RemoteAgent, which can read a card, send and stream.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, describe, test } from "node:test";
import { counted, startPuppet, startServer } from "../harness/index.mjs";
import { startBridge } from "./drivers/bridge.mjs";

const puppet = await startPuppet();
const echo = { kind: "echo", name: "Parrot", description: "Repeats." };
const server = await startServer({ vars: { AGENTS: { ...puppet.agents, echo } } });
after(() => Promise.all([server.stop(), puppet.close()]));
const api = await server.client();

function connect(agent, protocol) {
  const url = `${server.url}/a2a/agents/${agent}/`;
  const bridge = startBridge("agno", "agno_clients.py", { url, token: api.token, protocol });
  after(bridge.close);
  const all = (operation, params) => Array.fromAsync(bridge.perform(operation, params));
  return { all, warnings: bridge.warnings, call: async (operation, params) => (await all(operation, params))[0] };
}

const joined = (events, accept) =>
  events
    .filter(accept)
    .map(({ content }) => content)
    .join("");
const streamedText = (events) => joined(events, (event) => event.event_type === "content");

describe("Agno", { concurrency: true, timeout: 120_000 }, () => {
  describe("on its default protocol, the AgentOS dialect", () => {
    const { all, call, warnings } = connect("echo", "rest");
    const driven = connect("puppet", "rest");

    test("both clients read the card, with no token", async () => {
      assert.equal((await call("card")).name, "Parrot");
      assert.deepEqual(await call("describe"), { name: "Parrot", description: "Repeats." });
    });

    test("A2AClient gets the answer once, in the context that it named", async () => {
      const result = await call("send", { message: "/count 3", context_id: "chat", user_id: "user" });
      assert.deepEqual([result.status, result.content, result.context_id], ["completed", counted(3), "chat"]);
    });

    test("A2AClient sends a file that has no media type", async () => {
      const url = `${server.url}/healthz`;
      const { task_id: id } = await call("send", { message: "read this", files: [url] });
      assert.deepEqual((await api.a2a().get(id)).artifacts[0].parts, [{ text: "read this" }, { url }]);
    });

    test("A2AClient streams the answer once, and the Task comes last", async () => {
      const events = await all("stream", { message: "/count 20" });
      assert.equal(streamedText(events), counted(20));
      assert.deepEqual([events.at(-1).event_type, events.at(-1).content], ["task", counted(20)]);
    });

    test("A2AClient sees a failure, a question and a refusal for what they are", async () => {
      assert.equal((await call("send", { message: "/fail" })).status, "failed");
      const asked = await call("send", { message: "/ask" });
      assert.equal(asked.status, "input-required");
      assert.notEqual(asked.content, "");
      for (const operation of ["send", "stream"]) {
        await assert.rejects(call(operation, { message: "hello", token: "wrong" }), /401/);
      }
    });

    test("RemoteAgent runs", async () => {
      const run = await call("run", { input: "hello", session_id: "session" });
      assert.deepEqual([run.content, run.session_id], ["hello", "session"]);
      assert.equal((await api.finished(run.run_id)).status, "completed");
    });

    test("RemoteAgent streams one start, the content and one completion", async () => {
      const events = await all("run-stream", { input: "/count 3" });
      const names = events.map(({ event }) => event);
      assert.match(names.join(" "), /^RunStarted( RunContent)+ RunCompleted$/);
      assert.equal(events.at(-1).content, counted(3));
    });

    for (const operation of ["run", "run-stream"]) {
      test(`RemoteAgent's ${operation} gives a closing message as the answer, and no progress`, async () => {
        const input = randomUUID();
        const running = driven.all(operation, { input });
        const turn = await puppet.turnFor(input);
        await turn.update({ text: "thinking" });
        await turn.complete("the answer");
        assert.equal((await running).at(-1).content, "the answer");
      });
    }

    test("A2AClient streams across a heartbeat, and finds no line to warn about", async () => {
      assert.equal((await all("stream", { message: "/sleep 6" })).at(-2).event_type, "completed");
      assert.deepEqual(warnings, []);
    });
  });

  // Standard 0.3 keeps the answer in artifacts and opens a stream with the Task. Agno reads neither
  // as the specification means it, so only A2AClient's stream yields the text here.
  describe("on json-rpc, which is standard 0.3", () => {
    const { all, call } = connect("echo", "json-rpc");

    test("A2AClient sends and streams", async () => {
      const result = await call("send", { message: "hello" });
      assert.deepEqual([result.status, result.artifacts.length], ["completed", 1]);
      assert.equal(streamedText(await all("stream", { message: "/count 3" })), counted(3));
    });

    test("RemoteAgent runs a task", async () => {
      const run = await call("run", { input: "hello" });
      assert.equal((await api.finished(run.run_id)).result_message.parts[0].text, "hello");
    });
  });
});
