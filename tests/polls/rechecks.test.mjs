// A repeated poll of a running task asks its object only whether there is anything new.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { answerOf, serveCounted, until } from "../harness/index.mjs";

/** Logs the status of each recheck's reply. `request` is the expression that the object is given. */
const watching = (request) => `
  import { TaskObject as WatchedTask } from "./index.js";
  const unwatchedFetch = WatchedTask.prototype.fetch;
  WatchedTask.prototype.fetch = async function (request) {
    if (!request.url.includes("/recheck/")) return unwatchedFetch.call(this, request);
    const reply = await unwatchedFetch.call(this, ${request});
    console.log(JSON.stringify({ event: "recheck", status: reply.status }));
    return reply;
  };`;

/** Polls a task twice in each of three revisions, and gives the statuses of the object's replies. */
async function follow(t, request) {
  const { server, api, puppet } = await serveCounted(t);
  await server.patch(watching(request));
  const turn = await puppet.turn(await api.submit("Work", { skill: "puppet" }));
  let answer = "";
  for (const text of ["One. ", "Two. ", "Three."]) {
    await turn.append(text);
    answer += text;
    for (let poll = 0; poll < 2; poll++) assert.equal(answerOf(await api.a2a("puppet").get(turn.taskId)), answer);
  }
  const rechecks = () => server.logEntries().filter(({ event }) => event === "recheck");
  await until(() => rechecks().length === 5);
  return rechecks().map(({ status }) => status);
}

describe("a repeated poll of a running task", { concurrency: true }, () => {
  test("costs a bare 304, and gets a change in the same call", async (t) => {
    assert.deepEqual(await follow(t, "request"), [304, 200, 304, 200, 304]);
  });

  test("is answered during a deploy by an object that does not know the call", async (t) => {
    assert.ok(!(await follow(t, 'new Request("http://object/")')).includes(304));
  });
});
