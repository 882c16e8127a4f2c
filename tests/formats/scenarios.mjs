// The tasks that a recording makes: one in each state and phase, and with each kind of work owed.

import assert from "node:assert/strict";
import { until } from "../harness/index.mjs";
import { reply, upstreamReply } from "./stage.mjs";

const numbers = ["3", "1.0", "-0", "9007199254740993", "0.1000000000000000000001", "1e400"].map(JSON.rawJSON);
const EVERY_PART = [
  { text: 'It\'s "quoted"; -- \\ \n\t\u0000 é 😀', mediaType: "text/markdown", metadata: { numbers } },
  { data: { numbers, nested: { empty: {}, nothing: null } } },
  { data: [1, "two"] },
  { data: null },
  { raw: "AAH+/w==", filename: "bytes.bin", mediaType: "application/octet-stream" },
  { url: "https://files.example/report.pdf", filename: "report.pdf", mediaType: "application/pdf" },
];
// More than the head row holds, so that it becomes a page.
const page = (word) => ({
  artifacts: [{ artifactId: "long", append: true, parts: [{ text: `${word} `.repeat(3400) }] }],
});

const updates = {
  detached: { state: "working", text: "Half way", artifacts: [{ artifactId: "draft", parts: [{ text: "one " }] }] },
  "auth-required": { state: "auth-required", text: "Sign in", data: { realm: "calendar" } },
  rejected: { state: "rejected", text: "Not for this agent" },
  paged: { state: "working", ...page("left") },
  "asked-in-output": {
    state: "input-required",
    artifacts: [{ artifactId: "plan", parts: [{ text: "Go by ferry?" }] }],
  },
  canceled: { state: "working" },
  pruned: { state: "working" },
};

/** A fault uses an attempt, and an agent that is away does not. */
const setbacks = { retrying: 500, away: 503 };

/** The agents and the receiver, while recording. The `http` agent goes by the message's text. */
export function answer(request, response) {
  if (request.path === "/upstream") return reply(response, upstreamReply(request.json, "TASK_STATE_WORKING", ["one "]));
  if (request.path !== "/agent") return response.writeHead(503).end();
  const { text } = request.json.message.parts[0];
  if (text in setbacks) return response.writeHead(setbacks[text], { "retry-after": "600" }).end();
  if (text === "replaced" && request.json.attempt === 1) return response.writeHead(500).end();
  if (["holding", "replaced"].includes(text)) return response.writeHead(202).end();
  if (text !== "running") reply(response, updates[text]);
}

/** Recorded under a retention of a moment, with a webhook that keeps it from being erased. */
export async function expired({ send, hook, stored }) {
  await send("echo", "expired", { configuration: { taskPushNotificationConfig: hook } });
  await stored('"phase":"expired"');
}

/** Recorded once alarms are held. */
export const submitted = ({ send }) => send("echo", "submitted");

