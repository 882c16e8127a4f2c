// Task lists, through ListTasks and through REST. Each test lists an owner of its own.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { answerOf, atOnce, HTTP, JSONRPC, root, startServer, stateOf, textOf, until } from "../harness/index.mjs";

const AGENTS = { echo: { kind: "echo" }, other: { kind: "echo" } };
const server = await startServer({ vars: { AGENTS, DEFAULT_AGENT: "echo" } });
after(() => server.stop());

const newOwner = (on = server) => on.client({ org: randomUUID() });
const ids = (tasks) => tasks.map(({ id }) => id);
const list = (caller, params = {}) => caller.call("ListTasks", params);

/** Waits until the index, which is fed in the background, holds `count` tasks in `state`. */
const indexed = (caller, count, state = "COMPLETED") =>
  until(async () => (await list(caller, { status: `TASK_STATE_${state}`, pageSize: 1 })).totalSize === count);

async function pages(caller, params) {
  const found = [await list(caller, params)];
  while (found.at(-1).nextPageToken)
    found.push(await list(caller, { ...params, pageToken: found.at(-1).nextPageToken }));
  return found;
}

async function restList(api, query) {
  const tasks = [];
  let cursor;
  do {
    const reply = await api.get(`/a2a/tasks?${new URLSearchParams({ ...query, ...(cursor && { cursor }) })}`);
    assert.equal(reply.status, 200, reply.text);
    tasks.push(...reply.json.tasks);
    cursor = reply.json.next_cursor;
  } while (cursor);
  return tasks;
}

/** Starts the Worker with a clock that ticks twice a second, so that many tasks share a timestamp. */
async function startWithCoarseClock() {
  const clock = `{
    const exact = Date.now;
    const now = () => Math.ceil(exact() / 500) * 500;
    globalThis.Date = class extends Date {
      static now = now;
      constructor(...args) { super(...(args.length > 0 ? args : [now()])); }
    };
  }\n`;
  const build = mkdtempSync(join(tmpdir(), "a2a-edge-clock-"));
  cpSync(join(root, "build/index_bg.wasm"), join(build, "index_bg.wasm"));
  writeFileSync(join(build, "index.js"), clock + readFileSync(join(root, "build/index.js"), "utf8"));
  return startServer({ build }).finally(() => rmSync(build, { recursive: true }));
}

