// `tasks:own` is a wall inside an owner.

import assert from "node:assert/strict";
import { test } from "node:test";
import { run, serveOffice } from "../admin/office.mjs";
import {
  BINDINGS,
  Client,
  LEGACY,
  LONG_SLEEP,
  OPERATIONS,
  repeat,
  restError,
  taskRequests,
  until,
  userMessage,
} from "../harness/index.mjs";
import { mcpRequest, TASKS } from "../mcp/caller.mjs";

const { server, operator } = await serveOffice({ cache: true, edges: 2 });
const user = (org, sub, scope = "tasks:own purchase", edge = 0) => server.client({ org, sub, scope }, { edge });

/** Every request that names a task. */
function requests(api, id) {
  const all = {
    ...taskRequests(api, id),
    retry: () => api.post(`/a2a/tasks/${id}/retry`),
    response: () => api.get(`/v1/responses/resp_${id}`),
    "response's stream": () => api.get(`/v1/responses/${id}?stream=true`),
    "response's cancel": () => api.post(`/v1/responses/${id}/cancel`),
    "response's delete": () => api.delete(`/v1/responses/${id}`),
    "previous response": () =>
      api.post("/v1/responses", { model: "echo", input: "An answer", previous_response_id: id }),
    reference: () =>
      api.post("/v1/responses", {
        model: "echo",
        input: [
          { type: "item_reference", id: `msg_${id}` },
          { role: "user", content: "Again" },
        ],
      }),
    timeline: () => api.get(`/a2a/tasks/${id}?view=timeline`),
    "held poll": () => api.get(`/a2a/tasks/${id}`, { headers: { prefer: "wait=5", "if-none-match": "*" } }),
  };
  const message = userMessage("An answer", { taskId: id });
  const params = { id, taskId: id, message, url: "https://example.com/hook" };
  for (const binding of BINDINGS) {
    for (const operation of Object.keys(OPERATIONS).filter((name) => !/^ListTasks|Card/.test(name))) {
      all[`${binding} ${operation}`] = () =>
        api.a2a("echo", binding).request(operation, params, { "last-event-id": "1" });
    }
  }
  for (const [name, method, mcpParams] of [
    ["get", "tasks/get", { taskId: id }],
    ["cancel", "tasks/cancel", { taskId: id }],
    ["answer", "tools/call", { name: "echo", arguments: { message: "An answer", task_id: id } }],
  ]) {
    const { body, headers } = mcpRequest(method, mcpParams, { capabilities: TASKS });
    all[`MCP ${name}`] = () => api.post("/mcp", body, { headers });
  }
  return all;
}

const plain = ({ status, text }, id) => `${status} ${text.replaceAll(id, "").replace(/"request_id":"[^"]*"/, "")}`;

test("a colleague's task is as an invented one on every route, also where the edge has a copy", async () => {
  const bob = await user("acme", "bob");
  const ids = [await run(bob, "Private"), await run(bob, "/fail"), (await bob.waiting(await bob.submit("/ask"))).id];
  const callers = [await user("acme", "ann"), await user("acme", "ann", "tasks:own discovery purchase", 1)];
  for (const id of ids) {
    await repeat(30, () => bob.get(`/a2a/tasks/${id}`));
    for (const ann of callers) {
      const invented = crypto.randomUUID();
      const others = requests(ann, invented);
      for (const [name, request] of Object.entries(requests(ann, id))) {
        const refusal = plain(await request(), id);
        assert.equal(refusal, plain(await others[name](), invented), name);
        assert.match(refusal, /not found|no task|unknown/i, name);
      }
    }
  }
  assert.equal((await bob.get(`/a2a/tasks/${ids[2]}`)).json.waiting_for, "input");
  restError(await callers[0].get("/a2a/allowance"), 403);
});

test("lists and totals have the user's own tasks alone, whichever token sent them", async () => {
  const [ann, bob, backend] = [
    await user("shop", "ann"),
    await user("shop", "bob"),
    await user("shop", "ann", "discovery purchase"),
  ];
  const talk = { context_id: "shared" };
  const anns = await repeat(20, (place) => run([ann, backend][place % 2], "Hello", place < 18 ? talk : {}));
  await repeat(25, () => run(bob, "Hello", talk));
  await until(async () => (await backend.a2a().call("ListTasks", {})).totalSize === 45);

  const seen = [];
  for (let cursor = ""; cursor !== null;) {
    const { json } = await ann.get(`/a2a/tasks?limit=7&cursor=${cursor}`);
    seen.push(json.tasks.map(({ id }) => id));
    cursor = json.next_cursor;
  }
  assert.deepEqual([seen.map((page) => page.length), seen.flat().sort()], [[7, 7, 6], anns.sort()]);
  for (const binding of BINDINGS.filter((each) => each !== LEGACY)) {
    const total = async (filter) => (await ann.a2a("echo", binding).call("ListTasks", filter)).totalSize;
    const since = { statusTimestampAfter: "2020-01-01T00:00:00Z" };
    assert.deepEqual([await total({}), await total({ contextId: "shared" }), await total(since)], [20, 18, 20]);
  }
});

test("a bulk cancel stops only the user's own", async () => {
  const [ann, bob] = [await user("mill", "ann"), await user("mill", "bob")];
  const [hers, his] = [await ann.submit(LONG_SLEEP), await bob.submit(LONG_SLEEP)];
  assert.equal((await ann.post("/a2a/tasks:cancel", { agent: "echo" })).status, 202);
  assert.equal((await ann.finished(hers)).status, "cancelled");
  assert.equal((await bob.get(`/a2a/tasks/${his}`)).json.status, "working");
});

test("a key cannot trade its wall away", async () => {
  const id = await run(await user("bank", "bob"), "Private");
  const { key } = await operator.makeKey("bank", { scopes: ["tasks:own", "discovery"] });
  const traded = await new Client(server.url).post("/v1/auth/token", { api_key: key, scope: "discovery" });
  restError(await new Client(server.url, traded.json.access_token).get(`/a2a/tasks/${id}`), 404);
});
