// Another owner's task does not exist, on any route of any dialect.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, describe, test } from "node:test";
import {
  agnoMessage,
  BINDINGS,
  HTTP,
  listen,
  LONG_SLEEP,
  restError,
  restParts,
  restTask,
  startPuppet,
  startServer,
  stateOf,
  taskRequests,
  until,
  userMessage,
} from "../harness/index.mjs";

const [puppet, receiver] = [await startPuppet(), await listen()];
const server = await startServer({
  vars: { AGENTS: puppet.agents, DEFAULT_AGENT: "echo", WEBHOOK_ALLOW_HOSTS: [receiver.host] },
  cache: true,
  edges: 2,
});
after(() => Promise.all([server.stop(), puppet.close(), receiver.close()]));

const owner = await server.client({ org: "acme", sub: "one" });
const echo = owner.a2a();
const STRANGERS = {
  "another org with the same subject": await server.client({ org: "other", sub: "one" }),
  "a subject named like the org": await server.client({ sub: "acme" }),
};

const tasks = {
  running: await owner.reaches(await owner.submit(LONG_SLEEP), (task) => task.status === "working"),
  waiting: await owner.waiting(await owner.submit("/ask")),
  finished: await owner.finished(await owner.submit("Hello")),
};
await until(async () => (await server.cacheEntries()).length > 0);

/** Every way to name a task, as `[name, (id, headers) => reply]`. */
function routes(api) {
  const answer = (taskId) => ({ message: userMessage("blue", { taskId }) });
  const operations = {
    SendMessage: answer,
    SendStreamingMessage: answer,
    GetTask: (id) => ({ id }),
    CancelTask: (id) => ({ id }),
    SubscribeToTask: (id) => ({ id }),
    CreateTaskPushNotificationConfig: (taskId) => ({ taskId, url: `${receiver.url}/stranger` }),
    GetTaskPushNotificationConfig: (taskId) => ({ taskId, id: "hook" }),
    ListTaskPushNotificationConfigs: (taskId) => ({ taskId }),
    DeleteTaskPushNotificationConfig: (taskId) => ({ taskId, id: "hook" }),
  };
  const agentOs = (action, params) => [action, (id, headers) => api.agentOs(action, params(id), { headers })];
  const rest = (method, suffix, body) => [
    `${method} /a2a/tasks/{id}${suffix}`,
    (id, headers) => api.request(method, `/a2a/tasks/${id}${suffix}`, body, { headers }),
  ];
  return [
    ...BINDINGS.flatMap((binding) =>
      Object.entries(operations).map(([operation, params]) => [
        `${binding} ${operation}`,
        (id, headers) => api.a2a("echo", binding).request(operation, params(id), headers),
      ]),
    ),
    ...["tasks:get", "tasks:cancel"].map((action) => agentOs(action, (id) => ({ id }))),
    ...["message:send", "message:stream"].map((action) =>
      agentOs(action, (taskId) => ({ message: agnoMessage("blue", { taskId }) })),
    ),
    rest("GET", ""),
    rest("DELETE", ""),
    rest("POST", "/cancel"),
    rest("POST", "/messages", { parts: restParts("blue") }),
  ];
}

/** A reply without what differs between any two requests. */
function comparable({ status, headers, text }, id) {
  const body = text.replaceAll(id, "ID").replace(/"request_?id":"[^"]*"/gi, "");
  return { status, headers: [...headers.keys()], source: headers.get("x-task-source"), body };
}

/** All that a caller can see of a reply, less what differs between any two requests. */
function observable(reply, id) {
  const { request_id: _, ...body } = reply.json;
  const headers = [...reply.headers].filter(([name]) => !["date", "x-request-id"].includes(name));
  return JSON.stringify({ status: reply.status, headers, body }).replaceAll(id, "ID");
}

