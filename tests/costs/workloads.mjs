// The work that the tests count and the benchmark times. Each piece checks its replies.

import assert from "node:assert/strict";
import { isDeepStrictEqual } from "node:util";
import { answerOf, counted, repeat, until, userMessage } from "../harness/index.mjs";

export const MIB = 2 ** 20;
export const ECHO = "/a2a/agents/echo";
export const VERSION_1 = { "a2a-version": "1.0" };
const CHUNKS_FOR_SUBSCRIBERS = 30;

/** Checks no shapes, since the benchmark would time that, and also runs this against other servers. */
async function call(api, agent, operation, params) {
  const reply = await api.a2a(agent).request(operation, params);
  assert.ok(reply.json?.result, `${reply.status} ${reply.text.slice(0, 500)}`);
  return reply.json.result;
}

export function getTask(api, id, agent = "echo") {
  return call(api, agent, "GetTask", { id });
}

/** A blocking send. Gives the finished task's id. */
export async function echo(api, text = "hello") {
  const { task } = await call(api, "echo", "SendMessage", { message: userMessage(text) });
  assert.equal(task.status.state, "TASK_STATE_COMPLETED");
  assert.ok(answerOf(task) === text, "the answer is not what was sent");
  return task.id;
}

/** Gives the id of a task that is working, and will be for `seconds`. */
export async function startSleeper(api, seconds = 3600) {
  const configuration = { returnImmediately: true };
  const { task } = await call(api, "echo", "SendMessage", { message: userMessage(`/sleep ${seconds}`), configuration });
  await until(async () => (await getTask(api, task.id)).status.state === "TASK_STATE_WORKING");
  return task.id;
}

/** The server's counts, once they are still and the index has `total` tasks in `state`. */
export function settled(server, api, total, state = "TASK_STATE_COMPLETED") {
  let last;
  const check = async () => {
    const [before, now] = [last, (last = await server.stats())];
    if (!isDeepStrictEqual(before, now)) return false;
    const { totalSize } = await call(api, "echo", "ListTasks", { status: state, pageSize: 1 });
    // On a busy machine, a stall can pass for stillness.
    return totalSize === total && (await server.stats()).rowsWritten === now.rowsWritten && now;
  };
  return until(check, { interval: 500, timeout: 120_000 });
}

/** How much each count grew. */
export function growth(before, after) {
  return Object.fromEntries(Object.keys(after).map((name) => [name, after[name] - before[name]]));
}

/** Reads one full page of the task list, and gives the next one's cursor. */
export async function listPage(api, size, { cursor, status } = {}) {
  const query = new URLSearchParams({ limit: size, ...(cursor && { cursor }), ...(status && { status }) });
  const reply = await api.get(`/a2a/tasks?${query}`);
  assert.equal(reply.json?.tasks?.length, size, reply.text.slice(0, 500));
  return reply.json.next_cursor;
}

/** Streams an answer of `count` chunks, then polls it. */
export async function manyChunks(api, count) {
  const body = { message: userMessage(`/count ${count}`) };
  const { events } = await api.stream(`${ECHO}/message:stream`, body, { headers: VERSION_1 });
  const received = await Array.fromAsync(events, ({ json }) => json);
  const expected = counted(count);
  assert.ok(streamedAnswer(received) === expected, "the stream is not the whole answer");
  assert.ok(answerOf(await getTask(api, received[0].task.id)) === expected, "the poll is not the whole answer");
}

/** Sends the same chunks, one callback each, to `count` subscribers of one task. */
export async function manySubscribers(api, puppet, count) {
  const id = await api.submit("work", { skill: "puppet" });
  const turn = await puppet.turn(id);
  const subscribe = () => api.stream(`/a2a/agents/puppet/tasks/${id}:subscribe`, undefined, { headers: VERSION_1 });
  const readers = (await repeat(count, subscribe)).map(({ events }) => Array.fromAsync(events, ({ json }) => json));
  const chunks = Array.from({ length: CHUNKS_FOR_SUBSCRIBERS }, (_, index) => `${index} `.padEnd(1000, "."));
  for (const chunk of chunks) await turn.append(chunk);
  await turn.complete();
  for (const received of await Promise.all(readers)) {
    assert.ok(streamedAnswer(received) === chunks.join(""), "a subscriber missed part of the answer");
  }
}

/** Echoes a message whose request is just under `bytes`, then polls it in two dialects. */
export async function largeMessage(api, bytes) {
  const text = "m".repeat(bytes - 1024);
  await readBack(api, "echo", await echo(api, text), text);
}

/** Grows a task to just under `bytes`, half a MiB at a time, then polls it in two dialects. */
export async function largeTask(api, puppet, bytes) {
  const id = await api.submit("work", { skill: "puppet" });
  const turn = await puppet.turn(id);
  // What is recorded around the text counts toward the limit too.
  const text = "t".repeat(bytes * 0.99);
  for (let from = 0; from < text.length; from += MIB / 2) await turn.append(text.slice(from, from + MIB / 2));
  await turn.complete();
  await readBack(api, "puppet", id, text);
}

async function readBack(api, agent, id, text) {
  assert.ok(answerOf(await getTask(api, id, agent)) === text, "the A2A poll is not the whole answer");
  const { json } = await api.get(`/a2a/tasks/${id}`);
  assert.ok(json.result_message.parts[0].text === text, "the REST poll is not the whole answer");
}

function streamedAnswer(events) {
  const answer = ({ task, artifactUpdate }) =>
    answerOf(task ?? { artifacts: artifactUpdate && [artifactUpdate.artifact] });
  return events.map(answer).join("");
}
