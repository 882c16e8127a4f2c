// What crosses between a caller and an agent of any kind: the agent's own token and the trace go
// out, the caller's token does not, and no address or secret comes back.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { after, describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import {
  answerOf,
  assertCompleted,
  assertFailed,
  fold,
  startServer,
  stateOf,
  textOf,
  until,
} from "../harness/index.mjs";
import { accept } from "./mocks/handler.mjs";
import { answerWith, KINDS, startMocks } from "./mocks/index.mjs";
import { apiError, begin } from "./mocks/model.mjs";
import { reply } from "./mocks/scripted.mjs";
import { open } from "./mocks/upstream.mjs";

const AGENT_KEY = `sk-${randomBytes(16).toString("hex")}`;
const KEY_START = AGENT_KEY.slice(0, 20);
/** A placeholder such as local model servers take, which is also a word. */
const SHORT_KEY = "ollama";
const mocks = await startMocks();
const AGENTS = {
  ...mocks.agents("", { token_secret: "AGENT_KEY", attempts: 2 }),
  ...mocks.agents("-open"),
  ...mocks.agents("-short", { token_secret: "SHORT_KEY" }),
  keyed: { ...mocks.http.settings, url: `${mocks.http.url}/account-1234?key=query-secret` },
  bound: { kind: "a2a", service: "UPSTREAM" },
};
/** An A2A agent that only its card gives a host, which it then quotes. */
const UPSTREAM = `export default {
  fetch(request) {
    const description = "Ask rpc.corp.example.";
    const card = { name: "Bound", description, url: "https://rpc.corp.example/rpc", skills: [], capabilities: {} };
    const error = { code: -32602, message: description };
    return Response.json(request.method === "GET" ? card : { jsonrpc: "2.0", id: "1", error });
  },
};`;
const server = await startServer({ vars: { AGENTS, AGENT_KEY, SHORT_KEY }, services: { UPSTREAM } });
const callers = await server.callers({ org: "acme" });
after(() => Promise.all([server.stop(), mocks.close()]));

function assertHidden(text, mock) {
  for (const secret of [AGENT_KEY, mock.host]) assert.ok(!text.includes(secret), text);
}

/** Checks a task in two dialects, and the log once it has a line on how the task ended. */
async function assertNowhere(secret, agent, id) {
  await until(() => server.logEntries().some((line) => line.task_id === id && line.state === "failed"));
  const shown = [JSON.stringify(await agent.get(id)), (await agent.api.get(`/a2a/tasks/${id}`)).text];
  for (const text of shown) assert.ok(!text.includes(secret), text);
  assert.ok(!server.logs().includes(secret), "the log has it");
}

