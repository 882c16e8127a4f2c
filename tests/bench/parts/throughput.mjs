// Requests a second. The cases take turns in each round, so that a slow spell of the machine
// falls on them all, and a ratio is always between measurements of one round.

import { setTimeout as sleep } from "node:timers/promises";
import { CASES } from "../cases.mjs";
import { figure, median, printTable, progress } from "../report.mjs";
import { startEdge } from "../servers.mjs";
import { CONNECTIONS, wrk } from "../wrk.mjs";

const WARM_UP_SECONDS = 2;
const TABLES = { polls: "Polls", sends: "Blocking echo sends, completed" };

export async function throughput({ cases, rounds, seconds, build, before }) {
  const results = {};
  const warm = new Map();
  async function measure(name, key, itsBuild) {
    const { server, load } = warm.get(key) ?? (await warmUp(CASES[name], itsBuild));
    const result = await wrk(server, load, seconds);
    (results[key] ??= []).push(result);
    progress(`Round ${results[key].length} of ${rounds}, ${key}: ${figure(result.rate)} a second`);
    if (CASES[name].fresh) await server.stop();
    else warm.set(key, { server, load });
  }
  for (let round = 1; round <= rounds; round++) {
    for (const name of cases) {
      const builds = [[name, build]];
      if (before && CASES[name].start === startEdge) builds.push([earlier(name), before]);
      if (round % 2 === 0) builds.reverse();
      for (const [key, itsBuild] of builds) await measure(name, key, itsBuild);
    }
  }
  for (const { server } of warm.values()) await server.stop();

  const note = `\`wrk -t1 -c${CONNECTIONS}\`; medians of ${rounds} × ${seconds} s. Only a2a-edge checks a token.`;
  const ratios = ["Of its floor", "× JavaScript SDK", "× Restate", "× before"];
  const header = ["Server", "A second", "Range", ...ratios, "p50 ms", "p99 ms", "Bad replies"];
  for (const [table, title] of Object.entries(TABLES)) {
    const rows = cases.filter((name) => CASES[name].table === table).map((name) => row(name, results));
    if (rows.length > 0) printTable(title, note, header, rows);
  }
}

function earlier(name) {
  return `${name} before`;
}

async function warmUp({ start, load: prepare }, build) {
  const server = await start({ build });
  const load = await prepare(server);
  const { p99 } = await wrk(server, load, WARM_UP_SECONDS);
  // wrk abandons its last requests, and the server is still at work on them.
  await sleep(p99);
  return { server, load };
}

function row(name, results) {
  const { title, floor, sdk, peer } = CASES[name];
  const all = (field) => results[name].map((result) => result[field]);
  const ratio = (base) => results[base] && median(all("rate").map((rate, round) => rate / results[base][round].rate));
  return [
    title,
    figure(median(all("rate"))),
    `${figure(Math.min(...all("rate")))}–${figure(Math.max(...all("rate")))}`,
    figure(ratio(floor), 2),
    figure(ratio(sdk), 2),
    figure(ratio(peer), 2),
    figure(ratio(earlier(name)), 2),
    figure(median(all("p50")), 2),
    figure(median(all("p99")), 2),
    figure(all("bad").reduce((sum, bad) => sum + bad)),
  ];
}