describe("owners", { concurrency: true, timeout: 120_000 }, () => {
  for (const [text, state] of [
    ["/sleep 600", "working"],
    ["/ask", "input-required"],
    ["hello", "completed"],
  ]) {
    test(`a task that is ${state} looks like an invented one, cached or not`, async () => {
      const { id } = await echo.start(text);
      await echo.reaches(id, state);
      const webhook = await echo.addWebhook(id, { id: "hook", url: receiver.url });
      const task = await echo.get(id);
      const polls = [await owner.get(`/a2a/tasks/${id}`), await owner.a2a("echo", HTTP).request("GetTask", { id })];
      const etags = polls.map((reply) => reply.headers.get("etag")).join(", ");

      for (const [who, stranger] of Object.entries(STRANGERS)) {
        for (const [name, request] of routes(stranger)) {
          for (const headers of [{}, { "if-none-match": etags, "last-event-id": "1", prefer: "wait=60" }]) {
            const invented = randomUUID();
            const [real, fake] = await Promise.all([request(id, headers), request(invented, headers)]);
            assert.ok(
              real.status === 404 || real.text.includes('"error":{"code":-32001,'),
              `${who}, ${name}: ${real.text}`,
            );
            assert.deepEqual(comparable(real, id), comparable(fake, invented), `${who}, ${name}`);
          }
        }
      }
      assert.deepEqual(await echo.get(id), task);
      assert.deepEqual(await echo.webhooks(id), [webhook]);
      assert.ok(!receiver.requests.some(({ path }) => path === "/stranger"));
    });
  }

  test("a task is in no other owner's list or total", async () => {
    const { contextId } = await echo.send("hello");
    await until(async () => (await echo.call("ListTasks", { contextId })).totalSize === 1);
    for (const stranger of Object.values(STRANGERS)) {
      // A tenant is routing, and never says whose tasks are meant.
      for (const params of [{}, { contextId }, { tenant: "acme" }]) {
        const { tasks, totalSize } = await stranger.a2a().call("ListTasks", params);
        assert.deepEqual([tasks, totalSize], [[], 0]);
      }
      assert.deepEqual((await stranger.get("/a2a/tasks")).json.tasks, []);
    }
  });

  test("a shared message id, context id or reference carries nothing between owners", async () => {
    const driven = async (org) => (await server.client({ org })).a2a("puppet");
    const [first, second] = [await driven("first"), await driven("second")];
    const shared = { contextId: "shared", messageId: "shared" };
    const secret = await first.start("the secret question", shared);
    await (await puppet.turn(secret.id)).complete("the secret answer");

    const { id } = await second.start("tell me", { ...shared, referenceTaskIds: [secret.id] });
    await (await puppet.turn(id)).complete("nothing");
    const [call] = puppet.calls(id);
    assert.doesNotMatch(call.text + JSON.stringify(await second.get(id)), /the secret/);
    assert.notEqual(call.json.caller.owner, puppet.calls(secret.id)[0].json.caller.owner);
    const page = await until(async () => {
      const found = await second.call("ListTasks", { contextId: "shared" });
      return found.totalSize > 0 && found;
    });
    assert.deepEqual([page.totalSize, page.tasks[0].id], [1, id]);
    assert.notEqual((await second.start("the secret question", shared)).id, secret.id);
  });

  test("a colleague shares the task, and needs a read scope to act on it", async () => {
    const { id } = await echo.send("/ask");
    const colleague = async (scope) => (await server.client({ org: "acme", sub: "two", scope })).a2a();
    const blind = await colleague("purchase");
    const attempts = {
      CancelTask: { id },
      SendStreamingMessage: { message: userMessage("blue", { taskId: id }) },
      // A webhook would show the task as well as a reply does.
      CreateTaskPushNotificationConfig: { taskId: id, url: receiver.url },
    };
    for (const [operation, params] of Object.entries(attempts)) {
      assert.equal((await blind.request(operation, params)).status, 403, operation);
    }
    assert.equal(stateOf(await (await colleague("discovery purchase")).cancel(id)), "canceled");
  });
});

describe("on every edge, a stranger gets what an invented id gets", { concurrency: true }, () => {
  for (const [who, claims] of Object.entries({
    "another org with the same subject": { org: "other", sub: "one" },
    "a subject named like the org": { sub: "acme" },
    "the same subject with no org": { sub: "one" },
    "the org in other letter case": { org: "ACME", sub: "one" },
    "an org whose name goes on like a path": { org: "acme/..", sub: "one" },
  })) {
    test(who, async () => {
      for (const task of Object.values(tasks)) {
        const path = `/a2a/tasks/${task.id}`;
        const options = { headers: { "if-none-match": (await owner.get(path)).headers.get("etag") } };
        // The first edge has the finished task in memory, and the second would find it in the Cache API.
        for (const edge of [0, 1]) {
          const stranger = await server.client(claims, { edge });
          const inventedId = randomUUID();
          const invented = taskRequests(stranger, inventedId, options);
          for (const [name, request] of Object.entries(taskRequests(stranger, task.id, options))) {
            const reply = await request();
            assert.equal(reply.status, 404, name);
            assert.equal(observable(reply, task.id), observable(await invented[name](), inventedId), name);
          }
          assert.deepEqual((await stranger.get("/a2a/tasks")).json.tasks, []);
        }
        assert.deepEqual(restTask(await owner.get(path)), task);
      }
    });
  }
});

test("everyone in an org shares its tasks", async () => {
  const colleague = await server.client({ org: "acme", sub: "second" });
  for (const task of Object.values(tasks)) {
    assert.deepEqual(restTask(await colleague.get(`/a2a/tasks/${task.id}`)), task);
  }
});

test("subjects with no org, or an empty one, share nothing", async () => {
  for (const org of [undefined, "", null]) {
    const [first, second] = [await server.client({ org, sub: "one" }), await server.client({ org, sub: "two" })];
    assert.equal((await second.get(`/a2a/tasks/${await first.submit("Hello")}`)).status, 404, `org ${org}`);
  }
});

test("a scope to read is needed to act on a colleague's task", async () => {
  const as = (sub, scope) => server.client({ org: "acme", sub, scope });
  const cancel = `/a2a/tasks/${await (await as("first", "purchase")).submit(LONG_SLEEP)}/cancel`;
  restError(await (await as("second", "purchase")).post(cancel), 403);
  assert.equal((await (await as("second", "purchase discovery")).post(cancel)).status, 200);
});
