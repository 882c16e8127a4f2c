// With no org, a key's tasks are kept under its id and a token's under its sub. The two must never meet.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { describe, test } from "node:test";
import {
  Client,
  recordingAgent,
  restError,
  restSend,
  restTask,
  serve,
  storedText,
  taskRequests,
  until,
  WAIT,
} from "../harness/index.mjs";

const keyOf = (id) => `a2a_key_of_${id}`;

function entry(id, fields) {
  const sha256 = createHash("sha256").update(keyOf(id)).digest("hex");
  return { id, sha256, scopes: ["discovery", "purchase"], ...fields };
}

async function signIn({ url }, id) {
  return new Client(url, (await new Client(url).post("/v1/auth/token", { api_key: keyOf(id) })).json.access_token);
}

const agent = await recordingAgent();
const server = await serve({ vars: { API_KEYS: [entry("ci"), entry("build", { org: "acme" })] } });
const ci = await signIn(server, "ci");
const task = await ci.waiting(await ci.submit("/ask"));
const path = `/a2a/tasks/${task.id}`;

describe("a key with no org", { concurrency: true }, () => {
  for (const org of [undefined, null, ""]) {
    test(`is closed to a token with its id as sub, and ${JSON.stringify(org)} as org`, async () => {
      const namesake = await server.client({ sub: "ci", org });
      for (const [name, request] of Object.entries(taskRequests(namesake, task.id))) {
        assert.equal((await request()).status, 401, name);
      }
      restError(await namesake.get("/a2a/tasks"), 401);
      assert.deepEqual(restTask(await ci.get(path)), task);
    });
  }

  test("is closed to an org of its name", async () => {
    for (const sub of ["ci", "someone"]) restError(await (await server.client({ sub, org: "ci" })).get(path), 404);
  });

  test("keeps its tasks when its secret is replaced", async (t) => {
    const own = await serve({ vars: { API_KEYS: [entry("ci")] } }, t);
    const id = await (await signIn(own, "ci")).submit("Hello");
    await own.restart({ vars: { API_KEYS: [{ ...entry("next"), id: "ci" }] } });
    assert.equal((await (await signIn(own, "next")).finished(id)).status, "completed");
  });
});

describe(
  "a key with no org, and a token with its id as sub, each after the other has gone",
  { concurrency: true },
  () => {
    const HOLDERS = {
      key: { API_KEYS: [entry("ci")], signIn: (own) => signIn(own, "ci") },
      token: { API_KEYS: [], signIn: (own) => own.client({ sub: "ci" }) },
    };
    const LISTS = ["", "contextId=default", "statusTimestampAfter=2020-01-01T00:00:00Z"];

    async function assertLists(api, id) {
      for (const query of LISTS) {
        const { json } = await api.get(`/a2a/agents/echo/tasks?${query}`);
        assert.deepEqual([json.tasks.map((task) => task.id), json.totalSize], [[id], 1], query);
      }
      return true;
    }

    for (const order of [
      ["key", "token"],
      ["token", "key"],
    ]) {
      test(`share no task, list, retry or conversation, if the ${order[0]} came first`, async (t) => {
        const [first, second] = order.map((name) => HOLDERS[name]);
        const own = await serve({ vars: { AGENTS: { echo: agent.settings }, API_KEYS: first.API_KEYS } }, t);
        const send = async (api) => {
          const headers = { ...WAIT.headers, "idempotency-key": "nightly" };
          const { id } = restTask(
            await api.post("/a2a/tasks", restSend("Hello", { context_id: "default" }), { headers }),
          );
          await until(() => assertLists(api, id));
          return id;
        };
        const earlier = await send(await first.signIn(own));

        await own.restart({ vars: { API_KEYS: second.API_KEYS } });
        const api = await second.signIn(own);
        for (const [name, request] of Object.entries(taskRequests(api, earlier))) {
          assert.equal((await request()).status, 404, name);
        }
        assert.deepEqual((await api.get("/a2a/tasks")).json, { tasks: [], next_cursor: null });
        const later = await send(api);
        assert.notEqual(later, earlier);
        const conversationOf = (id) => agent.callsFor(id)[0].json.task.contextId;
        assert.notEqual(conversationOf(later), conversationOf(earlier));

        await own.restart({ vars: { API_KEYS: first.API_KEYS } });
        await assertLists(await first.signIn(own), earlier);
      });
    }
  },
);

test("a key with no org keeps the tasks that do not note what sent them", async (t) => {
  const own = await serve({ vars: { API_KEYS: [entry("ci")] } }, t);
  await own.patch(`
    import { TaskObject as NotingTask } from "./index.js";
    const notingFetch = NotingTask.prototype.fetch;
    NotingTask.prototype.fetch = async function (request) {
      if (request.method !== "POST") return notingFetch.call(this, request);
      const body = (await request.text()).replace(',"credential":"key"', "");
      return notingFetch.call(this, new Request(request.url, { method: "POST", body }));
    };`);
  const api = await signIn(own, "ci");
  const { id } = await api.waiting(await api.submit("/ask"));
  assert.doesNotMatch(storedText(own, "TaskObject"), /credential/);
  await until(async () => (await api.get("/a2a/tasks")).json.tasks[0]?.id === id);
  assert.equal((await api.post(`/a2a/tasks/${id}/cancel`)).status, 200);
});

test("a token may share its sub with a key that has an org, and sees none of that org's tasks", async () => {
  const id = await (await signIn(server, "build")).submit("Hello");
  const namesake = await server.client({ sub: "build" });
  restError(await namesake.get(`/a2a/tasks/${id}`), 404);
  assert.equal((await namesake.finished(await namesake.submit("Hello"))).status, "completed");
});

for (const [what, orgs] of [
  ["no org", []],
  ["different orgs", ["acme", "globex"]],
]) {
  test(`two keys with one id and ${what} are a bad setting`, async (t) => {
    const API_KEYS = [entry("ci", { org: orgs[0] }), { ...entry("other", { org: orgs[1] }), id: "ci" }];
    const own = await serve({ vars: { API_KEYS } }, t);
    const reply = await new Client(own.url).post("/v1/auth/token", { api_key: keyOf("ci") });
    assert.ok(reply.status >= 500 && reply.text.includes("API_KEYS"), reply.text);
    await until(() => /"bad_setting".*API_KEYS\[1\]\.id/.test(own.logs()));
  });
}
