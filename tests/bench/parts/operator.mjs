// What many customers cost: a poll with a key beside one with a JWT, the pages of /admin at two sizes,
// and the rows that the directory adds to a task.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Operator, REPORTED, run } from "../../admin/office.mjs";
import { echo, growth, settled } from "../../costs/workloads.mjs";
import { Client, repeat, startServer, until } from "../../harness/index.mjs";
import { figure, median, printTable, progress } from "../report.mjs";
import { startEdge } from "../servers.mjs";
import { wrk } from "../wrk.mjs";

const CUSTOMERS = 10_000;
const PAGE_READS = 41;
const LOAD = { owners: 8, tasks: 800 };
const LISTS = ["keys", "owners", "failures", "usage"];
const PAGES = ["agents", "metrics", ...LISTS.flatMap((name) => [name, `${name}?org=customer-7`])];

export async function operator({ build, rounds, seconds }) {
  await manyCustomers(build, rounds, seconds);
  await addedRows(build);
}

/** Real tasks for 10,000 owners would take minutes, so the directory is handed each one's report. */
async function addCustomers(server, boss, from, to) {
  progress(`Operator: customers ${figure(from)} to ${figure(to)}`);
  await repeat(to - from, async (index) => {
    const { org, owner } = await boss.makeKey(`customer-${from + index}`);
    const [now, agent] = [Date.now(), "echo"];
    const loads = [{ agent, running: 1, waiting: 1, stalled: 0, asking: 0, since: now }];
    const counts = { completed: 1, failed: 1, cancelled: 0, input_tokens: 0, output_tokens: 0 };
    const report = {
      serial: now,
      standing: { owner, org, last_seen: now, erased_at: 0, is_erasing: false, is_gone: false, loads },
      usage: [{ day: new Date(now).toISOString().slice(0, 10), agent, ...counts }],
      failures: [{ at: now, task_id: randomUUID(), agent, code: "AGENT_ERROR", cause: "The agent answered HTTP 400." }],
    };
    const reply = await new Client(server.controlUrl).post("/directory", { report });
    assert.ok(reply.json?.done, reply.text);
  });
}

/** For each page, and for one from the middle of each list: its time and the rows that it reads. */
async function pageCosts(server, boss, total) {
  const costs = [];
  for (const page of PAGES) {
    costs.push([page, await pageCost(server, boss, `/admin/${page}`)]);
    if (!LISTS.includes(page)) continue;
    let cursor = "";
    for (let skipped = 0; skipped < total / 2; skipped += 500) {
      cursor = (await boss.get(`/admin/${page}?limit=500&cursor=${cursor}`)).json.next_cursor;
    }
    costs.push([`${page}, half way`, await pageCost(server, boss, `/admin/${page}?cursor=${cursor}`)]);
  }
  return costs;
}

async function pageCost(server, boss, path) {
  const read = async () => {
    const began = performance.now();
    const reply = await boss.get(path);
    assert.ok((reply.json ? Object.values(reply.json)[0] : reply.text).length > 0 && reply.status === 200, reply.text);
    return performance.now() - began;
  };
  const before = await server.stats();
  const ms = median(await repeat(PAGE_READS, read, 1));
  return { ms, rows: growth(before, await server.stats()).rowsRead / PAGE_READS };
}

async function manyCustomers(build, rounds, seconds) {
  const server = await startEdge({ build, metered: true });
  const boss = new Operator(server.url, (await server.client("hq", "edge:operate")).token);
  await addCustomers(server, boss, 0, CUSTOMERS / 10);
  const few = await pageCosts(server, boss, CUSTOMERS / 10);
  await addCustomers(server, boss, CUSTOMERS / 10, CUSTOMERS);
  const many = await pageCosts(server, boss, CUSTOMERS);
  printTable(
    "Pages of /admin",
    `Each customer has a key, an owner, a failure and a line of usage. Pages of 100; medians of ${PAGE_READS} reads.`,
    ["Page", ...[CUSTOMERS / 10, CUSTOMERS].flatMap((size) => [`${figure(size)}: ms`, "Rows read"])],
    few.map(([page, cost], place) => [
      page,
      ...[cost, many[place][1]].flatMap(({ ms, rows }) => [figure(ms, 1), figure(rows)]),
    ]),
  );
  await polls(server, boss, rounds, seconds);
  await server.stop();
}

/** The two take turns a second at a time, and at going first, so that a slow spell of the machine falls on both. */
async function polls(server, boss, rounds, seconds) {
  progress("Operator: polls");
  const callers = { key: (await boss.customer("customer-7")).api, jwt: await server.client("customer-7") };
  const load = { paths: [`/a2a/tasks/${await run(callers.key, "Hello")}`], expected: '"status":"completed"' };
  const rate = async (api) => (await wrk({ url: server.url, api }, load, 1)).rate;
  await repeat(2, () => rate(callers.jwt), 1);
  const pair = async (number) => {
    if (number % 2 === 0) return [await rate(callers.key), await rate(callers.jwt)];
    return [await rate(callers.jwt), await rate(callers.key)].reverse();
  };
  const pairs = await repeat(rounds * seconds * 2, pair, 1);
  const [key, jwt] = [0, 1].map((side) => median(pairs.map((rates) => rates[side])));
  printTable(
    `Polls among ${figure(CUSTOMERS)} keys and owners`,
    `One finished task, on a Worker that counts its requests; medians of ${pairs.length} pairs of 1 s.`,
    ["Bearer token", "A second", "Of the JWT's"],
    [
      ["A JWT", figure(jwt), "1.00"],
      ["A key from /admin", figure(key), figure(median(pairs.map(([one, other]) => one / other)), 2)],
    ],
  );
}

async function addedRows(build) {
  const rows = [];
  for (const unbound of [["DIRECTORY"], []]) {
    progress(`Operator: rows ${unbound.length > 0 ? "without" : "with"} the directory`);
    rows.push(await rowsUnderLoad(await startServer({ build, instrument: true, unbound }), unbound.length === 0));
  }
  printTable(
    "Rows written for each task",
    `${LOAD.tasks} blocking echo sends of ${LOAD.owners} owners, 4 at a time, until the usage is whole.`,
    ["DIRECTORY", "Rows", "Sends a second"],
    ["Not bound", "Bound"].map((name, place) => [name, figure(rows[place].each, 2), figure(rows[place].rate)]),
  );
}

async function rowsUnderLoad(server, hasDirectory) {
  const boss = new Operator(server.url, await server.token({ scope: "edge:operate" }));
  const owners = await repeat(LOAD.owners, (index) => server.client({ org: `customer-${index}` }));
  const counts = async (tasks) => {
    if (hasDirectory) await until(async () => (await boss.totals()).completed === tasks, REPORTED);
    // An index confirms its report a moment after the directory has it.
    await sleep(500);
    return settled(server, owners[0], tasks / LOAD.owners);
  };
  // An owner's first task also makes the tables.
  await Promise.all(owners.map((api) => echo(api)));
  const before = await counts(LOAD.owners);
  const began = performance.now();
  await repeat(LOAD.tasks, (index) => echo(owners[index % LOAD.owners]), 4);
  const rate = (1000 * LOAD.tasks) / (performance.now() - began);
  const { rowsWritten } = growth(before, await counts(LOAD.owners + LOAD.tasks));
  await server.stop();
  return { each: rowsWritten / LOAD.tasks, rate };
}
