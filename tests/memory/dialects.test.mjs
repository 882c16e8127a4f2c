// What the dialects make of a request or a task, and keep while they wait.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { atOnce, many, restSend, until } from "../harness/index.mjs";
import { mcpRequest } from "../mcp/caller.mjs";
import { call, idOf, insist, leaveUnread } from "./calls.mjs";
import { measured } from "./stage.mjs";

const LIMIT_MB = 60;
const user = (content) => ({ role: "user", content });
const chat = (api, body) => call(api, "POST", "/v1/chat/completions", { body: [JSON.stringify(body)] });

/** A running task with 50,000 texts, each too short for a rendering to refer to. */
async function turnWithShortTexts(puppet, api) {
  const turn = await puppet.turn(await api.submit("Work", { skill: "puppet" }));
  const artifacts = [{ parts: Array(25_000).fill({ text: "t".repeat(120) }) }];
  for (let half = 0; half < 2; half++) await turn.update({ artifacts });
  return turn;
}

async function postUnread(t, api, path, body, headers) {
  const { status } = await leaveUnread(t, api, "POST", path, { body: [JSON.stringify(body)], headers });
  assert.ok([200, 503].includes(status));
}

const CASES = {
  async "unread subscriptions in two versions"({ puppet }, api, t) {
    const params = { id: (await turnWithShortTexts(puppet, api)).taskId };
    const subscribe = (method) => postUnread(t, api, "/a2a/agents/puppet", { jsonrpc: "2.0", id: 1, method, params });
    await subscribe("SubscribeToTask");
    await atOnce(12, () => subscribe("tasks/resubscribe"));
  },

  async "an unread stream that repeats a send, whose answer has 15 MiB so far"({ puppet }, api, t) {
    const [body, headers] = [{ model: "puppet", background: true, input: "Work" }, { "idempotency-key": "once" }];
    await api.post("/v1/responses", body, { headers });
    const turn = await puppet.turnFor("Work");
    for (let piece = 0; piece < 15; piece++) await turn.append("t".repeat(2 ** 20));
    await postUnread(t, api, "/v1/responses", { ...body, stream: true }, headers);
  },

  async "unread replies to cancels of tasks with 4 MB of metadata"(_stage, api, t) {
    const body = [JSON.stringify(restSend("Work", { skill: "puppet", metadata: { note: "m".repeat(4e6) } }))];
    const ids = [];
    while (ids.length < 16) {
      ids.push(idOf(await insist(() => call(api, "POST", "/a2a/tasks", { body }))));
      await insist(() => call(api, "POST", `/a2a/tasks/${ids.at(-1)}/cancel`));
    }
    await atOnce(ids.length, (index) => postUnread(t, api, `/v1/responses/${ids[index]}/cancel`, {}));
  },

  async "polls of short texts that are six times as long with their escapes"({ puppet }, api) {
    const artifacts = [{ parts: Array(5000).fill({ text: "\u0001".repeat(120) }) }];
    for (let count = 0; count < 4; count++) {
      const turn = await puppet.turn(await api.submit("Work", { skill: "puppet" }));
      for (let quarter = 0; quarter < 4; quarter++) await turn.update({ artifacts });
      await turn.complete("Done.");
      const { length } = await call(api, "GET", `/a2a/tasks/${turn.taskId}`);
      assert.ok(length > 20_000 * 720, `${length} bytes`);
    }
  },

  async "a burst of chats that each begin with 40 examples"(_stage, api) {
    const examples = many(40, (turn) => [user(`Example ${turn}`), { role: "assistant", content: "Yes" }]).flat();
    const body = (index) => ({ model: "echo", messages: [...examples, user(`Case ${index}`)] });
    const replies = await atOnce(300, (index) => chat(api, body(index)));
    assert.ok(replies.every(({ status }) => status === 200 || status === 503));
    assert.equal((await chat(api, body(300))).status, 200);
  },

  async "streams of a response that resume at its end"({ puppet }, api) {
    const turn = await turnWithShortTexts(puppet, api);
    await turn.complete("Done.");
    const path = `/v1/responses/${turn.taskId}?stream=true`;
    const { last_event_id } = (await api.get(`/a2a/tasks/${turn.taskId}?view=transcript`)).json;
    const replies = await atOnce(8, () => call(api, "GET", `${path}&starting_after=${last_event_id * 8 + 3}`));
    for (const { status, length } of replies) assert.ok(status === 503 || length > 50_000 * 120, `${length} bytes`);
  },

  async "held chats with a long `user`"({ slow }, api) {
    const held = [];
    while (held.length < 60) {
      held.push(chat(api, { model: "slow", user: "u".repeat(1e6), messages: [user(`${held.length}`.padEnd(9000))] }));
      await until(() => slow.calls === held.length);
    }
    slow.release();
    for (const { status } of await Promise.all(held)) assert.equal(status, 200);
  },

  async "held answers in long chats"({ puppet }, api) {
    const held = [];
    for (let count = 0; count < 20; count++) {
      const first = user(`${count}`.padEnd(2e6, "u"));
      const asked = chat(api, { model: "puppet", messages: [first] });
      const turn = await puppet.turnFor(first.content);
      await turn.update({ state: "input-required", text: "Which?" });
      await asked;
      const messages = [first, { role: "assistant", content: "Which?" }, user("That".padEnd(9000))];
      held.push([chat(api, { model: "puppet", messages }), await puppet.turn(turn.taskId, 1)]);
    }
    for (const [reply, turn] of held) {
      await turn.complete("Done.");
      assert.match((await reply).start, /Done\./);
    }
  },

  async "short requests that each refer to a megabyte of earlier answers"({ puppet }, api) {
    const turn = await puppet.turn(await api.submit("Work", { skill: "puppet" }));
    await turn.complete("t".repeat(8000));
    const input = (index) => [...Array(170).fill({ id: turn.taskId }), user(`${index}`)];
    const body = (index) => [JSON.stringify({ model: "echo", background: true, input: input(index) })];
    await atOnce(40, (index) => call(api, "POST", "/v1/responses", { body: body(index) }));
    assert.equal((await call(api, "POST", "/v1/responses", { body: body(40) })).status, 200);
  },

  async "references to an answer that is escaped sixfold"({ puppet }, api) {
    const turn = await puppet.turn(await api.submit("Work", { skill: "puppet" }));
    await turn.complete("\u0001".repeat(520_000));
    const body = { model: "echo", input: [...Array(8).fill({ id: turn.taskId }), user("Again")] };
    assert.match((await api.post("/v1/responses", body)).text, /refers to are over 4 MiB/);
  },

  async "a stream whose closing events each have 50,000 short texts"({ puppet }, api) {
    const turn = await turnWithShortTexts(puppet, api);
    await turn.complete("Done.");
    const reply = await call(api, "GET", `/v1/responses/${turn.taskId}?stream=true`);
    assert.ok(reply.length > 5 * 50_000 * 120, `${reply.length} bytes`);
  },

  async "a repeated AgentOS stream of 2,000 artifacts, each with a long context id"({ puppet }, api) {
    const message = {
      messageId: "m",
      role: "user",
      contextId: "c".repeat(60_000),
      parts: [{ kind: "text", text: "Work" }],
    };
    const body = [JSON.stringify({ jsonrpc: "2.0", id: 1, params: { message } })];
    const stream = () =>
      call(api, "POST", "/a2a/agents/puppet/v1/message:stream", { body, headers: { "idempotency-key": "once" } });
    const first = stream();
    const artifacts = many(2000, (row) => ({ artifactId: `${row}`, parts: [{ text: "r" }] }));
    await (await puppet.turnFor("Work")).update({ state: "completed", artifacts });
    await first;
    assert.ok((await stream()).length > 2000 * 60_000);
  },

  async "an MCP call for 100,000 files"({ puppet }, api) {
    const turn = await puppet.turn(await api.submit("Work", { skill: "puppet" }));
    const artifacts = [{ parts: Array(10_000).fill({ raw: "AAAA", filename: "文".repeat(35) }) }];
    for (let tenth = 0; tenth < 10; tenth++) await turn.update({ artifacts });
    await turn.complete("Done.");
    const { headers, body } = mcpRequest("tools/call", { name: "get_task", arguments: { task_id: turn.taskId } });
    const { result } = (await api.post("/mcp", body, { headers })).json;
    assert.deepEqual([result.isError, result.structuredContent.files.length], [false, 100_000]);
  },

  async "unread replies with a media type and a key of megabytes"({ puppet }, api, t) {
    const turn = await puppet.turn(await api.submit("Work", { skill: "puppet" }));
    const parts = [{ raw: "AAAA", mediaType: "a/".padEnd(7e6, "b") }];
    await turn.update({ artifacts: [{ artifactId: "a", parts, metadata: { short: 1 } }] });
    const more = { artifactId: "a", append: true, parts: [{ text: "t" }], metadata: { ["\n".padEnd(7e6, "k")]: 1 } };
    await turn.update({ state: "completed", artifacts: [more] });
    const { headers, body } = mcpRequest("tools/call", { name: "get_task", arguments: { task_id: turn.taskId } });
    const requests = [
      ["/mcp", { headers, body: [JSON.stringify(body)] }],
      ["/a2a/agents/puppet/v1/tasks:get", { body: [JSON.stringify({ id: 1, params: { id: turn.taskId } })] }],
    ];
    for (const { status } of await atOnce(16, (index) => leaveUnread(t, api, "POST", ...requests[index % 2]))) {
      assert.equal(status, 200);
    }
  },

  async "a short chat that goes on from a question of 15 MB"({ puppet }, api) {
    const chat = (...messages) => {
      const body = [JSON.stringify({ model: "puppet", messages })];
      return call(api, "POST", "/v1/chat/completions", { body });
    };
    const asked = chat(user("Work"));
    const turn = await puppet.turnFor("Work");
    for (let piece = 0; piece < 14; piece++) await turn.append("t".repeat(1e6));
    await turn.update({ artifacts: [{ parts: Array(45_000).fill({ raw: "AAAA" }) }] });
    await turn.update({ state: "input-required", text: "Which?" });
    assert.equal((await asked).status, 200);
    const next = chat(user("Work"), { role: "assistant", content: "Something else" }, user("That"));
    await (await puppet.turnFor("That")).complete("Done.");
    assert.equal((await next).status, 200);
  },

  async "a response of 3 MB that goes on from one of 10 MB"({ puppet }, api) {
    const turn = await puppet.turn(await api.submit("Work", { skill: "puppet" }));
    for (let piece = 0; piece < 10; piece++) await turn.append("t".repeat(1e6));
    await turn.complete();
    const body = { model: "slow", background: true, previous_response_id: turn.taskId, input: "i".repeat(3e6) };
    assert.equal((await api.post("/v1/responses", body)).status, 200);
  },

  async "an AgentOS stream of output that is replaced again and again, which ends"({ puppet }, api) {
    const message = { messageId: "m", role: "user", parts: [{ kind: "text", text: "Work" }] };
    let [received, isOver] = [0, false];
    const options = { body: [JSON.stringify({ id: 1, params: { message } })], onProgress: (all) => (received = all) };
    const stream = call(api, "POST", "/a2a/agents/puppet/v1/message:stream", options).finally(() => (isOver = true));
    const turn = await puppet.turnFor("Work");
    for (let count = 1; count <= 40 && !isOver; count++) {
      const write = (text) => turn.update({ artifacts: [{ artifactId: `${count}`, parts: [{ text }] }] });
      await write("x".repeat(1e6));
      await until(() => isOver || received > count * 1e6);
      await write("x");
    }
    assert.ok(isOver);
    assert.match((await stream).end, /replaced more output/);
  },

  async "a response of 14 MB that is streamed again from its start"({ puppet }, api) {
    const turn = await puppet.turn(await api.submit("Work", { skill: "puppet" }));
    for (let piece = 0; piece < 14; piece++) await turn.append("t".repeat(1e6));
    await turn.complete();
    const { length, end } = await call(api, "GET", `/v1/responses/${turn.taskId}?stream=true`);
    assert.ok(length > 5 * 14e6 && end.includes('"error":null'), end);
  },

  async "200 streams that keep their task, of an event ten times its length"({ puppet }, api) {
    const turn = await puppet.turn(await api.submit("Work", { skill: "puppet" }));
    const opened = new Set();
    const follow = (index) =>
      call(api, "GET", `/v1/responses/${turn.taskId}?stream=true`, { onProgress: () => opened.add(index) });
    const streams = atOnce(200, follow);
    await until(() => opened.size === 200);
    await turn.update({ artifacts: [{ extensions: Array(4200).fill(""), parts: [{ text: "Once." }] }] });
    await turn.complete();
    for (const { end } of await streams) assert.match(end, /response\.completed.*"text":"Once\."/);
  },

  async "a previous_response_id of four million underscores"(_, api) {
    const body = { model: "echo", input: "Hi", previous_response_id: "_".repeat(4e6) };
    assert.match((await api.post("/v1/responses", body)).text, /not.found/i);
  },

  async "a file name of five million characters that are escaped"({ puppet }, api) {
    const turn = await puppet.turn(await api.submit("Work", { skill: "puppet" }));
    const artifacts = [{ parts: [{ raw: "AAAA", filename: "\u2028".repeat(5e6) }] }];
    await assert.rejects(turn.update({ artifacts }), /TASK_TOO_LARGE/);
  },

  async "a file whose name and URL are megabytes of Markdown"({ puppet }, api) {
    const turn = await puppet.turn(await api.submit("Work", { skill: "puppet" }));
    const part = { url: `https://example.com/${"a ".repeat(2e6)}`, filename: "*".repeat(3e6) };
    await turn.update({ state: "completed", artifacts: [{ parts: [part] }] });
    const reply = await call(api, "GET", `/v1/responses/${turn.taskId}`);
    assert.ok(reply.status === 200 && reply.length > 7e6 && reply.length < 7.1e6, `${reply.length} bytes`);
  },
};

describe(`an isolate stays under ${LIMIT_MB} MB through`, () => {
  for (const [name, work] of Object.entries(CASES)) {
    test(name, async (t) => {
      const outcome = await measured(process.env.A2A_EDGE_BUILD, async (stage) =>
        work(stage, await stage.server.client(), t),
      );
      t.diagnostic(JSON.stringify(outcome));
      assert.ok(outcome.total < LIMIT_MB && !outcome.hasTrapped, JSON.stringify(outcome));
    });
  }
});
