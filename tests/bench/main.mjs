// The benchmark's command line. `scripts/bench` installs what it needs and then runs it.

import { cpSync, readFileSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { root } from "../harness/index.mjs";
import { CASES } from "./cases.mjs";
import { counts } from "./parts/counts.mjs";
import { heaviest } from "./parts/heaviest.mjs";
import { operator } from "./parts/operator.mjs";
import { backlog, queue } from "./parts/queue.mjs";
import { restart } from "./parts/restart.mjs";
import { scale } from "./parts/scale.mjs";
import { startup } from "./parts/startup.mjs";
import { throughput } from "./parts/throughput.mjs";
import { scratchFolder } from "./program.mjs";

const PARTS = { throughput, counts, startup, heaviest, queue, restart, operator, scale, backlog };
// The last three take a minute or more each.
const USUAL_PARTS = "throughput,counts,startup,heaviest,queue,restart";
const USAGE = `Usage: scripts/bench [options]
  --parts A,B     Default: all but operator, scale and backlog, or only throughput when --cases is given.
                  ${Object.keys(PARTS).join(", ")}
  --cases A,B     The cases of the throughput part. Default: all.
${Object.entries(CASES)
  .map(([name, { title }]) => `                  ${name.padEnd(13)}${title}`)
  .join("\n")}
  --rounds N      How often each case is measured. Default: 3.
  --seconds N     The length of one measurement. Default: 3.
  --build FOLDER  Measures the index.js and index_bg.wasm there, and builds nothing.`;

function names(list, known) {
  const chosen = list?.split(",") ?? Object.keys(known);
  const unknown = chosen.find((name) => !Object.hasOwn(known, name));
  if (unknown !== undefined) throw new Error(`There is no part or case named "${unknown}".`);
  return [...new Set(chosen)];
}

function count(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new Error(`"${text}" is not a whole number above zero.`);
  return Number(text);
}

/** A copy, so that a rebuild during the run changes nothing. */
function snapshot(build) {
  const copy = scratchFolder();
  for (const file of ["index.js", "index_bg.wasm"]) cpSync(join(build, file), join(copy, file));
  return copy;
}

function readOptions() {
  const text = { type: "string" };
  const help = { type: "boolean", short: "h" };
  try {
    const { values } = parseArgs({
      options: { parts: text, cases: text, rounds: text, seconds: text, build: text, help },
    });
    if (values.help) {
      console.log(USAGE);
      process.exit(0);
    }
    return {
      parts: names(values.parts ?? (values.cases ? "throughput" : USUAL_PARTS), PARTS),
      cases: names(values.cases, CASES),
      rounds: count(values.rounds ?? "3"),
      seconds: count(values.seconds ?? "3"),
      build: snapshot(values.build ?? join(root, "build")),
    };
  } catch (error) {
    console.error(`${error.message}\n${USAGE}`);
    process.exit(2);
  }
}

const options = readOptions();
const workerd = JSON.parse(readFileSync(join(root, "node_modules/workerd/package.json"), "utf8")).version;
console.log(
  `${availableParallelism()} cores of ${cpus()[0].model}; workerd ${workerd}; Node ${process.versions.node}.`,
);
for (const part of options.parts) await PARTS[part](options);
