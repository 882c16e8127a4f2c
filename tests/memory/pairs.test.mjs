// The heaviest steps, each while other owners' stalled transfers hold all that they may.

import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { describe, test } from "node:test";
import { atOnce, many, until } from "../harness/index.mjs";
import { MIB, serve } from "./agents.mjs";
import { call, insist, leaveUnread, open } from "./calls.mjs";
import { LIMIT_MB, measured } from "./stage.mjs";
import { newTurn, rows, withManyRows, withManyTexts } from "./tasks.mjs";

const PATIENCE = { timeout: 60_000 };
const LINES = { "content-type": "application/x-ndjson" };
const ENDING = JSON.stringify({ state: "completed", text: "Done." });

function post({ callback }, body) {
  return call(callback, "POST", callback.url, { body: [body] });
}

function line(update) {
  return `${JSON.stringify(update)}\n`;
}

/** From the log, since a poll would need room. */
function hasCompleted({ server }, id) {
  return server.logEntries().some((entry) => entry.task_id === id && entry.state === "completed");
}

/** Each of these two gives a function that ends it. */
async function stallReading(stage, t) {
  const api = await stage.server.client({ org: "reader" });
  const { status, hangUp } = await leaveUnread(t, api, "GET", `/a2a/tasks/${await withManyTexts({ ...stage, api })}`);
  assert.equal(status, 200);
  return hangUp;
}

async function stallWriting(stage, t) {
  const { callback } = await newTurn({ ...stage, api: await stage.server.client({ org: "writer" }) });
  const start = `{"text":"${"x".repeat(15 * MIB)}`;
  const upload = open(callback, "POST", callback.url, { body: [start, '"}'] }).on("error", () => {});
  t.after(() => upload.destroy());
  await new Promise((resolve) => upload.write(start, resolve));
  return () => upload.destroy();
}

const CASES = {
  async "a second attempt that takes back 60,000 artifacts, beside a reader"(stage, t) {
    let second;
    stage.agent.answer = (response) => {
      stage.agent.answer = (next) => (second = next);
      response.writeHead(200, LINES);
      for (let from = 0; from < 60_000; from += 5000) {
        response.write(line({ state: "working", artifacts: rows(from, 5000) }));
      }
      response.end();
    };
    const id = await stage.api.submit("Work", { skill: "scripted" });
    await until(() => second, PATIENCE);
    await stallReading(stage, t);
    second.writeHead(200, { "content-type": "application/json" }).end(ENDING);
    await until(() => hasCompleted(stage, id));
  },

  async "a callback of 13 MB in 25,000 artifacts, beside a writer"(stage, t) {
    const turn = await newTurn(stage);
    const artifacts = many(25_000, () => ({ parts: ["a", "b"].map((letter) => ({ text: letter.repeat(230) })) }));
    const body = JSON.stringify({ state: "completed", text: "Done.", artifacts });
    const hangUp = await stallWriting(stage, t);
    assert.equal((await insist(() => post(turn, body).finally(hangUp))).status, 200);
  },

  async "the ending of 60,000 artifacts, beside both"(stage, t) {
    const turn = await withManyRows(stage);
    await stallReading(stage, t);
    const hangUp = await stallWriting(stage, t);
    const quiet = await stage.server.client({ org: "quiet" });
    assert.equal((await quiet.finished(await quiet.submit("q".repeat(MIB), { skill: "echo" }))).status, "completed");
    const ended = insist(() => post(turn, ENDING).finally(hangUp));
    assert.equal((await ended).status, 200);
  },

  async "eight streams of 10 MB that end at once with 25,000 artifacts, beside both"(stage, t) {
    const streams = [];
    stage.agent.answer = (response) => streams.push(response.writeHead(200, LINES));
    const ids = await atOnce(8, () => stage.api.submit("Work", { skill: "scripted" }));
    await until(() => streams.length === ids.length);
    const megabyte = line({ state: "working", artifacts: [{ parts: [{ text: "t".repeat(1e6) }] }] });
    for (const stream of streams) stream.write(megabyte.repeat(10) + line({ state: "working", text: "Nearly" }));
    for (const id of ids) {
      await until(async () => (await stage.api.get(`/a2a/tasks/${id}?view=summary`)).json.status_message, PATIENCE);
    }
    const hangUps = [await stallReading(stage, t), await stallWriting(stage, t)];
    const artifacts = Array(25_000).fill({ parts: [{ text: "r" }] });
    for (const stream of streams) stream.end(line({ state: "completed", text: "Done.", artifacts }));
    await until(() => ids.some((id) => hasCompleted(stage, id)), PATIENCE);
    for (const hangUp of hangUps) hangUp();
    await until(() => ids.every((id) => hasCompleted(stage, id)), PATIENCE);
  },

  async "readers of 114,000 texts in 60 forms, who all stall"(stage, t) {
    const id = await withManyTexts(stage);
    for (let length = 1; length <= 60; length++) {
      const path = `/a2a/agents/puppet/tasks/${id}?historyLength=${length}&A2A-Version=1.0`;
      assert.equal((await leaveUnread(t, stage.api, "GET", path)).status, 200);
    }
  },
};

describe(`an isolate stays under ${LIMIT_MB} MB through`, { concurrency: 2 }, () => {
  for (const [name, work] of Object.entries(CASES)) {
    test(name, async (t) => {
      const agent = await serve((request, response) => text(request).then(() => agent.answer(response)));
      t.after(agent.close);
      const run = async (stage) => work({ ...stage, agent, api: await stage.server.client() }, t);
      const outcome = await measured(process.env.A2A_EDGE_BUILD, run, { scripted: { kind: "http", url: agent.url } });
      t.diagnostic(JSON.stringify(outcome));
      assert.ok(outcome.total < LIMIT_MB && !outcome.hasTrapped, JSON.stringify(outcome));
    });
  }
});
