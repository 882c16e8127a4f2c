// What one file of these tests shares: a server, an agent that the tests play, and a browser.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after } from "node:test";
import { Client, restParts, startPuppet, startServer, until } from "../harness/index.mjs";
import { launch, openConsole } from "./browser.mjs";
import { startNetwork } from "./network.mjs";

export async function startSetting({ agents, vars, bucket } = {}) {
  const puppet = await startPuppet();
  const AGENTS = { ...puppet.agents, ...agents };
  const [server, browser] = await Promise.all([
    startServer({ vars: { AGENTS, DEFAULT_AGENT: "echo", ...vars }, bucket }),
    launch(),
  ]);
  after(() => Promise.all([browser.close(), server.stop(), puppet.close()]));

  return {
    server,
    browser,
    puppet,
    /** A caller who is an owner of their own. */
    newCaller: (claims) => server.client({ org: randomUUID(), ...claims }),
    /** The console for a caller, across a network that the test can spoil. */
    async open(t, api, options) {
      const network = await startNetwork(t, server);
      const ui = await openConsole(t, browser, network.url, { token: api?.token, at: {}, ...options });
      return { ui, network, page: ui.page };
    },
    /** Reports as the puppet, in one of a task's turns. */
    async report(id, turn, update) {
      const { url, token } = (await until(() => puppet.calls(id)[turn - 1])).json.callback;
      const reply = await new Client(server.url, token).post(url, update);
      assert.equal(reply.status, 200, reply.text);
    },
  };
}

export const chunk = (text, artifactId = "answer") => ({
  artifacts: [{ artifactId, parts: [{ text }], append: true }],
});

/** Answers a task's question as another client would. */
export async function answer(api, id, text) {
  assert.equal((await api.post(`/a2a/tasks/${id}/messages`, { parts: restParts(text) })).status, 202);
}

/** Gives the id of a task that has come to rest. */
export async function rested(api, text, fields) {
  const id = await api.submit(text, fields);
  await api.reaches(id, (task) => task.waiting_for || !["submitted", "working"].includes(task.status));
  return id;
}

/** The text of each message that the caller has sent to a task. */
export async function sentTo(api, id) {
  const { messages } = (await api.get(`/a2a/tasks/${id}`)).json;
  return messages.filter(({ role }) => role === "user").map(({ parts }) => parts[0].text);
}
