// What requests, objects and runs keep beside a task's content. Each is small, until there are many.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { VERSION_1 } from "../costs/workloads.mjs";
import { atOnce, Client, many, repeat, restSend, until } from "../harness/index.mjs";
import { MIB, startScripted } from "./agents.mjs";
import { call, idOf, leaveUnread, open } from "./calls.mjs";
import { measured } from "./stage.mjs";
import { addLargestWebhooks } from "./tasks.mjs";

const LIMIT_MB = 72;
const PATIENCE = { timeout: 60_000, interval: 200 };

async function completed(api, id) {
  assert.equal((await api.finished(id, PATIENCE)).status, "completed");
}

/** Gives the reply's status. */
async function statusOfUnread(api, path, t) {
  return (await leaveUnread(t, api, "GET", path, { headers: VERSION_1 })).status;
}

async function withLargestWebhooks(stage) {
  return addLargestWebhooks(stage, await stage.api.submit("Work", { skill: "slow" }));
}

const CASES = {
  async "uploads of no stated length that stall, with no token and a long URL"({ server, api }, t) {
    const statuses = [];
    const path = `/v1/auth/token?padding=${"p".repeat(16_000)}`;
    const stall = () => {
      const upload = open(new Client(server.url), "POST", path).on("error", () => {});
      upload.on("response", ({ statusCode }) => statuses.push(statusCode)).write("{");
      t.after(() => upload.destroy());
    };
    for (let sent = 100; sent <= 2500; sent += 100) {
      many(100, stall);
      await until(() => statuses.length >= sent - 512);
    }
    // On a slow machine the first have timed out by now.
    assert.deepEqual(new Set(statuses.filter((status) => status !== 408)), new Set([503]));

    const upload = open(api, "POST", "/a2a/tasks", { headers: { "content-type": "application/json" } });
    upload.write(JSON.stringify(restSend("Hello", { skill: "talk" })));
    const { statusCode } = await new Promise((resolve) => upload.on("response", resolve).end());
    assert.equal(statusCode, 202, "a caller with a token was kept out");
  },

  async "short updates of 350 artifacts, from 1,000 tasks at once"({ api, puppet }) {
    const turns = await repeat(1000, async () => puppet.turn(await api.submit("Work", { skill: "puppet" })), 8);
    const body = [JSON.stringify({ artifacts: Array(350).fill({ parts: [{ data: 0 }] }) })];
    const replies = await Promise.all(turns.map(({ callback }) => call(callback, "POST", callback.url, { body })));
    assert.ok(replies.every(({ status }) => status === 200 || status === 503));
    assert.ok(replies.some(({ status }) => status === 200));
  },

  async "finished tasks with a long context id"({ api }) {
    const body = restSend("Hello", { skill: "model", context_id: "\u0001".repeat(65_000) });
    for (let count = 0; count < 150; count++) {
      body.context_id = body.context_id.slice(1) + "c";
      const { id } = (await api.post("/a2a/tasks", body, { headers: { prefer: "wait=20" } })).json;
      assert.equal((await call(api, "GET", `/a2a/tasks/${id}`)).status, 200);
      assert.equal((await call(api, "GET", `/a2a/agents/model/tasks/${id}`, { headers: VERSION_1 })).status, 200);
    }
  },

  async "open tasks of 20,000 artifacts, whose objects must forget and read again"({ server, api, puppet }) {
    const artifacts = many(20_000, (row) => ({ artifactId: `row ${row}`, parts: [{ text: "r" }] }));
    const turns = [];
    for (let count = 0; count < 20; count++) {
      turns.push(await puppet.turn(await api.submit("Work", { skill: "puppet" })));
      await turns.at(-1).update({ artifacts });
      // A poll keeps an object alive.
      await atOnce(turns.length, (index) =>
        api.get(`/a2a/tasks/${turns[index].taskId}`, { headers: { "if-none-match": "*" } }),
      );
    }
    await turns[0].update({ artifacts: [{ artifactId: "row 0", append: true, parts: [{ text: "s" }] }] });
    const task = (await api.get(`/a2a/agents/puppet/tasks/${turns[0].taskId}`, { headers: VERSION_1 })).json;
    assert.deepEqual([task.artifacts.length, task.artifacts[0].parts[0].text], [20_000, "rs"]);

    // Streams that take turns must not each read their whole log again for each piece.
    const resumed = turns.slice(0, 8);
    await atOnce(resumed.length, (index) => resumed[index].complete("Done."));
    const before = await server.stats();
    const headers = { ...VERSION_1, "last-event-id": "2" };
    const resume = (index) =>
      call(api, "GET", `/a2a/agents/puppet/tasks/${resumed[index].taskId}:subscribe`, { headers });
    for (const reply of await atOnce(resumed.length, resume)) assert.match(reply.end, /TASK_STATE_COMPLETED/);
    const rows = (await server.stats()).rowsRead - before.rowsRead;
    assert.ok(rows < 2000, `${rows} rows`);
  },

  async "list pages of small tasks, which nobody reads"({ api, puppet }, t) {
    const parts = Array(60).fill({ text: "\u0001".repeat(120) });
    const start = async () =>
      (await puppet.turn(await api.submit("Work", { skill: "puppet" }))).update({ artifacts: [{ parts }] });
    await repeat(100, start, 4);
    const path = "/a2a/agents/puppet/tasks?includeArtifacts=true&pageSize=100";
    for (let count = 0; count < 25; count++) {
      if ((await statusOfUnread(api, path, t)) === 503) break;
    }
  },

  async "lists of one large task, each in another form, which nobody reads"({ api, puppet }, t) {
    const turn = await puppet.turn(await api.submit("Work", { skill: "puppet" }));
    const artifacts = many(20_000, (row) => ({ artifactId: `r${row}`, parts: [{ text: "r".repeat(200) }] }));
    await turn.update({ artifacts });
    await turn.complete("Done.");
    for (let form = 0; form < 100; form++) {
      const path = `/a2a/agents/puppet/tasks?includeArtifacts=true&pageSize=1&historyLength=${form}`;
      if ((await statusOfUnread(api, path, t)) === 503) break;
    }
  },

  async "running tasks, each with ten of the largest webhooks"(stage) {
    await repeat(250, () => withLargestWebhooks(stage), 2);
    await until(() => stage.slow.calls === 250);
  },

  async "reads of ten of the largest webhooks"(stage) {
    const path = `/a2a/agents/slow/tasks/${await withLargestWebhooks(stage)}/pushNotificationConfigs`;
    const replies = await atOnce(500, () => call(stage.api, "GET", path, { headers: VERSION_1 }));
    assert.ok(replies.some(({ status }) => status === 200));
  },

  async "ten webhooks of a task of 10 MiB, while a reader who has stalled holds the room"(stage, t) {
    const { api, puppet, receiver } = stage;
    const turn = await puppet.turn(await api.submit("Work", { skill: "puppet" }));
    for (let piece = 0; piece < 10; piece++) await turn.append("t".repeat(MIB));
    for (let hook = 0; hook < 10; hook++) {
      const params = { taskId: turn.taskId, pushNotificationConfig: { id: `${hook}`, url: receiver.url } };
      assert.ok((await api.rpc("puppet", "tasks/pushNotificationConfig/set", params)).json.result);
    }
    await until(
      async () => (await statusOfUnread(api, `/a2a/agents/puppet/tasks/${turn.taskId}`, t)) === 200,
      PATIENCE,
    );
    await turn.complete("Done.");
    await until(() => receiver.completed.size > 0, PATIENCE);
  },

  async "reads of a long timeline, none of which holds up another"({ api, puppet }) {
    const turn = await puppet.turn(await api.submit("Work", { skill: "puppet" }));
    await repeat(3, (step) => turn.update({ journal: { finished: `${step}`, result: "r".repeat(400_000) } }), 1);
    const replies = await atOnce(60, () => call(api, "GET", `/a2a/tasks/${turn.taskId}?view=timeline`));
    assert.deepEqual(new Set(replies.map(({ status }) => status)), new Set([200]));
  },

  async "one event of an `http` stream with 6,000 artifacts"({ api, scripted }) {
    const artifacts = many(6000, (row) => ({ artifactId: row.toString(36), parts: [{ text: "r" }] }));
    scripted.script = (send) => send({ state: "completed", artifacts });
    await completed(api, await api.submit("Work", { skill: "talk" }));
  },

  async "repeats of sends, held on tasks with ten of the largest webhooks"(stage, t) {
    const { api, server } = stage;
    const body = [JSON.stringify(restSend("Work", { skill: "slow" }))];
    await repeat(
      200,
      async (index) => {
        const headers = { "idempotency-key": `${index}` };
        await addLargestWebhooks(stage, idOf(await call(api, "POST", "/a2a/tasks", { body, headers })));
        const held = open(api, "POST", "/a2a/tasks", { body, headers: { ...headers, prefer: "wait=60" } });
        held.on("error", () => {}).end(body[0]);
        t.after(() => held.destroy());
      },
      3,
    );
    await until(async () => (await server.stats()).openRequests >= 200);
  },
};

describe(`an isolate stays under ${LIMIT_MB} MB through`, { concurrency: 2 }, () => {
  for (const [name, work] of Object.entries(CASES)) {
    test(name, async (t) => {
      const scripted = await startScripted();
      t.after(scripted.close);
      const agents = { talk: { kind: "http", url: `${scripted.url}/http` } };
      const run = async (stage) => work({ ...stage, scripted, api: await stage.server.client() }, t);
      const outcome = await measured(process.env.A2A_EDGE_BUILD, run, agents);
      t.diagnostic(JSON.stringify(outcome));
      assert.ok(outcome.total < LIMIT_MB && !outcome.hasTrapped, JSON.stringify(outcome));
    });
  }
});
