// Start-up time beside the floor's, and the size of what is deployed.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { echo } from "../../costs/workloads.mjs";
import { figure, median, printTable, progress } from "../report.mjs";
import { startEdge, startFloor } from "../servers.mjs";

const STARTS_IN_A_ROUND = 5;

export async function startup({ build, rounds }) {
  progress("Timing start-up");
  const starts = [];
  while (starts.length < rounds * STARTS_IN_A_ROUND) {
    const floor = await startFloor("floor.mjs", { text: "{}", headers: [] });
    await floor.stop();
    const edge = await startEdge({ build });
    const began = performance.now();
    await echo(edge.api);
    starts.push({ floor: floor.startMs, edge: edge.startMs, task: performance.now() - began });
    await edge.stop();
  }
  const ms = (pick) => figure(median(starts.map(pick)), 1);
  printTable(
    "Start-up",
    `From starting workerd to its first reply; medians of ${starts.length} starts.`,
    ["Worker", "ms"],
    [
      ["Floor", ms(({ floor }) => floor)],
      ["a2a-edge", ms(({ edge }) => edge)],
      ["a2a-edge, beyond the floor", ms(({ edge, floor }) => edge - floor)],
      ["a2a-edge, then its first blocking send", ms(({ task }) => task)],
    ],
  );
  const sizes = ["index_bg.wasm", "index.js"].map((file) => {
    const bytes = readFileSync(join(build, file));
    return [`\`${file}\``, figure(bytes.length / 1000), figure(gzipSync(bytes).length / 1000)];
  });
  printTable("Size", "A KB is 1,000 bytes.", ["File", "KB", "KB gzipped"], sizes);
}
