// One task, every dialect: whichever API made it, each of the others can read, answer and cancel it.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import {
  agnoMessage,
  answerOf,
  BINDINGS,
  counted,
  fromLegacy,
  restParts,
  restState,
  shaped,
  startServer,
  stateOf,
  textOf,
  userMessage,
} from "../harness/index.mjs";

const server = await startServer();
after(() => server.stop());
const api = await server.client();

// Each dialect as `start(text)`, `answer(id, text)`, `cancel(id)`, `poll(id)` for the raw reply, and
// `read(id)` for `{state, asked, answer}`.

const summary = (task) => ({ state: stateOf(task), asked: textOf(task.history[0]), answer: answerOf(task) });

function standard(binding) {
  const echo = api.a2a("echo", binding);
  return {
    start: async (text) => (await echo.start(text)).id,
    answer: (taskId, text) => echo.start(text, { taskId }),
    cancel: (id) => echo.cancel(id),
    poll: (id) => echo.request("GetTask", { id }),
    read: async (id) => summary(await echo.get(id)),
  };
}

async function accepted(request) {
  const { status, text, json } = await request;
  assert.ok(status === 200 || status === 202, text);
  return json;
}

const agentOs = {
  start: async (text, fields) => {
    const params = { message: agnoMessage(text, fields), configuration: { blocking: false } };
    return (await accepted(api.agentOs("message:send", params))).result.id;
  },
  answer: (taskId, text) => agentOs.start(text, { taskId }),
  cancel: (id) => accepted(api.agentOs("tasks:cancel", { id })),
  poll: (id) => api.agentOs("tasks:get", { id }),
  read: async (id) => summary(fromLegacy.task(shaped("0.3", "task", (await accepted(agentOs.poll(id))).result))),
};

const rest = {
  start: (text) => api.submit(text),
  answer: (id, text) => accepted(api.post(`/a2a/tasks/${id}/messages`, { parts: restParts(text) })),
  cancel: (id) => accepted(api.post(`/a2a/tasks/${id}/cancel`)),
  poll: (id) => api.get(`/a2a/tasks/${id}`),
  async read(id) {
    const task = await accepted(rest.poll(id));
    return {
      state: restState(task),
      asked: textOf(task.messages[0]),
      answer: task.result_message ? textOf(task.result_message) : "",
    };
  },
};

const DIALECTS = [["REST", rest], ["AgentOS", agentOs], ...BINDINGS.map((binding) => [binding, standard(binding)])];

for (const [makerName, maker] of DIALECTS) {
  describe(`a task made through ${makerName}`, { concurrency: true, timeout: 60_000 }, () => {
    for (const [asked, state, answer] of [
      ["/count 3", "completed", counted(3)],
      ["/fail", "failed", ""],
    ]) {
      test(`reads as ${state} in every dialect`, async () => {
        const id = await maker.start(asked);
        await api.finished(id);
        for (const [name, other] of DIALECTS) assert.deepEqual(await other.read(id), { state, asked, answer }, name);
      });
    }

    for (const [name, other] of DIALECTS) {
      test(`is answered through ${name}`, async () => {
        const id = await maker.start("/ask");
        await api.waiting(id);
        assert.equal((await other.read(id)).state, "input-required");
        await other.answer(id, "blue");
        await api.finished(id);
        assert.deepEqual(await maker.read(id), { state: "completed", asked: "/ask", answer: "blue" });
      });

      test(`is cancelled through ${name}`, async () => {
        const id = await maker.start("/sleep 600");
        await other.cancel(id);
        for (const reader of [maker, other]) assert.equal((await reader.read(id)).state, "canceled");
      });
    }
  });
}

test("numbers keep their text in every dialect's poll, and in a stream of one line for each event", async () => {
  const data = '{"a":3,"b":1.0,"c":12345678901234567890,"d":null,"e":{},"f":[]}';
  const spread = data.replaceAll(",", ",\r\n\n  ");
  const body = JSON.stringify({ message: userMessage([{ data: "DATA" }]) }).replace('"DATA"', spread);
  const events = await Array.fromAsync((await api.stream("/a2a/agents/echo/message:stream", body)).events);
  const chunk = events.find(({ json }) => json.artifactUpdate);
  assert.ok(chunk.data.replaceAll(" ", "").includes(data), chunk.data);
  for (const [name, dialect] of DIALECTS) {
    assert.ok((await dialect.poll(events[0].json.task.id)).text.replace(/\s/g, "").includes(data), name);
  }
});

test("REST shows a file as a data part", async () => {
  const { id } = await api.a2a().send([{ raw: "AAEC", filename: "three.bin" }]);
  const [part] = (await api.finished(id)).result_message.parts;
  assert.equal(part.type, "data");
  for (const value of ["AAEC", "three.bin"]) assert.ok(JSON.stringify(part.data).includes(value), value);
});
