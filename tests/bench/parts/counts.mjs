// What Cloudflare bills for, counted on an instrumented Worker and so apart from any measure of speed.

import assert from "node:assert/strict";
import { echo, growth, settled } from "../../costs/workloads.mjs";
import { assertCompleted, repeat, userMessage } from "../../harness/index.mjs";
import { runningTasks } from "../cases.mjs";
import { awakeMs, objectRequests, stillStats, storedBytes } from "../meter.mjs";
import { figure, printTable, progress } from "../report.mjs";
import { startEdge } from "../servers.mjs";
import { STREAMS } from "../streams/cases.mjs";
import { startModel, TYPICAL, words } from "../streams/model.mjs";
import { readAnswer } from "../streams/readers.mjs";
import { CONNECTIONS, wrk } from "../wrk.mjs";

const WARM_UP_TASKS = 50;
const TASKS = 200;
const CONVERSATION = { turns: 200, measured: 20, answer: words(12) };
const STILL_MS = 1000;
const COUNTS = {
  rowsWritten: "Rows written, with the index and alarms",
  rowsRead: "Rows read",
  taskCalls: "Requests to the task's object",
  indexCalls: "Requests to the index",
  alarms: "Alarms run",
  taskAwakeMs: "Task object awake, ms",
  indexAwakeMs: "Index awake, ms",
};

export async function counts({ build, seconds }) {
  progress("Counting what a send costs");
  const [alone, crowded] = [await sendCost(build, 1), await sendCost(build, CONNECTIONS)];
  printTable(
    "Cost of one blocking echo send",
    `Means of ${TASKS} tasks. An object counts as awake while it has a request or an alarm in hand.`,
    ["For each task", "One at a time", `${CONNECTIONS} at a time`],
    Object.entries(COUNTS).map(([name, title]) => [
      title,
      figure(alone[name] / TASKS, 2),
      figure(crowded[name] / TASKS, 2),
    ]),
  );

  progress("Counting a hot task's object calls");
  const server = await startEdge({ build, metered: true });
  const load = await runningTasks(server, 1);
  await wrk(server, load, 1);
  const before = await server.stats();
  const polls = await wrk(server, load, seconds);
  const { taskCalls } = growth(before, await server.stats());
  await server.stop();
  printTable(
    "One hot running task",
    `\`wrk -t1 -c${CONNECTIONS}\` for ${seconds} s, on one edge isolate.`,
    ["Requests", "A second"],
    [
      ["Polls", figure(polls.rate)],
      ["Calls to its object", figure(taskCalls / polls.seconds, 1)],
    ],
  );

  await printConversation(build);
  await printStorage(build);
}

async function sendCost(build, width) {
  const server = await startEdge({ build, metered: true });
  const send = () => echo(server.api);
  await repeat(WARM_UP_TASKS, send, width);
  await settled(server, server.api, WARM_UP_TASKS);
  const before = await server.stats();
  await repeat(TASKS, send, width);
  const cost = growth(before, await settled(server, server.api, WARM_UP_TASKS + TASKS));
  await server.stop();
  return cost;
}

/** The time of a conversation's last turns, the messages in its last prompt, and if `metered` those turns' counts. */
async function lastTurns(options) {
  const model = await startModel();
  const server = await STREAMS.openai.start(model, options);
  async function turn() {
    const { prompt, tokens } = model.prepare(CONVERSATION.answer);
    const message = userMessage(prompt, { contextId: "conversation" });
    const reply = await server.api.a2a("model").request("SendMessage", { message });
    assert.ok(reply.json?.result, reply.text);
    assertCompleted(reply.json.result.task, tokens.join(""));
  }
  await repeat(CONVERSATION.turns - CONVERSATION.measured, turn, 1);
  const before = options.metered && (await stillStats(server, STILL_MS));
  const began = performance.now();
  await repeat(CONVERSATION.measured, turn, 1);
  const ms = performance.now() - began;
  const cost = options.metered && growth(before, await stillStats(server, STILL_MS));
  await server.stop();
  await model.close();
  return { ms, cost, messages: model.requests.at(-1).json.messages.length };
}

async function printConversation(build) {
  progress("Counting what a long conversation's turn costs");
  const { cost, messages } = await lastTurns({ build, metered: true });
  const { ms } = await lastTurns({ build });
  const totals = {
    "Requests to objects": objectRequests(cost),
    "Of those, to tasks' objects": cost.taskCalls,
    "Alarms run": cost.alarms,
    "Rows written": cost.rowsWritten,
    "Rows read": cost.rowsRead,
    "Objects awake, ms": awakeMs(cost),
    "From the send to its reply, ms, with no meter": ms,
  };
  printTable(
    "One turn of a long conversation",
    `Means of the last ${CONVERSATION.measured} of ${CONVERSATION.turns} blocking sends to an \`openai\` agent, ` +
      `whose model answers at once. The last prompt has ${messages} short messages.`,
    ["For each turn", "Mean"],
    Object.entries(totals).map(([title, total]) => [title, figure(total / CONVERSATION.measured, 1)]),
  );
}

/** What one more task adds to the tasks' databases, and to the index. */
async function echoBytes(build) {
  const server = await startEdge({ build, metered: true });
  async function sizesAfter(tasks) {
    await repeat(tasks, () => echo(server.api));
    await stillStats(server, STILL_MS);
    return { tasks: storedBytes(server, "TaskObject"), index: storedBytes(server, "IndexObject") };
  }
  const { tasks, index } = growth(await sizesAfter(1), await sizesAfter(TASKS));
  await server.stop();
  return [tasks / TASKS, index / TASKS];
}

async function streamedBytes(build) {
  const model = await startModel();
  const server = await STREAMS.openai.start(model, { build, metered: true });
  await readAnswer(server, STREAMS.openai.reader, model.prepare(TYPICAL));
  await stillStats(server, STILL_MS);
  const bytes = storedBytes(server, "TaskObject");
  await server.stop();
  await model.close();
  return bytes;
}

async function printStorage(build) {
  progress("Measuring what a finished task keeps");
  const [echoed, streamed] = [await echoBytes(build), await streamedBytes(build)];
  const textBytes = Buffer.byteLength(TYPICAL.tokens.join(""));
  printTable(
    "Bytes on disk for one finished task",
    `SQLite's pages, with its log applied. An index grows by whole pages, so its share is a mean of ${TASKS} tasks.`,
    ["Task", "Its own database", "In its owner's index"],
    [
      ["A blocking echo send", ...echoed.map((bytes) => figure(bytes))],
      [`A streamed answer: ${TYPICAL.tokens.length} tokens, ${figure(textBytes)} bytes`, figure(streamed), ""],
    ],
  );
}
