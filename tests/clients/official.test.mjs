// The official Python and JavaScript clients, each doing all that it can on each binding that it has.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, before, describe, test } from "node:test";
import {
  answerOf,
  counted,
  fold,
  fromLegacy,
  legacyParams,
  listen,
  OPERATIONS,
  readUntil,
  startServer,
  stateOf,
  textOf,
  until,
  userMessage,
} from "../harness/index.mjs";
import { startBridge } from "./drivers/bridge.mjs";
import { connect03, connect1 } from "./drivers/javascript.mjs";

const receiver = await listen();
const AGENTS = { echo: { kind: "echo", name: "Parrot" } };
const server = await startServer({ vars: { AGENTS, WEBHOOK_ALLOW_HOSTS: [receiver.host] } });
after(() => Promise.all([server.stop(), receiver.close()]));

/** Gives a 0.3 driver the 1.0 parameters and results that the tests are written in. */
function translated(driver) {
  return {
    ...driver,
    async *perform(operation, params) {
      for await (const value of driver.perform(operation, legacyParams(operation, params))) {
        yield fromLegacy[OPERATIONS[operation].shape](value);
      }
    },
  };
}

const INTERFACES = [
  { version: "1.0", binding: "JSONRPC" },
  { version: "1.0", binding: "HTTP+JSON" },
  { version: "0.3", binding: "JSONRPC" },
];
const CLIENTS = [
  ...INTERFACES.flatMap(({ version, binding }) => [
    {
      name: `Python a2a-sdk 1.x on ${version} ${binding}`,
      connect: (target) => startBridge("sdk-1", "sdk_1.py", { ...target, version, binding }),
      listsTasks: version === "1.0",
    },
    {
      name: `@a2a-js/sdk 1.x on ${version} ${binding}`,
      connect: (target) => connect1({ ...target, version, binding }),
      listsTasks: version === "1.0",
    },
  ]),
  {
    name: "Python a2a-sdk 0.3.x",
    connect: (target) => translated(startBridge("sdk-03", "sdk_03.py", target)),
    removesWebhooks: false,
  },
  { name: "@a2a-js/sdk 0.3.x", connect: async (target) => translated(await connect03(target)) },
];

