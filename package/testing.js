// `a2a-edge/testing`: a project's real Worker, for its own tests. testing.d.ts says what each method does.

import { setTimeout as sleep } from "node:timers/promises";
import { LOCAL_CALLER, localSecrets, localToken } from "./credentials.js";
import { findConfig } from "./project.js";
import { startRuntime } from "./testing/runtime.js";

/** @import { RestTask } from "./testing.d.ts" */

const POLL_MS = 25;
const ENDED = ["completed", "failed", "cancelled"];

/** @type {typeof import("./testing.d.ts").startWorker} */
export async function startWorker({ vars = {}, config: named, timeoutSeconds = 30 } = {}) {
  const config = findConfig(named);
  const { JWT_SECRET } = { ...localSecrets(config), ...vars };
  const token = localToken(LOCAL_CALLER, JWT_SECRET);
  /** @type {string[]} */
  const logs = [];
  /** @type {string[]} */
  const crashes = [];
  /** The crash that is still to come, and the steps that came in its place. @type {{step: string, seen: Set<string>} | undefined} */
  let planned;
  /** Requests and restarts take turns, so that a crash cuts off none of our requests. @type {Promise<unknown>} */
  let lastTurn = Promise.resolve();

  const runtime = await startRuntime({ config, vars, holdsStep, onLog: (line) => logs.push(line) });

  /** @param {string} step */
  function holdsStep(step) {
    planned?.seen.add(step);
    if (step !== planned?.step) return false;
    planned = undefined;
    lastTurn = lastTurn.then(runtime.restart).then(() => crashes.push(step));
    return true;
  }

  /** @param {string} [outcome] */
  function refuseMissedCrash(outcome = "") {
    if (!planned) return;
    const { step, seen } = planned;
    planned = undefined;
    const finished = [...seen].map((name) => `"${name}"`).join(", ") || "none";
    throw new Error(`There was no crash, since no step "${step}" finished. Those that did: ${finished}.${outcome}`);
  }

  /** @param {string} path @param {object} [body] @returns {Promise<RestTask>} */
  function request(path, body) {
    const reply = lastTurn.then(async () => {
      const response = await fetch(runtime.url + path, {
        method: body ? "POST" : "GET",
        headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
        body: JSON.stringify(body),
      });
      if (!response.ok) throw new Error(`${path} gave ${response.status}: ${await response.text()}`);
      return /** @type {Promise<RestTask>} */ (response.json());
    });
    lastTurn = reply.catch(() => {});
    return reply;
  }

  /** @param {{id: string}} task */
  async function atRest({ id }) {
    const deadline = Date.now() + timeoutSeconds * 1000;
    for (; ; await sleep(POLL_MS)) {
      const task = await request(`/a2a/tasks/${id}`);
      if (task.waiting_for || ENDED.includes(task.status)) {
        if (task.error) refuseMissedCrash(` The task failed: ${task.error.message}`);
        refuseMissedCrash();
        return { ...task, text: textOf(task) };
      }
      if (Date.now() > deadline) {
        throw new Error(`The task is still ${task.status} after ${timeoutSeconds} s. The log:\n${logs.join("\n")}`);
      }
    }
  }

  return {
    url: runtime.url,
    token,
    crashes,
    logs,
    async send(agent, text) {
      const messages = [{ role: "user", parts: [{ type: "text", text }] }];
      return atRest(await request("/a2a/tasks", { skill: agent, messages }));
    },
    async answer({ id }, text) {
      return atRest(await request(`/a2a/tasks/${id}/messages`, { parts: [{ type: "text", text }] }));
    },
    crashAt(step) {
      if (planned) throw new Error(`The crash at "${planned.step}" is still to come. Plan one at a time.`);
      planned = { step, seen: new Set() };
    },
    async stop() {
      await lastTurn.finally(runtime.stop);
      refuseMissedCrash();
    },
  };
}

/** @param {RestTask} task */
function textOf({ result_message, status_message }) {
  return result_message?.parts.map((part) => part.text ?? "").join("") ?? status_message ?? "";
}