function cases(kind) {
  const mock = mocks[kind];
  const agent = callers[kind];

  for (const [name, authorization] of [
    [kind, `Bearer ${AGENT_KEY}`],
    [`${kind}-open`, undefined],
  ]) {
    test(`${name} gets its own token, if any, and nothing of the caller's`, async () => {
      const token = await server.token({ org: "acme", sub: name });
      const job = mock.script(answerWith("ok"));
      const headers = { authorization: `Bearer ${token}`, cookie: "session=private" };
      assertCompleted(await callers[name].send(job.prompt, {}, {}, headers));
      assert.equal(job.calls[0].headers.authorization, authorization);
      const everything = JSON.stringify(mock.requests.map(({ headers, text }) => [headers, text]));
      assert.ok(!everything.includes(token.split(".")[2]));
      assert.ok(!everything.includes("session=private"));
    });
  }

  test("gets the caller's trace on every attempt", async () => {
    const trace = randomBytes(16).toString("hex");
    const job = mock.script(reply(503), answerWith("ok"));
    await agent.send(job.prompt, {}, {}, { traceparent: `00-${trace}-00f067aa0ba902b7-01` });
    assert.equal(job.calls.length, 2);
    for (const { headers } of job.calls) {
      assert.match(headers.traceparent, new RegExp(`^00-${trace}-[0-9a-f]{16}-01$`));
    }
  });

  test("does not get a malformed traceparent", async () => {
    const job = mock.script(answerWith("ok"));
    assertCompleted(await agent.send(job.prompt, {}, {}, { traceparent: "not a trace" }));
    assert.notEqual(job.calls[0].headers.traceparent, "not a trace");
  });

  test("has no address or secret in its card or in the list of agents", async () => {
    for (const path of [`/a2a/agents/${kind}/.well-known/agent-card.json`, "/a2a/agents"]) {
      const { status, text } = await agent.api.get(path);
      assert.equal(status, 200);
      assertHidden(text, mock);
      assert.ok(!text.includes("AGENT_KEY"));
    }
  });

  test("has its token hidden in an answer, where its address stays", async () => {
    const id = await agent.submit(mock.script(answerWith(`Use ${AGENT_KEY} at ${mock.url}.`)).prompt);
    assert.equal(await agent.answer(id), `Use [hidden] at ${mock.url}.`);
  });

  test("keeps a short key in an answer", async () => {
    const short = callers[`${kind}-short`];
    const id = await short.submit(mock.script(answerWith(`Run ${SHORT_KEY} serve.`)).prompt);
    assert.equal(await short.answer(id), `Run ${SHORT_KEY} serve.`);
  });

  for (const status of [401, 500]) {
    test(`shows nothing of its key after a ${status} that quotes the start of it`, async () => {
      const id = await agent.submit(mock.script(reply(status, apiError(`Bad key: ${KEY_START}...`))).prompt);
      await assertNowhere(KEY_START, agent, id);
    });
  }

  for (const statuses of [
    [500, 500],
    [503, 500, 500],
  ]) {
    test(`that runs out of attempts with ${statuses} has each call counted`, async () => {
      const job = mock.script(...statuses.map((status) => reply(status)));
      const task = await agent.api.finished(await agent.submit(job.prompt));
      assert.deepEqual(
        [task.status, task.attempts.count, job.calls.length],
        ["failed", statuses.length, statuses.length],
      );
    });
  }

  const careless = `The key ${AGENT_KEY} is not valid for ${mock.url}/v1 (${mock.host}).`;
  const ownError = {
    openai: (call) => call.event(apiError(careless, "server_error")).then(() => call.end()),
    a2a: (call) => call.error(-32602, careless),
    http: reply(200, { state: "failed", text: careless }),
  };
  for (const [what, step] of [
    ["a 400 that quotes them", reply(400, apiError(careless))],
    ["a 401 that quotes them", reply(401, apiError(careless))],
    ["a 500 that quotes them", reply(500, careless, { "content-type": "text/plain" })],
    ["an error of its protocol that quotes them", ownError[kind]],
    ["a bad reply that quotes them", reply(200, { state: careless, result: careless })],
    ["a redirect", reply(302, "", { location: `${mock.url}/login` })],
    ["a reply that breaks off", (call) => call.write("data: ").then(() => call.drop())],
  ]) {
    test(`shows no address or secret after ${what}`, async () => {
      const task = await agent.send(mock.script(step).prompt);
      assert.equal(stateOf(task), "failed");
      assertHidden(JSON.stringify(task), mock);
      assertHidden((await agent.api.get(`/a2a/tasks/${task.id}`)).text, mock);
    });
  }
}