describe("official clients", { concurrency: true, timeout: 180_000 }, () => {
  for (const { name, connect, listsTasks = false, removesWebhooks = true } of CLIENTS) {
    describe(name, () => {
      let driver;
      before(async () => {
        driver = await connect({ url: `${server.url}/a2a/agents/echo/`, token: await server.token({ org: name }) });
      });
      after(() => driver.close?.());

      const all = (operation, params) => Array.fromAsync(driver.perform(operation, params));
      const call = async (operation, params) => (await all(operation, params))[0];
      const send = async (content, fields, configuration) =>
        (await call("SendMessage", { message: userMessage(content, fields), configuration })).task;

      test("reads the card", async () => {
        assert.equal((await call("GetExtendedAgentCard")).name, "Parrot");
      });

      test("sends text, data and files", async () => {
        const parts = [
          { text: "grüße 🦀" },
          { data: { count: 3, tags: ["a"] } },
          { raw: "+/+/AA==", filename: "four.bin", mediaType: "application/octet-stream" },
          { url: `${receiver.url}/report.pdf`, mediaType: "application/pdf" },
        ];
        const task = await send(parts);
        assert.deepEqual([stateOf(task), task.artifacts[0].parts], ["completed", parts]);
      });

      test("streams", async () => {
        const task = fold(await all("SendStreamingMessage", { message: userMessage("/count 50") }));
        assert.deepEqual([stateOf(task), answerOf(task)], ["completed", counted(50)]);
      });

      test("streams across a heartbeat", async () => {
        assert.equal(
          stateOf(fold(await all("SendStreamingMessage", { message: userMessage("/sleep 6") }))),
          "completed",
        );
      });

      test("polls", async () => {
        const { id } = await send("/count 3 100", {}, { returnImmediately: true });
        await until(async () => stateOf(await call("GetTask", { id })) === "completed", { interval: 100 });
        assert.equal(answerOf(await call("GetTask", { id })), counted(3));
      });

      test("answers a question, and follows the answer on a subscription", async () => {
        const asked = await send("/ask");
        assert.equal(stateOf(asked), "input-required");
        const events = driver.perform("SubscribeToTask", { id: asked.id });
        const opening = await readUntil(events, () => true);
        assert.equal(answerOf(await send("blue", { taskId: asked.id, contextId: asked.contextId })), "blue");
        const followed = fold([...opening, ...(await Array.fromAsync(events))]);
        assert.deepEqual([stateOf(followed), answerOf(followed)], ["completed", "blue"]);
        assert.deepEqual((await call("GetTask", { id: asked.id, historyLength: 1 })).history.map(textOf), ["blue"]);
      });

      test("cancels", async () => {
        const { id } = await send("/sleep 600", {}, { returnImmediately: true });
        assert.equal(stateOf(await call("CancelTask", { id })), "canceled");
      });

      test("recognises the protocol's errors", async () => {
        await assert.rejects(call("GetTask", { id: randomUUID() }), /TaskNotFound|-32001/);
        const task = await send("/fail");
        assert.equal(stateOf(task), "failed");
        await assert.rejects(call("CancelTask", { id: task.id }), /TaskNotCancelable|-32002/);
        await assert.rejects(send("more", { taskId: task.id }), /UnsupportedOperation|-32004/);
      });

      test("recognises the errors of streaming methods", async () => {
        const { id } = await send("done");
        await assert.rejects(all("SubscribeToTask", { id }), /UnsupportedOperation|-32004/);
        await assert.rejects(all("SubscribeToTask", { id: randomUUID() }), /TaskNotFound|-32001/);
        const answer = (taskId) => all("SendStreamingMessage", { message: userMessage("more", { taskId }) });
        await assert.rejects(answer(id), /UnsupportedOperation|-32004/);
        await assert.rejects(answer(randomUUID()), /TaskNotFound|-32001/);
      });

      test("registers a webhook, which is called", async () => {
        const { id: taskId } = await send("/ask");
        const config = { taskId, id: "hook", url: `${receiver.url}/${taskId}` };
        await call("CreateTaskPushNotificationConfig", { ...config, token: taskId });
        assert.deepEqual(await call("GetTaskPushNotificationConfig", { taskId, id: "hook" }), config);
        await send("blue", { taskId });
        const delivery = await until(() =>
          receiver.requests.find(({ path, text }) => path === `/${taskId}` && /completed/i.test(text)),
        );
        assert.equal(delivery.headers["x-a2a-notification-token"], taskId);
      });

      if (removesWebhooks) {
        test("lists and deletes a webhook that came with a send", async () => {
          const config = { id: "hook", url: receiver.url };
          const { id: taskId } = await send("/ask", {}, { taskPushNotificationConfig: config });
          const listed = async () => (await call("ListTaskPushNotificationConfigs", { taskId })).configs ?? [];
          assert.deepEqual(await listed(), [{ ...config, taskId }]);
          await call("DeleteTaskPushNotificationConfig", { taskId, id: "hook" });
          assert.deepEqual(await listed(), []);
        });
      }

      if (listsTasks) {
        test("lists tasks, a page at a time", async () => {
          const contextId = randomUUID();
          for (const text of ["one", "two", "three"]) await send(text, { contextId });
          const filter = {
            contextId,
            status: "TASK_STATE_COMPLETED",
            statusTimestampAfter: "2020-01-01T00:00:00Z",
            includeArtifacts: true,
            pageSize: 2,
          };
          await until(async () => (await call("ListTasks", filter)).totalSize === 3);
          const first = await call("ListTasks", filter);
          const last = await call("ListTasks", { ...filter, pageToken: first.nextPageToken });
          assert.deepEqual([...first.tasks, ...last.tasks].map(answerOf), ["three", "two", "one"]);
          assert.ok(!last.nextPageToken);
        });
      }
    });
  }
});
