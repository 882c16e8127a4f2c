// The single requests that cost the most, each alone on an idle Worker. Their time bounds their CPU time.

import assert from "node:assert/strict";
import { startPuppet } from "../../harness/index.mjs";
import { MIB } from "../../memory/agents.mjs";
import { call, sendOf } from "../../memory/calls.mjs";
import { figure, printTable, progress } from "../report.mjs";
import { startEdge } from "../servers.mjs";

const send = (body) => (api) => () => call(api, "POST", "/a2a/tasks", { body });
const sendOfPart = (part) => send([`{"skill":"echo","messages":[{"role":"user","parts":[${part}]}]}`]);

/** The first poll of a task that these updates have made. */
function pollAfter(updates) {
  return async (api, puppet) => {
    const turn = await puppet.turn(await api.submit("Work", { skill: "puppet" }));
    for (const update of updates) await turn.update(update);
    return () => call(api, "GET", `/a2a/tasks/${turn.taskId}`);
  };
}

const chunks = (count, text) => ({
  artifacts: Array(count).fill({ artifactId: "a", parts: [{ text }], append: true }),
});
const COMPLETED = { state: "completed", text: "Done." };

/** Each prepares its request. */
const REQUESTS = {
  "A send of 4 MiB of text": send(sendOf("echo", "m".repeat(4 * MIB - 1024))),
  "A send of 4 MiB of data in 680,000 fields": sendOfPart(`{"data":{${'"b":0,"a":0,'.repeat(340_000)}"":0}}`),
  "A send of 24,000 fields, one with a 2 MB name": sendOfPart(`{"data":{${fieldsWithALongName()}}}`),
  "A poll of 16 MiB of text": pollAfter([...Array(16).fill(chunks(1, "t".repeat(0.99 * MIB))), COMPLETED]),
  "A poll of 100,000 chunks": pollAfter([...Array(5).fill(chunks(20_000, "word ")), COMPLETED]),
  "A poll of 2,000 artifacts and one 2 MB word": pollAfter([
    { state: "completed", text: "x".repeat(2_000_000), artifacts: Array(2000).fill({ parts: [{ text: "x" }] }) },
  ]),
  "A poll after 1,000 superseded events": pollAfter([drafts(1000), COMPLETED]),
  "A poll after 30,000 superseded events": pollAfter([...Array(30).fill(drafts(1000)), COMPLETED]),
};

/** They are out of order, and the long one is where Rust's sort takes its first pivot. */
function fieldsWithALongName() {
  const names = Array.from({ length: 24_000 }, (_, index) => String(index).padStart(6, "0"));
  names[13_704] += "x".repeat(2_000_000);
  names.push("0");
  return names.map((name) => `"${name}":0`).join(",");
}

function drafts(count) {
  return { artifacts: Array(count).fill({ artifactId: "draft", parts: [{ text: "d".repeat(100) }] }) };
}

export async function heaviest({ build }) {
  progress("Timing the heaviest requests");
  const puppet = await startPuppet();
  const server = await startEdge({ build, agents: puppet.agents });
  const rows = [];
  for (const [title, prepare] of Object.entries(REQUESTS)) {
    const request = await prepare(server.api, puppet);
    // Any work that an earlier request has left is over by the time that this is answered.
    await server.api.finished(await server.api.submit("hello", { skill: "echo" }));
    const began = performance.now();
    const { status, start } = await request();
    rows.push([title, figure(performance.now() - began, 1)]);
    assert.ok(status < 300, start);
  }
  await server.stop();
  await puppet.close();
  printTable("The heaviest requests", "One run of each, from the request to the reply's end.", ["Request", "ms"], rows);
}