/** Each gets the tools of `record.mjs`, and returns once its task is as its name says. */
export const scenarios = {
  async running({ send, called }) {
    await send("http", "running");
    await called();
  },
  async sleeping({ send, stored }) {
    await send("echo", "/sleep 86400");
    await stored('"checkpoint"');
  },
  async retrying({ send, stored }) {
    await send("http", "retrying");
    await stored('"failures":1');
  },
  async away({ send, stored }) {
    await send("http", "away");
    await stored('"away_since"');
  },
  async detached({ send, stored, called }) {
    await send("http", "detached");
    await stored('"phase":"detached"');
    await called();
  },
  async forwarded({ send, stored }) {
    await send("a2a", "forwarded");
    await stored("upstream-task");
    await stored('"text":"one "');
  },
  async "input-required"({ api, send }) {
    await api.waiting(await send("echo", "/ask"));
  },
  async "auth-required"({ api, send }) {
    await api.waiting(await send("http", "auth-required"));
  },
  async "asked-in-output"({ api, send }) {
    await api.waiting(await send("http", "asked-in-output"));
  },
  // Its second call has written, with a meter, and with text whose end is withheld as the start of its token.
  async replaced({ send, stored, called, callBack }) {
    await send("http", "replaced");
    await stored('"phase":"detached"');
    const turn = await called();
    const artifacts = [{ artifactId: "draft", parts: [{ text: `one ${turn.token.slice(0, 8)}` }] }];
    assert.equal((await callBack(turn, { artifacts, usage: { pages: 3 } }, "step-1")).status, 200);
    await stored('"withheld"');
  },
  async completed({ api, send }) {
    const message = { parts: EVERY_PART, metadata: { numbers }, extensions: ["urn:x"], referenceTaskIds: ["earlier"] };
    await api.finished(await send("echo", "completed", { message, metadata: { numbers } }));
  },
  async recap({ api, send, stored }) {
    await api.finished(await send("echo", "/count 3"));
    await stored('"recaps":true');
  },
  async answered({ api, send }) {
    const taskId = await send("echo", "/ask twice");
    await api.waiting(taskId);
    await api.finished(await send("echo", "This", { message: { taskId }, metadata: { turn: 2 } }));
  },
  async keyed({ api, post }) {
    const messages = ["user", "agent", "user"].map((role) => ({ role, parts: [{ type: "text", text: role }] }));
    await api.finished(await post("/a2a/tasks", { skill: "echo", messages }, "order-17"));
  },
  async failed({ api, send }) {
    await api.finished(await send("echo", "/fail"));
  },
  async rejected({ api, send }) {
    await api.finished(await send("http", "rejected"));
  },
  // Its agent has yet to hear of it.
  async canceled({ api, send, stored }) {
    const id = await send("http", "canceled");
    await stored('"phase":"detached"');
    assert.equal((await api.post(`/a2a/tasks/${id}/cancel`)).status, 200);
  },
  async paged({ send, stored, called, callBack, brief }) {
    await send("http", "paged");
    await stored('"phase":"detached"');
    for (const update of [page("right"), { state: "completed", text: "Done" }]) {
      assert.equal((await callBack(await called(), update)).status, 200);
    }
    await stored("VALUES (0, NULL");
    brief();
  },
  // Its log has a gap, a placeholder for the first draft, and the key of a callback that is gone.
  async pruned({ send, stored, called, callBack, brief }) {
    await send("http", "pruned");
    await stored('"phase":"detached"');
    const turn = await called();
    for (const key of ["first", "second", "third"]) {
      const update = { text: key.padEnd(66_000, "."), artifacts: [{ artifactId: "draft", parts: [{ text: key }] }] };
      assert.equal((await callBack(turn, update, key)).status, 200);
    }
    assert.equal((await callBack(turn, { state: "completed", text: "Done" })).status, 200);
    await stored("VALUES (-2, NULL");
    brief();
  },
  async webhooks({ api, send, hook }) {
    const id = await send("echo", "/count 2", { configuration: { taskPushNotificationConfig: hook } });
    await api.finished(id);
    const pushNotificationConfig = { id: "legacy", url: hook.url };
    const set = await api.rpc("echo", "tasks/pushNotificationConfig/set", { taskId: id, pushNotificationConfig });
    assert.ok(set.json.result, set.text);
  },
  deleted: (tools) => remove(tools, "deleted"),
  // The deleted task passes its retry key on to the next.
  superseded: (tools) => remove(tools, "sent again"),
  async successor({ api, send }) {
    await api.finished(await send("echo", "sent again"));
  },
  // It gets its slot from a task that is then removed, so that the queue has an owner whom it served last.
  async holding({ api, send, stored, called, callBack }) {
    const first = await api.submit("holding", { skill: "capped" });
    await send("capped", "holding");
    assert.equal((await callBack(await called(first), { state: "completed" })).status, 200);
    assert.equal((await api.delete(`/a2a/tasks/${first}`)).status, 202);
    await until(async () => (await api.get("/a2a/agents/capped/tasks")).json.totalSize === 1);
    await stored('"silent_at"');
    await called();
  },
  async "waits-for-slot"({ send, stored }) {
    await send("capped", "waits-for-slot", { message: { contextId: "another-context" } });
    await stored("Waiting for a slot");
  },
  // It is in the conversation of `holding`, and has its place in the agent's queue reserved.
  async "waits-for-message"({ send, stored }) {
    await send("capped", "waits-for-message");
    await stored("Waiting for an earlier message");
  },
};

async function remove({ api, send }, text) {
  const id = await send("echo", text);
  await api.finished(id);
  assert.equal((await api.delete(`/a2a/tasks/${id}`)).status, 202);
}