describe("lists", { concurrency: true, timeout: 120_000 }, () => {
  for (const binding of [JSONRPC, HTTP]) {
    describe(binding, () => {
      test("an empty list has every field", async () => {
        const page = await list((await newOwner()).a2a("echo", binding));
        assert.deepEqual(page, { tasks: [], nextPageToken: "", pageSize: 50, totalSize: 0 });
      });

      test("filters by agent, context, state and time, with the newest status first", async () => {
        const api = await newOwner();
        const echo = api.a2a("echo", binding);
        const contextId = "it's 100% one & the same";
        const answered = await echo.send("/ask", { contextId });
        const failed = await echo.send("/fail", { contextId });
        const waiting = await echo.send("/ask");
        await api.a2a("other", binding).send("hello", { contextId });
        await echo.send("blue", { taskId: answered.id });
        await Promise.all(["COMPLETED", "FAILED", "INPUT_REQUIRED"].map((state) => indexed(echo, 1, state)));

        const since = waiting.status.timestamp;
        const cases = [
          [{}, [answered, waiting, failed]],
          [{ contextId }, [answered, failed]],
          [{ contextId: "%" }, []],
          [{ status: "TASK_STATE_INPUT_REQUIRED" }, [waiting]],
          [{ status: "TASK_STATE_UNSPECIFIED", contextId: "", pageToken: "" }, [answered, waiting, failed]],
          [{ context_id: contextId, status: 4 }, [failed]],
          [{ statusTimestampAfter: since }, [answered, waiting]],
          [{ statusTimestampAfter: since.replace("Z", "+00:00"), contextId }, [answered]],
          [{ statusTimestampAfter: new Date(Date.parse(since) + 1).toISOString() }, [answered]],
        ];
        for (const [filter, expected] of cases) {
          const { tasks, totalSize } = await list(echo, filter);
          assert.deepEqual([ids(tasks), totalSize], [ids(expected), expected.length], JSON.stringify(filter));
        }
      });

      test("has artifacts only when asked, and honours historyLength", async () => {
        const echo = (await newOwner()).a2a("echo", binding);
        const task = await echo.send("blue", { taskId: (await echo.send("/ask")).id });
        await indexed(echo, 1);
        const only = async (params) => (await list(echo, params)).tasks[0];
        assert.equal((await only({})).artifacts, undefined);
        assert.equal((await only({ includeArtifacts: false })).artifacts, undefined);
        assert.deepEqual(await only({ includeArtifacts: true }), task);
        assert.equal((await only({ historyLength: 0 })).history, undefined);
        assert.deepEqual((await only({ historyLength: 1 })).history.map(textOf), ["blue"]);
      });

      test("refuses a bad parameter by name", async () => {
        const echo = (await newOwner()).a2a("echo", binding);
        const invalid = [
          ...[0, -1, 101, "many"].map((pageSize) => ({ pageSize })),
          { historyLength: -1 },
          { status: "TASK_STATE_ASLEEP" },
          { statusTimestampAfter: "yesterday" },
          { pageToken: "junk" },
        ];
        for (const params of invalid) {
          const text = await echo.refuses("INVALID_PARAMS", "ListTasks", params);
          assert.ok(text.includes(Object.keys(params)[0]), text);
        }
      });
    });
  }

  test("a page holds 50 tasks by default and 100 at most, and newer tasks do not shift it", async () => {
    const echo = (await newOwner()).a2a();
    const made = await atOnce(101, () => echo.send("hello"));
    await indexed(echo, 101);
    assert.equal((await list(echo)).tasks.length, 50);
    const first = await list(echo, { pageSize: 100 });
    await echo.send("newer");
    await indexed(echo, 102);
    const last = await list(echo, { pageSize: 100, pageToken: first.nextPageToken });
    assert.deepEqual([last.tasks.length, last.nextPageToken], [1, ""]);
    assert.deepEqual(ids([...first.tasks, ...last.tasks]).sort(), ids(made).sort());
  });

  test("25 tasks with equal timestamps, paged by 7, each appear once", async (t) => {
    const coarse = await startWithCoarseClock();
    t.after(() => coarse.stop());
    const api = await newOwner(coarse);
    const echo = api.a2a();
    const made = await atOnce(25, () => echo.send("hello"));
    await indexed(echo, 25);
    const found = await pages(echo, { pageSize: 7 });
    assert.deepEqual(
      found.map(({ tasks, totalSize }) => [tasks.length, totalSize]),
      [7, 7, 7, 4].map((length) => [length, 25]),
    );
    const tasks = found.flatMap((page) => page.tasks);
    const tied = (index) => tasks[index - 1].status.timestamp === tasks[index].status.timestamp;
    assert.ok([7, 14, 21].some(tied), "a page must end inside a tie");
    assert.deepEqual(ids(tasks).sort(), ids(made).sort());
    assert.deepEqual(ids(await restList(api, { limit: 7 })), ids(tasks));
  });

  test("another owner's cursor is refused", async () => {
    const [mine, theirs] = [await newOwner(), await newOwner()];
    const echo = mine.a2a();
    await atOnce(2, () => echo.send("hello"));
    await indexed(echo, 2);
    const pageToken = (await list(echo, { pageSize: 1 })).nextPageToken;
    await theirs.a2a().refuses("INVALID_PARAMS", "ListTasks", { pageToken });
    const cursor = (await mine.get("/a2a/tasks?limit=1")).json.next_cursor;
    assert.equal((await theirs.get(`/a2a/tasks?${new URLSearchParams({ cursor })}`)).status, 400);
  });

  test("REST lists every agent that the token may read, by its own five statuses", async () => {
    const org = randomUUID();
    const api = await server.client({ org });
    const [echo, other] = [api.a2a(), api.a2a("other")];
    const done = await other.send("hello");
    const waiting = await echo.send("/ask");
    const cancelled = await echo.cancel((await echo.start("/sleep 600")).id);
    await Promise.all([indexed(other, 1), indexed(echo, 1, "INPUT_REQUIRED"), indexed(echo, 1, "CANCELED")]);

    assert.deepEqual(ids(await restList(api, { limit: 1 })), ids([cancelled, waiting, done]));
    assert.deepEqual(ids(await restList(api, { status: "working" })), [waiting.id]);
    assert.deepEqual(ids(await restList(api, { status: "cancelled", agent: "echo" })), [cancelled.id]);
    assert.deepEqual(await restList(api, { agent: "other" }), [
      { ...(await api.finished(done.id)), agent: "other", context_id: done.contextId },
    ]);

    const narrow = await server.client({ org, scope: "agents:other:read" });
    assert.deepEqual(ids(await restList(narrow, {})), [done.id]);
    assert.equal((await narrow.a2a().request("ListTasks", {})).status, 403);
    assert.equal((await (await server.client({ org, scope: "purchase" })).get("/a2a/tasks")).status, 403);
    for (const query of ["status=asleep", "limit=0", "limit=101", "limit=many", "cursor=junk"]) {
      const { status, json } = await api.get(`/a2a/tasks?${query}`);
      assert.deepEqual([status, json.error], [400, "INVALID_REQUEST"], query);
      assert.ok(json.message.includes(query.split("=")[0]), json.message);
    }
  });

  test("pages of large tasks end early, and stay within an isolate's memory", async (t) => {
    const metered = await startServer({ instrument: true });
    t.after(() => metered.stop());
    const echo = (await newOwner(metered)).a2a("echo", HTTP);
    const text = "x".repeat(2_000_000);
    const made = [];
    while (made.length < 20) made.push((await echo.send(text)).id);
    await indexed(echo, 20);
    // Wasm memory never shrinks, so only a fresh process shows what listing takes.
    await metered.restart();
    const found = await pages(echo, { pageSize: 100, includeArtifacts: true });
    for (const { tasks } of found) assert.ok(tasks.length <= 4 && tasks.every((task) => answerOf(task) === text));
    assert.deepEqual(ids(found.flatMap((page) => page.tasks)), made.toReversed());
    const { wasmBytes } = await metered.stats();
    assert.ok(wasmBytes < 128 * 2 ** 20, `${wasmBytes} bytes`);
  });

  test("a purged task leaves the list and its total, and a running one stays", async (t) => {
    const brief = await startServer({ vars: { RETENTION_SECONDS: "1" } });
    t.after(() => brief.stop());
    const api = await newOwner(brief);
    const echo = api.a2a();
    const [purged, running] = [await echo.send("/ask"), await echo.start("/sleep 600")];
    await until(async () => (await list(echo)).totalSize === 2);
    await echo.cancel(purged.id);
    await until(async () => (await list(echo)).totalSize === 1);
    assert.deepEqual(ids((await list(echo)).tasks), [running.id]);
    assert.deepEqual(ids(await restList(api, {})), [running.id]);
    await echo.refuses("TASK_NOT_FOUND", "GetTask", { id: purged.id });
  });

  test("a change that was acknowledged just before a crash reaches the list", async (t) => {
    const crashing = await startServer();
    t.after(() => crashing.stop());
    const echo = (await newOwner(crashing)).a2a();
    const made = await atOnce(10, () => echo.send("/ask"));
    await Promise.all(made.map(({ id }) => echo.cancel(id)));
    await crashing.restart();
    await indexed(echo, 10, "CANCELED");
    assert.deepEqual((await list(echo)).tasks.map(stateOf), Array(10).fill("canceled"));
  });
});
