// The headers that an agent of any kind is sent: its `headers` setting, the User-Agent, and the caller's wishes.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { after, describe, test } from "node:test";
import {
  a2aRequest,
  assertCompleted,
  assertFailed,
  BINDINGS,
  LEGACY,
  listen,
  serve,
  storedText,
  until,
  userMessage,
} from "../harness/index.mjs";
import { accept } from "./mocks/handler.mjs";
import { answerWith, KINDS, startMocks } from "./mocks/index.mjs";
import { apiError } from "./mocks/model.mjs";
import { reply } from "./mocks/scripted.mjs";
import { open, startUpstream } from "./mocks/upstream.mjs";

const KEY = `key-${randomBytes(16).toString("hex")}/+=`;
const PASSWORD = randomBytes(18).toString("base64url");
const SENT = { "x-team": "blue", "api-key": KEY, authorization: `Basic ${PASSWORD}` };
const USER_AGENT = /^a2a-edge\/\d+\.\d+\.\d+/;

const mocks = await startMocks();
const legacy = await startUpstream({ version: "0.3" });
const elsewhere = await listen();
after(() => Promise.all([mocks.close(), legacy.close(), elsewhere.close()]));

const headers = { "X-Team": "blue", "api-key": { secret: "KEY" }, Authorization: { secret: "LOGIN" } };
const AGENTS = { ...mocks.agents("", { headers }), legacy: legacy.settings };
const server = await serve({ vars: { AGENTS, KEY, LOGIN: SENT.authorization } });
const callers = await server.callers();
const api = await server.client();

function assertSent({ headers }) {
  for (const [name, value] of Object.entries(SENT)) assert.equal(headers[name], value);
  assert.match(headers["user-agent"], USER_AGENT);
}

function assertHidden(text) {
  for (const secret of [KEY, PASSWORD]) assert.ok(!text.includes(secret.slice(0, 12)), text.slice(0, 2000));
}

function cases(kind) {
  const [mock, agent] = [mocks[kind], callers[kind]];
  const careless = `Team blue may not use ${KEY} or ${PASSWORD}.`;

  test("are on every call, and a caller cannot change them", async () => {
    const job = mock.script(reply(503), answerWith("ok"));
    assertCompleted(await agent.send(job.prompt, {}, {}, { "x-team": "red", "user-agent": "curl" }));
    job.calls.forEach(assertSent);
  });

  test("are concealed in a failure, if they are secret", async () => {
    const task = await agent.send(mock.script(reply(403, apiError(careless))).prompt);
    assert.match(assertFailed(task, "AGENT_ERROR"), /Team blue may not use \[hidden\] or \[hidden\]/);
  });

  test("are concealed in why a task waits", async () => {
    const id = await agent.submit(mock.script(reply(503, apiError(careless), { "retry-after": "600" })).prompt);
    assertHidden(JSON.stringify(await api.reaches(id, (task) => task.attempts?.last_error)));
  });

  test("are concealed where a long reason is cut", async () => {
    for (const length of [230, 480, 680]) {
      const long = `${"x".repeat(length)} ${KEY}`;
      for (const step of [reply(400, apiError(long)), reply(200, `{${long}`)]) {
        assertHidden(JSON.stringify(await agent.send(mock.script(step).prompt)));
      }
    }
  });

  test("are concealed where the agent escapes them", async () => {
    const slashed = reply(200, `{"key":"${KEY.replace("/", "\\/")}"`);
    for (const step of [slashed, reply(400, apiError(encodeURIComponent(KEY)))]) {
      assertHidden(JSON.stringify(await agent.send(mock.script(step).prompt)));
    }
  });

  for (const status of [301, 307, 308]) {
    test(`follow a ${status} within the origin`, async () => {
      const job = mock.script((call) => call.reply(status, "", { location: call.url }), answerWith("Moved"));
      assert.equal(await agent.answer(await agent.submit(job.prompt)), "Moved");
      assertSent(job.calls[1]);
      assert.deepEqual([job.calls[1].method, job.calls[1].text], ["POST", job.calls[0].text]);
    });

    test(`do not follow a ${status} to another origin`, async () => {
      const task = await agent.send(mock.script(reply(status, "", { location: elsewhere.url })).prompt);
      assert.match(assertFailed(task, "AGENT_ERROR"), /Redirects/);
      assert.deepEqual(elsewhere.requests, []);
    });
  }

  test("do not follow a redirect for ever", async () => {
    const job = mock.script((call) => call.reply(307, "", { location: call.url }));
    assert.match(assertFailed(await agent.send(job.prompt), "AGENT_ERROR"), /redirected/);
  });
}

describe("an agent's headers", { concurrency: true }, () => {
  for (const kind of KINDS) describe(kind, { concurrency: true }, () => cases(kind));

  test("a2a: go with the card's request, polls and cancels", async () => {
    const job = mocks.a2a.script(open);
    const id = await callers.a2a.submit(job.prompt);
    const call = await job.call(0);
    call.end();
    assertSent(await until(() => call.task.calls.get[0]));
    await callers.a2a.cancel(id);
    assertSent(await until(() => call.task.calls.cancel[0]));
    assertSent(mocks.a2a.requests.find(({ path }) => path.endsWith(".json")));
  });

  test("http: go to the cancel_url", async () => {
    const job = mocks.http.script(accept);
    const id = await callers.http.submit(job.prompt);
    await job.call(0);
    await callers.http.cancel(id);
    assertSent(await mocks.http.cancel(id));
  });
});

describe("a caller's extensions and output modes", { concurrency: true }, () => {
  const extension = "https://extensions.example/tides/v1";
  const acceptedOutputModes = ["text/markdown", "image/png"];
  for (const binding of BINDINGS) {
    for (const [id, mock, header, modes] of [
      ["a2a", mocks.a2a, "a2a-extensions", (body) => body.params.configuration],
      ["legacy", legacy, "x-a2a-extensions", (body) => body.params.configuration],
      ["http", mocks.http, "a2a-extensions", (body) => body],
    ]) {
      test(`reach ${id} from ${binding}, on a retry too`, async () => {
        const job = mock.script(reply(503), answerWith("ok"));
        const asked = { [binding === LEGACY ? "x-a2a-extensions" : "a2a-extensions"]: extension };
        const send = a2aRequest(binding, id, "SendMessage", { message: userMessage(job.prompt) });
        (send.body.params ?? send.body).configuration = { acceptedOutputModes };
        await api.post(send.path, send.body, { headers: { ...send.headers, ...asked } });
        await job.call(1);
        for (const call of job.calls) {
          assert.equal(call.headers[header], extension);
          assert.deepEqual(modes(call.body).acceptedOutputModes, acceptedOutputModes);
        }
      });
    }
  }
});

test("no secret header is in the log or in storage", () => {
  assert.match(server.logs(), /Team blue/);
  assertHidden(server.logs());
  assertHidden(storedText(server));
});
