// Tasks within the limits whose shape makes them far larger in memory than in the log, unless care is taken.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { VERSION_1 } from "../costs/workloads.mjs";
import { atOnce, many, serveCounted, until } from "../harness/index.mjs";
import { mcpRequest } from "../mcp/caller.mjs";
import { MIB } from "./agents.mjs";
import { call } from "./calls.mjs";
import { measured } from "./stage.mjs";

const LIMIT_MB = 72;

/** Each gives the artifacts of its callbacks, and the least that an A2A reply must then have. */
const SHAPES = {
  "99,000 short texts": {
    callbacks: () => many(3, () => [{ parts: Array(33_000).fill({ text: "t".repeat(120) }) }]),
    bytes: 12e6,
  },
  "245,000 numbers": {
    callbacks: () => many(5, () => [{ parts: many(49_000, (data) => ({ data })) }]),
    bytes: 3e6,
  },
  "10,000 files with long names": {
    callbacks: () => many(5, () => [{ parts: Array(2000).fill({ raw: "AAAA", filename: "文".repeat(100) }) }]),
    bytes: 3e6,
  },
  "data made of line separators, which are escaped": {
    callbacks: () => many(5, () => [{ parts: [{ data: { lines: "\u2028".repeat(1e6) } }] }]),
    bytes: 30e6,
  },
  "a long file name and 20,000 chunks after it": {
    callbacks: () => [
      [{ artifactId: "file", parts: [{ text: "t", filename: "n".repeat(8000) }] }],
      Array(20_000).fill({ artifactId: "file", append: true, parts: [{ text: "t" }] }),
    ],
    bytes: 20_000,
  },
  "chunks with a million keys of metadata between them": {
    callbacks: () =>
      many(8, (chunk) => {
        const metadata = Object.fromEntries(many(150_000, (key) => [`${chunk}${key.toString(36)}`, 0]));
        return [{ artifactId: "marked", append: true, parts: [{ text: "t" }], metadata }];
      }),
    bytes: 11e6,
  },
  "12 MiB of text and 5,000 short chunks, which fill an owner's share": {
    callbacks: () => {
      const chunk = (text) => ({ artifactId: "answer", append: true, parts: [{ text }] });
      return [...many(12, () => [chunk("t".repeat(MIB))]), Array(5000).fill(chunk("t".repeat(60)))];
    },
    bytes: 12 * MIB,
  },
};

async function readInEveryWay(api, id, leastBytes) {
  const get = (path, headers) => call(api, "GET", path, { headers });
  const post = (path, { headers, body }) => call(api, "POST", path, { headers, body: [JSON.stringify(body)] });
  const getTask = { body: { jsonrpc: "2.0", id: 1, method: "tasks/get", params: { id } } };
  const inA2a = [
    await get(`/a2a/agents/puppet/tasks/${id}`, VERSION_1),
    await get("/a2a/agents/puppet/tasks?includeArtifacts=true", VERSION_1),
    await get(`/a2a/tasks/${id}?view=transcript`),
    await post("/a2a/agents/puppet", getTask),
    await post("/a2a/agents/puppet/v1/tasks:get", getTask),
  ];
  for (const reply of inA2a) assert.ok(reply.status === 200 && reply.length > leastBytes, reply.start);
  for (const path of [`/a2a/tasks/${id}`, "/a2a/tasks"]) assert.match((await get(path)).start, /"status":"completed"/);
  const inMcp = await post("/mcp", mcpRequest("tools/call", { name: "get_task", arguments: { task_id: id } }));
  assert.match(inMcp.end, /The task is done/);
}

describe(`an isolate stays under ${LIMIT_MB} MB, and every dialect shows, a task of`, { concurrency: 2 }, () => {
  for (const [name, { callbacks, bytes }] of Object.entries(SHAPES)) {
    test(name, async (t) => {
      const outcome = await measured(process.env.A2A_EDGE_BUILD, async ({ server, puppet }) => {
        const api = await server.client();
        const turn = await puppet.turn(await api.submit("Work", { skill: "puppet" }));
        for (const artifacts of callbacks()) await turn.update({ artifacts });
        await turn.complete("Done.");
        await until(async () => (await api.get("/a2a/tasks?view=summary&status=completed")).json.tasks?.length === 1);
        await readInEveryWay(api, turn.taskId, bytes);
        return 0;
      });
      t.diagnostic(JSON.stringify(outcome));
      assert.ok(outcome.total < LIMIT_MB && !outcome.hasTrapped, JSON.stringify(outcome));
    });
  }
});

test("a crowd that polls a task of many short parts in two dialects is all served", async (t) => {
  const { api, puppet } = await serveCounted(t);
  const turn = await puppet.turn(await api.submit("Work", { skill: "puppet" }));
  await turn.update({ state: "completed", artifacts: [{ parts: Array(24_000).fill({ text: "t".repeat(100) }) }] });
  const paths = [`/a2a/tasks/${turn.taskId}`, `/a2a/agents/puppet/tasks/${turn.taskId}`];
  const replies = await atOnce(60, (index) => call(api, "GET", paths[index % 2], { headers: VERSION_1 }));
  assert.deepEqual(new Set(replies.map(({ status }) => status)), new Set([200]));
});
