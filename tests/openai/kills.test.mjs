// `kill -9` in mid-request, with the clients' default settings.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { pipeline } from "node:stream";
import { describe, test } from "node:test";
import { promisify } from "node:util";
import { createOpenAI } from "@ai-sdk/openai";
import { generateText } from "ai";
import OpenAI from "openai";
import { python, until } from "../harness/index.mjs";
import { stage, streamOn, textOfEvents, user } from "./stage.mjs";

const PYTHON =
  "import openai; print(openai.OpenAI().responses.create(model='scripted', input='Work').output_text, end='')";
const CALLS = {
  Node: async ({ client }) =>
    (await client.chat.completions.create({ model: "scripted", messages: [user("Work")] })).choices[0].message.content,
  Python: async ({ env }) => (await promisify(execFile)(python("mcp"), ["-c", PYTHON], { env })).stdout,
  "the AI SDK": async ({ settings }) =>
    (await generateText({ model: createOpenAI(settings)("scripted"), prompt: "Work" })).text,
};

describe("a kill", { concurrency: 2 }, () => {
  for (const [name, call] of Object.entries(CALLS)) {
    test(`gives ${name} one task and its answer`, async (t) => {
      const staged = await stage(t);
      const { server, agent } = staged;
      // The clients give up within about a second, which a busy machine may not have the server back in.
      const gate = await startGate(t, staged);
      agent.reply = (_request, response) => agent.requests.length > 1 && response.end('{"text": "Done"}');
      const answer = call(gate);
      await until(() => agent.requests.length === 1, { timeout: 60_000 });
      await gate.whileShut(() => server.restart());
      assert.equal(await answer, "Done");
      assert.equal(new Set(agent.requests.map(({ json }) => json.task.id)).size, 1);
      assert.equal(await call(gate), "Done");
      assert.equal(new Set(agent.requests.map(({ json }) => json.task.id)).size, 2);
    });
  }

  async function cutStream(t, input, model) {
    const { server, agent, client } = await stage(t);
    agent.reply = async (_request, response) => {
      const send = streamOn(response);
      send({ text: "1 " });
      await until(() => events.some(({ delta }) => delta));
      send({ text: "2 " });
      if (agent.requests.length > 1) send({ state: "completed", text: null });
    };
    const events = [];
    const reading = (async () => {
      for await (const event of await client.responses.create({ model, input, background: true, stream: true }))
        events.push(event);
    })();
    const cut = assert.rejects(reading);
    await until(() => textOfEvents(events).includes("2 "));
    await server.restart();
    await cut;
    return { client, events, id: events[0].response.id, starting_after: events.at(-1).sequence_number };
  }

  test("lets a background response resume with nothing lost or doubled", async (t) => {
    const { client, events, id, starting_after } = await cutStream(t, "/count 8 150", "echo");
    const rest = await Array.fromAsync(await client.responses.retrieve(id, { stream: true, starting_after }));
    assert.deepEqual(
      [textOfEvents([...events, ...rest]), rest.at(-1).type],
      ["1 2 3 4 5 6 7 8 ", "response.completed"],
    );
  });

  test("that loses text which the reader had ends its stream with the reason, and a poll has the answer", async (t) => {
    const { client, id, starting_after } = await cutStream(t, "Work", "scripted");
    const broken = { code: "STREAM_BROKEN", message: /restarted/ };
    await assert.rejects(
      Array.fromAsync(await client.responses.retrieve(id, { stream: true, starting_after })),
      broken,
    );
    // This helper reads from the start, and drops events by their numbers.
    await assert.rejects(client.responses.stream({ response_id: id, starting_after }).finalResponse(), broken);
    await until(async () => (await client.responses.retrieve(id)).output_text === "1 2 ", { timeout: 60_000 });
  });
});

/** A way to the server on which new connections wait while it is shut, as they do at a load balancer. */
async function startGate(t, { server, settings, env }) {
  let opened;
  const gate = createServer(async (socket) => {
    socket.on("error", () => {});
    await opened;
    const onward = connect(server.port, "127.0.0.1");
    pipeline(socket, onward, socket, () => socket.destroy());
    onward.on("close", () => socket.destroy());
  });
  await once(gate.listen(0, "127.0.0.1"), "listening");
  t.after(() => void gate.close());
  const baseURL = `http://127.0.0.1:${gate.address().port}/v1`;
  return {
    settings: { ...settings, baseURL },
    client: new OpenAI({ ...settings, baseURL }),
    env: { ...env, OPENAI_BASE_URL: baseURL },
    whileShut: (work) => (opened = work()),
  };
}
