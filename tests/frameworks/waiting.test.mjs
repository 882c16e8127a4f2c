// Real clients whose task has to wait for a slot get the exact answer, once, and nothing of the wait.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { accept, startHandler } from "../agents/mocks/handler.mjs";
import { reply } from "../agents/mocks/scripted.mjs";
import { startBridge } from "../clients/drivers/bridge.mjs";
import { connect03, connect1 } from "../clients/drivers/javascript.mjs";
import { fold, fromLegacy, legacyParams, serve, textOf, until, userMessage } from "../harness/index.mjs";
import { FOR_A_SLOT } from "../queue/workshop.mjs";
import { mastra, MASTRA_CLIENTS } from "./mastra.mjs";
import { startClients } from "./programs.mjs";

const ANSWER = "The ferry leaves.";
const UPDATES = {
  "a message": { text: ANSWER },
  "an artifact": { artifacts: [{ artifactId: "times", parts: [{ text: ANSWER }] }] },
};

const [clients1, clients03] = await Promise.all([startClients("1"), startClients("03")]);

function framework(name, converse) {
  return { name, ask: async (target, question) => (await converse(name, { ...target, questions: [question] })).join() };
}

/** An official client, which gives all the text of the task that it ends up with. */
function official(name, connect, { isLegacy = false } = {}) {
  const drivers = new Map();
  after(() => Promise.all([...drivers.values()].map((driver) => driver.close?.())));
  return ["SendMessage", "SendStreamingMessage"].map((operation) => ({
    name: `${name}, ${operation}`,
    async ask(target, question) {
      if (!drivers.has(target.url)) drivers.set(target.url, await connect(target));
      const params = { message: userMessage(question) };
      const results = drivers.get(target.url).perform(operation, isLegacy ? legacyParams(operation, params) : params);
      const { artifacts, status } = fold(await Array.fromAsync(results, isLegacy ? fromLegacy.event : undefined));
      return [...artifacts, status.message].map(textOf).join("");
    },
  }));
}

const MODERN = { version: "1.0", binding: "JSONRPC" };
const CLIENTS = [
  ...["adk", "adk-tool", "microsoft"]
    .flatMap((name) => [name, `${name}-streaming`])
    .map((name) => framework(name, clients1)),
  ...["strands-printed", "litellm", "litellm-streaming", "crewai-polling", "crewai-streaming"].map((name) =>
    framework(name, clients03),
  ),
  ...MASTRA_CLIENTS.map((name) => framework(name, mastra)),
  ...official("Python a2a-sdk 1.x", (target) => startBridge("sdk-1", "sdk_1.py", { ...target, ...MODERN })),
  ...official("Python a2a-sdk 0.3.x", (target) => startBridge("sdk-03", "sdk_03.py", target), { isLegacy: true }),
  ...official("@a2a-js/sdk 1.x", (target) => connect1({ ...target, ...MODERN })),
  ...official("@a2a-js/sdk 0.3.x", connect03, { isLegacy: true }),
];

const handler = await startHandler();
after(handler.close);
const AGENTS = Object.fromEntries(
  CLIENTS.map((_, index) => [`agent-${index}`, { ...handler.settings, max_concurrency: 1 }]),
);
const server = await serve({ vars: { AGENTS } });

describe("after a wait for a slot", { concurrency: true, timeout: 120_000 }, () => {
  for (const [index, { name, ask }] of CLIENTS.entries()) {
    describe(name, { concurrency: false }, () => {
      for (const [shape, update] of Object.entries(UPDATES)) {
        test(`gets an answer that comes as ${shape}`, async () => {
          const agent = `agent-${index}`;
          const api = await server.client({ org: agent });
          const [busy, job] = [handler.script(accept), handler.script(reply(200, update))];
          await api.submit(busy.prompt, { skill: agent });
          const call = await busy.call(0);

          async function releaseOnceItWaits() {
            const listed = async () => (await api.get("/a2a/tasks?status=submitted")).json.tasks;
            const isWaiting = (task) =>
              textOf(task.messages[0]).includes(job.prompt) && FOR_A_SLOT.test(task.status_message);
            await until(async () => (await listed()).some(isWaiting), { timeout: 60_000, interval: 200 });
            await call.callback({ state: "completed", text: "Done." });
          }
          const target = { url: `${server.url}/a2a/agents/${agent}/`, token: api.token };
          const [answer] = await Promise.all([ask(target, job.prompt), releaseOnceItWaits()]);
          assert.deepEqual([answer, job.calls.length], [ANSWER, 1]);
        });
      }
    });
  }
});