describe("an agent", { concurrency: true }, () => {
  for (const kind of KINDS) describe(kind, { concurrency: true }, () => cases(kind));

  test("http: the cancel_url gets the agent's token too", async () => {
    const job = mocks.http.script(accept);
    const id = await callers.http.submit(job.prompt);
    await job.call(0);
    await callers.http.cancel(id);
    assert.equal((await mocks.http.cancel(id)).headers.authorization, `Bearer ${AGENT_KEY}`);
  });

  test("http: a failure shows neither the URL's path nor its query's values", async () => {
    const job = mocks.http.script(reply(200, { state: "failed", text: "No /account-1234 for query-secret." }));
    assert.equal(assertFailed(await callers.keyed.send(job.prompt), "AGENT_ERROR"), "No [hidden] for [hidden].");
  });

  test("http: a callback that fails the task shows no address or secret, in text or data", async () => {
    const job = mocks.http.script(accept);
    const id = await callers.http.submit(job.prompt);
    const update = {
      state: "failed",
      text: `Bad key ${AGENT_KEY}`,
      data: { at: mocks.http.url, key: AGENT_KEY, tries: 3 },
    };
    assert.equal(await (await job.call(0)).callback(update), 200);
    const task = await callers.http.get(id);
    assert.equal(task.status.message.parts.find((part) => part.data).data.tries, 3);
    assertHidden(JSON.stringify(task), mocks.http);
  });

  test("http: the token is hidden in a note, an artifact and a question, which keeps its link", async () => {
    const job = mocks.http.script(accept);
    const id = await callers.http.submit(job.prompt);
    const call = await job.call(0);
    const parts = (key) => [{ text: `Key ${key}` }, { data: { key } }];
    await call.callback({ text: `Using ${AGENT_KEY}`, artifacts: [{ artifactId: "a", parts: parts(AGENT_KEY) }] });
    const working = await callers.http.get(id);
    assert.equal(textOf(working.status.message), "Using [hidden]");
    assert.deepEqual(working.artifacts[0].parts, parts("[hidden]"));

    await call.callback({ state: "input-required", text: `Is ${AGENT_KEY} yours? See ${mocks.http.url}/approve` });
    const asking = await callers.http.get(id);
    assert.equal(textOf(asking.status.message), `Is [hidden] yours? See ${mocks.http.url}/approve`);
    assert.ok(!JSON.stringify(asking).includes(AGENT_KEY));
  });

  test("a2a: the token is hidden in a note and a question, which keeps its link", async () => {
    const job = mocks.a2a.script(open);
    const id = await callers.a2a.submit(job.prompt);
    const { task } = await job.call(0);
    await task.become("WORKING", `Using ${AGENT_KEY}`);
    await callers.a2a.when(id, ({ status }) => textOf(status.message) === "Using [hidden]");
    await task.become("INPUT_REQUIRED", `Is ${AGENT_KEY} yours? See ${mocks.a2a.url}/approve`);
    const asking = await callers.a2a.settled(id);
    assert.equal(textOf(asking.status.message), `Is [hidden] yours? See ${mocks.a2a.url}/approve`);
  });

  test("openai: the token is hidden in an answer that streams it in pieces", async () => {
    const job = mocks.openai.script(begin("Use ", AGENT_KEY.slice(0, 10)));
    const id = await callers.openai.submit(job.prompt);
    await callers.openai.when(id, (task) => answerOf(task).startsWith("Use"));
    await job.calls[0].answer(...AGENT_KEY.slice(10).match(/.{1,4}/g), ".");
    assert.equal(await callers.openai.answer(id), "Use [hidden].");
  });

  test("openai: the token is hidden when each of its pieces is stored before the next", async () => {
    const job = mocks.openai.script(begin("Use "));
    const stream = await callers.openai.watch(job.prompt);
    const call = await job.call(0);
    for (const piece of AGENT_KEY.match(/.{1,7}/g)) {
      await call.say(piece);
      // The pause is the input: the Worker stores what has come after some 50 ms.
      await sleep(100);
    }
    await call.answer(".");
    assert.equal(answerOf(fold(await stream.ended)), "Use [hidden].");
    assert.equal(await callers.openai.answer(stream.id), "Use [hidden].");
  });

  for (const [how, send] of Object.entries({
    Messages: (_task, call, text) => call.emit({ message: { messageId: text, role: "ROLE_AGENT", parts: [{ text }] } }),
    notes: (task, _call, text) => task.become("WORKING", text),
  })) {
    test(`a2a: the token is hidden when its pieces are ${how}`, async () => {
      const job = mocks.a2a.script(async (call) => {
        const task = call.open();
        for (const text of `Use ${AGENT_KEY}.`.match(/.{1,8}/g)) await send(task, call, text);
        await task.become("COMPLETED");
      });
      const stream = await callers.a2a.watch(job.prompt);
      const notes = (await stream.ended).map(({ statusUpdate }) => textOf(statusUpdate?.status.message));
      assert.ok(!notes.join("").includes(AGENT_KEY.slice(4, 20)), notes.join("|"));
      assert.equal(await callers.a2a.answer(stream.id), "Use [hidden].");
    });
  }

  test("http: the token is hidden in a file's name", async () => {
    const artifacts = [{ parts: [{ raw: "AAAA", filename: `${AGENT_KEY}.txt` }] }];
    const task = await callers.http.send(mocks.http.script(reply(200, { artifacts })).prompt);
    assert.equal(task.artifacts[0].parts[0].filename, "[hidden].txt");
  });

  test("http: the callback's token is hidden in a note, and across callbacks", async () => {
    const job = mocks.http.script(accept);
    const id = await callers.http.submit(job.prompt);
    const call = await job.call(0);
    const { token } = call.body.callback;
    await call.callback({ text: `Posting with ${token}` });
    assert.equal(textOf((await callers.http.get(id)).status.message), "Posting with [hidden]");
    for (const text of [`Used ${token.slice(0, 12)}`, token.slice(12, 20), `${token.slice(20)}.`]) {
      await call.callback({ artifacts: [{ artifactId: "a", parts: [{ text }], append: true }] });
    }
    await call.callback({ state: "completed" });
    assert.equal(await callers.http.answer(id), "Used [hidden].");
  });

  for (const [how, fail] of Object.entries({
    "a 400": (call, text) => call.reply(400, apiError(text)),
    "a 500": (call, text) => call.reply(500, text, { "content-type": "text/plain" }),
    "a reply": (call, text) => call.reply(200, { state: "failed", text }),
    "a callback": (call, text) => call.callback({ state: "failed", text }),
  })) {
    test(`http: ${how} that fails the task shows neither the callback's token nor the start of the key`, async () => {
      const job = mocks.http.script((call) => fail(call, `No ${call.body.callback.token} for ${KEY_START}...`));
      const id = await callers.http.submit(job.prompt);
      const { token } = (await job.call(0)).body.callback;
      for (const secret of [token, KEY_START]) await assertNowhere(secret, callers.http, id);
    });
  }

  test("a2a: a failure's metadata shows no address or secret", async () => {
    const metadata = { at: mocks.a2a.url, key: AGENT_KEY, tries: 3 };
    const message = { messageId: "m", role: "ROLE_AGENT", parts: [{ text: "No.", metadata }], metadata };
    const status = { state: "TASK_STATE_FAILED", message };
    const job = mocks.a2a.script((call) => call.emit({ task: { id: "t", contextId: "c", status } }));
    const task = await callers.a2a.send(job.prompt);
    assert.deepEqual([task.status.message.metadata.tries, task.status.message.parts[0].metadata.tries], [3, 3]);
    assertHidden(JSON.stringify(task), mocks.a2a);
  });

  test("a2a: the host in the upstream's card shows in neither a failure nor our card", async () => {
    assert.match(assertFailed(await callers.bound.send("hello"), "AGENT_ERROR"), /Ask \[hidden\]\.$/);
    const card = await callers.bound.api.get("/a2a/agents/bound/.well-known/agent-card.json");
    assert.equal(card.json.description, "Ask [hidden].");
  });

  test("a2a: polls and cancels carry the agent's token too", async () => {
    const job = mocks.a2a.script(open);
    const id = await callers.a2a.submit(job.prompt);
    const call = await job.call(0);
    call.end();
    const poll = await until(() => call.task.calls.get[0]);
    await callers.a2a.cancel(id);
    const cancel = await until(() => call.task.calls.cancel[0]);
    for (const { headers } of [poll, cancel]) {
      assert.equal(headers.authorization, `Bearer ${AGENT_KEY}`);
    }
  });

  test("a2a: a task that fails upstream shows no address or secret", async () => {
    const reason = `No route to ${mocks.a2a.url} with ${AGENT_KEY}.`;
    const job = mocks.a2a.script((call) => call.open().become("FAILED", reason));
    const task = await callers.a2a.send(job.prompt);
    assert.equal(stateOf(task), "failed");
    assertHidden(JSON.stringify(task), mocks.a2a);
  });
});

test("none of that put a secret or a message in the logs", () => {
  const logs = server.logs();
  assert.match(logs, /"attempt_failed"/);
  assert.ok(!logs.includes(AGENT_KEY));
  assert.doesNotMatch(logs, /job-[0-9a-f]{32}/);
});
