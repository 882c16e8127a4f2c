// Registering, reading and deleting webhooks, and the addresses and values that are refused.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, describe, test } from "node:test";
import { BINDINGS, LEGACY, listen, startServer, userMessage } from "../harness/index.mjs";

const CREATE = "CreateTaskPushNotificationConfig";
const GET = "GetTaskPushNotificationConfig";
const LIST = "ListTaskPushNotificationConfigs";
const DELETE = "DeleteTaskPushNotificationConfig";

const [allowed, unlisted] = [await listen(), await listen()];
const server = await startServer({ vars: { WEBHOOK_ALLOW_HOSTS: [allowed.host] } });
after(() => Promise.all([server.stop(), allowed.close(), unlisted.close()]));
const api = await server.client();
const { url } = allowed;

for (const binding of BINDINGS) {
  const echo = api.a2a("echo", binding);
  const waitingTask = async () => (await echo.send("/ask")).id;

  describe(binding, { concurrency: true, timeout: 60_000 }, () => {
    test("a webhook is created, read, replaced and deleted, and deleting it twice succeeds", async () => {
      const taskId = await waitingTask();
      const id = "the client's own/id";
      assert.deepEqual(await echo.addWebhook(taskId, { id, url }), { id, taskId, url });
      const moved = { id, taskId, url: `${url}/moved?a=1` };
      await echo.addWebhook(taskId, moved);
      assert.deepEqual(await echo.call(GET, { taskId, id }), moved);
      assert.deepEqual(await echo.webhooks(taskId), [moved]);
      await echo.call(DELETE, { taskId, id });
      await echo.call(DELETE, { taskId, id });
      assert.deepEqual(await echo.webhooks(taskId), []);
      await echo.refuses("TASK_NOT_FOUND", GET, { taskId, id });
    });

    test("a webhook with no id is given one", async () => {
      const taskId = await waitingTask();
      const config = await echo.addWebhook(taskId, { url });
      assert.deepEqual(await echo.call(GET, { taskId, id: config.id }), config);
    });

    test("a webhook with no id that comes with every message is one webhook", async () => {
      const configuration = { taskPushNotificationConfig: { url } };
      const { id: taskId } = await echo.send("/ask", {}, configuration);
      await echo.send("blue", { taskId }, configuration);
      assert.deepEqual(
        (await echo.webhooks(taskId)).map((config) => config.url),
        [url],
      );
    });

    test("a replayed send or answer registers its webhook", async () => {
      const replayed = async (text, fields, id) => {
        const first = await echo.send(text, fields);
        assert.equal((await echo.send(text, fields, { taskPushNotificationConfig: { id, url } })).id, first.id);
        return first.id;
      };
      const taskId = await replayed("/ask", { messageId: randomUUID() }, "send");
      await replayed("blue", { messageId: randomUUID(), taskId }, "answer");
      assert.deepEqual((await echo.webhooks(taskId)).map(({ id }) => id).sort(), ["answer", "send"]);
    });

    test("reading a webhook back shows neither its token nor its credentials", async () => {
      const taskId = await waitingTask();
      const authentication = { scheme: "Bearer", credentials: "private-credentials" };
      await echo.addWebhook(taskId, { id: "one", url, token: "private-token", authentication });
      const shown = { id: "one", taskId, url, authentication: { scheme: "Bearer" } };
      assert.deepEqual(await echo.call(GET, { taskId, id: "one" }), shown);
      assert.deepEqual(await echo.webhooks(taskId), [shown]);
      assert.doesNotMatch((await echo.request("GetTask", { id: taskId })).text, /private-/);
    });

    test("a value that would break a header line is refused", async () => {
      const taskId = await waitingTask();
      for (const value of ["a\rb", "a\nb", "a\r\nX-Extra: 1", "a\0b"]) {
        const configs = [
          { token: value },
          { authentication: { scheme: "Bearer", credentials: value } },
          { authentication: { scheme: value, credentials: "fine" } },
        ];
        for (const config of configs) await echo.refuses("INVALID_PARAMS", CREATE, { taskId, url, ...config });
      }
      assert.deepEqual(await echo.webhooks(taskId), []);
    });

    test("a task takes 10 webhooks, and a deleted one frees its place", async () => {
      const taskId = await waitingTask();
      for (let index = 0; index < 10; index++) await echo.addWebhook(taskId, { id: `hook-${index}`, url });
      const { json } = await echo.request(CREATE, { taskId, id: "extra", url });
      assert.match(json.error.message, /10/);
      await echo.addWebhook(taskId, { id: "hook-0", url: `${url}/replaced` });
      await echo.call(DELETE, { taskId, id: "hook-1" });
      await echo.addWebhook(taskId, { id: "extra", url });
      assert.equal((await echo.webhooks(taskId)).length, 10);
    });

    test("an unknown task has no webhooks to act on", async () => {
      const taskId = randomUUID();
      await echo.refuses("TASK_NOT_FOUND", CREATE, { taskId, url });
      await echo.refuses("TASK_NOT_FOUND", LIST, { taskId });
      for (const operation of [GET, DELETE]) await echo.refuses("TASK_NOT_FOUND", operation, { taskId, id: "one" });
    });

    test("a read scope reads webhooks and cannot change them", async () => {
      const taskId = await waitingTask();
      const config = await echo.addWebhook(taskId, { id: "one", url });
      const reader = (await server.client({ scope: "discovery" })).a2a("echo", binding);
      assert.equal((await reader.request(CREATE, { taskId, url })).status, 403);
      assert.equal((await reader.request(DELETE, { taskId, id: "one" })).status, 403);
      assert.deepEqual(await reader.webhooks(taskId), [config]);
    });

    test("the guard refuses a loopback receiver that is not listed, however it is written", async () => {
      const taskId = await waitingTask();
      const { port } = new URL(unlisted.url);
      const hosts = ["127.0.0.1", "127.1", "2130706433", "0x7f.0.0.1", "localhost", "LOCALHOST."];
      const refused = [
        ...hosts.flatMap((host) => [`http://${host}:${port}/`, `https://${host}:${port}/`]),
        // The listed host is only the user name here.
        `http://${allowed.host}@${unlisted.host}/`,
        `ftp://${allowed.host}/`,
        "not a URL",
        "",
      ];
      for (const url of refused) await echo.refuses("INVALID_PARAMS", CREATE, { taskId, url });
      const configuration = { taskPushNotificationConfig: { url: unlisted.url } };
      await echo.refuses("INVALID_PARAMS", "SendMessage", { message: userMessage("blue", { taskId }), configuration });
      assert.deepEqual(await echo.webhooks(taskId), []);
      assert.equal((await echo.get(taskId)).history.length, 2);
      assert.deepEqual(unlisted.requests, []);
    });
  });
}

test("a 0.3 webhook with no id is the task's default one", async () => {
  const echo = api.a2a("echo", LEGACY);
  const { id: taskId } = await echo.send("/ask");
  await echo.addWebhook(taskId, { url });
  const config = await echo.addWebhook(taskId, { url: `${url}/second` });
  assert.deepEqual(await echo.call(GET, { taskId }), config);
  assert.deepEqual(await echo.webhooks(taskId), [config]);
});

test("the guard is on by default", async (t) => {
  const plain = await startServer();
  t.after(() => plain.stop());
  const echo = (await plain.client()).a2a();
  await echo.refuses("INVALID_PARAMS", CREATE, { taskId: (await echo.send("/ask")).id, url });
});
