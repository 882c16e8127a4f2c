// Time and memory at a usual size and at ten times that size, each on a new instrumented Worker.

import * as work from "../../costs/workloads.mjs";
import { repeat, startPuppet } from "../../harness/index.mjs";
import { watchMemory } from "../memory.mjs";
import { figure, median, printTable, progress } from "../report.mjs";
import { startEdge } from "../servers.mjs";

const PAGE_SIZE = 50;
const PAGE_READS = 9;

/** `size` is ten times the usual one. */
const SIZES = [
  { title: "10,000 chunks", size: 10_000, run: (api, _puppet, count) => work.manyChunks(api, count) },
  { title: "100 subscribers", size: 100, run: work.manySubscribers },
  { title: "A 4 MiB message", size: 4 * work.MIB, run: (api, _puppet, bytes) => work.largeMessage(api, bytes) },
  { title: "A 16 MiB task", size: 16 * work.MIB, run: work.largeTask },
  {
    title: "10,000 tasks for one owner",
    size: 10_000,
    run: (api, _puppet, count) => repeat(count, () => work.echo(api)),
    lists: true,
  },
];

export async function scale({ build }) {
  const puppet = await startPuppet();
  const [rows, pages] = [[], []];
  for (const workload of SIZES) {
    progress(`Scale: ${workload.title}`);
    const usual = await measure(build, puppet, workload, workload.size / 10);
    const tenfold = await measure(build, puppet, workload, workload.size);
    const { wasm, peak, kept } = tenfold;
    const memory = [wasm, peak, wasm + peak, wasm + kept].map((bytes) => figure(bytes / 1e6, 1));
    rows.push([workload.title, figure(usual.ms), figure(tenfold.ms), figure(tenfold.ms / usual.ms, 1), ...memory]);
    if (workload.lists) pages.push(usual.page, tenfold.page);
  }
  await puppet.close();
  printTable(
    "Ten times the usual size",
    "Times are of one run, the client's work included. Memory is at the full size, in MB, for the one isolate that " +
      "holds the edge and every object. JavaScript is its heap and buffers, sampled, with garbage not yet collected.",
    ["Full size", "A tenth, ms", "Full, ms", "Ratio", "Wasm", "JavaScript peak", "Both", "Both, after collection"],
    rows,
  );
  printTable(
    `A list page of ${PAGE_SIZE}`,
    `The newest page; the median of ${PAGE_READS} reads.`,
    ["Owner's tasks", "ms", "Rows read", "Object requests"],
    pages,
  );
}

async function measure(build, puppet, { run, lists }, size) {
  const server = await startEdge({ build, metered: true, agents: puppet.agents });
  // Compiles the code that the run will use, which would otherwise flatter the ratio.
  const warmUpSize = Math.ceil(size / 20);
  await run(server.api, puppet, warmUpSize);
  const stopWatching = await watchMemory(server);
  const ms = await time(() => run(server.api, puppet, size));
  const page = lists && (await pageCost(server, warmUpSize + size));
  const result = { ms, page, ...(await stopWatching()), wasm: (await server.stats()).wasmBytes };
  await server.stop();
  return result;
}

async function pageCost(server, total) {
  await work.settled(server, server.api, total);
  const read = async () => {
    const before = await server.stats();
    const ms = await time(() => work.listPage(server.api, PAGE_SIZE));
    const { rowsRead, taskCalls, indexCalls } = work.growth(before, await server.stats());
    return [ms, rowsRead, taskCalls + indexCalls];
  };
  const reads = await repeat(PAGE_READS, read, 1);
  return [figure(total), ...reads[0].map((_, column) => figure(median(reads.map((costs) => costs[column]))))];
}

async function time(action) {
  const began = performance.now();
  await action();
  return performance.now() - began;
}
