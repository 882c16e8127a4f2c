// A repeated poll of a running task asks its object only whether there is anything new.

import assert from "node:assert/strict";
import { test } from "node:test";
import { answerOf, serveCounted, until } from "../harness/index.mjs";

/** Logs the status of each recheck's reply. */
const WATCHING = `
  import { TaskObject as WatchedTask } from "./index.js";
  const unwatchedFetch = WatchedTask.prototype.fetch;
  WatchedTask.prototype.fetch = async function (request) {
    if (!request.url.includes("/recheck/")) return unwatchedFetch.call(this, request);
    const reply = await unwatchedFetch.call(this, request);
    console.log(JSON.stringify({ event: "recheck", status: reply.status }));
    return reply;
  };`;

test("a repeated poll of a running task costs a bare 304, and gets a change in the same call", async (t) => {
  const { server, api, puppet } = await serveCounted(t);
  await server.patch(WATCHING);
  const turn = await puppet.turn(await api.submit("Work", { skill: "puppet" }));
  let answer = "";
  for (const text of ["One. ", "Two. ", "Three."]) {
    await turn.append(text);
    answer += text;
    for (let poll = 0; poll < 2; poll++) assert.equal(answerOf(await api.a2a("puppet").get(turn.taskId)), answer);
  }
  const rechecks = () => server.logEntries().filter(({ event }) => event === "recheck");
  await until(() => rechecks().length === 5);
  assert.deepEqual(
    rechecks().map(({ status }) => status),
    [304, 200, 304, 200, 304],
  );
});
