// The benchmark's command line. `scripts/bench` installs what it needs and then runs it.

import { cpSync, readFileSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { python, root } from "../harness/index.mjs";
import { CASES } from "./cases.mjs";
import { isIsolated, restartIsolated, whyNoIsolation } from "./isolation.mjs";
import { counts } from "./parts/counts.mjs";
import { files } from "./parts/files.mjs";
import { heaviest } from "./parts/heaviest.mjs";
import { operator } from "./parts/operator.mjs";
import { backlog, queue } from "./parts/queue.mjs";
import { restart } from "./parts/restart.mjs";
import { fleet, runners } from "./parts/runners.mjs";
import { scale } from "./parts/scale.mjs";
import { startup } from "./parts/startup.mjs";
import { steps } from "./parts/steps.mjs";
import { streams } from "./parts/streams.mjs";
import { throughput } from "./parts/throughput.mjs";
import { scratchFolder } from "./program.mjs";
import { STREAMS } from "./streams/cases.mjs";
import { benchPython } from "./temporal.mjs";

const PARTS = {
  throughput,
  streams,
  counts,
  startup,
  heaviest,
  queue,
  steps,
  files,
  runners,
  restart,
  operator,
  scale,
  backlog,
  fleet,
};
// The last four take a minute or more each.
const USUAL_PARTS = "throughput,streams,counts,startup,heaviest,queue,steps,files,runners,restart";
const listed = (cases) =>
  Object.entries(cases)
    .map(([name, { title }]) => `                  ${name.padEnd(13)}${title}`)
    .join("\n");
const USAGE = `Usage: scripts/bench [options]
  --parts A,B     Default: all but operator, scale, backlog and fleet, or only those whose cases are given.
                  ${Object.keys(PARTS).join(", ")}
  --cases A,B     The cases of the throughput part. Default: all.
${listed(CASES)}
  --streams A,B   The cases of the streams part. Default: all.
${listed(STREAMS)}
  --crowd N       How many answers the streams part reads at once. Default: 100. 1 leaves that table out.
  --rounds N      How often each case is measured. Default: 3. A stream of 10 s is measured once.
  --seconds N     The length of one measurement by wrk. Default: 3.
  --build FOLDER  Measures the index.js and index_bg.wasm there, and builds nothing.
  --before FOLDER Also measures the build there in the throughput part, in turns with this one.`;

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
      options: {
        parts: text,
        cases: text,
        streams: text,
        crowd: text,
        rounds: text,
        seconds: text,
        build: text,
        before: text,
        help,
      },
    });
    if (values.help) {
      console.log(USAGE);
      process.exit(0);
    }
    const implied = [values.cases && "throughput", values.streams && "streams"].filter(Boolean).join();
    return {
      parts: names(values.parts ?? (implied || USUAL_PARTS), PARTS),
      cases: names(values.cases, CASES),
      streams: names(values.streams, STREAMS),
      crowd: count(values.crowd ?? "100"),
      rounds: count(values.rounds ?? "3"),
      seconds: count(values.seconds ?? "3"),
      build: snapshot(values.build ?? join(root, "build")),
      before: values.before && snapshot(values.before),
    };
  } catch (error) {
    console.error(`${error.message}\n${USAGE}`);
    process.exit(2);
  }
}

/** The cases that can run here. If a case or a part needs isolation and that can be had, the whole run starts again in it. */
function runnableCases({ parts, cases }) {
  const ordinary = cases.filter((name) => !CASES[name].isolated);
  const hasThroughput = parts.includes("throughput");
  const needsIsolation =
    parts.includes("steps") || parts.includes("runners") || (hasThroughput && ordinary.length < cases.length);
  if (!needsIsolation || isIsolated()) return cases;
  const reason = whyNoIsolation();
  if (reason) {
    console.log(`Restate and Temporal are left out, since they need a network namespace with only loopback: ${reason}`);
    return ordinary;
  }
  // Nothing can be installed from in there.
  if (parts.includes("restart") || (hasThroughput && cases.some((name) => name.startsWith("python")))) python("sdk-1");
  if (parts.includes("runners")) benchPython();
  return restartIsolated();
}

const options = readOptions();
options.cases = runnableCases(options);
const workerd = JSON.parse(readFileSync(join(root, "node_modules/workerd/package.json"), "utf8")).version;
console.log(
  `${availableParallelism()} cores of ${cpus()[0].model}; workerd ${workerd}; Node ${process.versions.node}.`,
);
for (const part of options.parts) await PARTS[part](options);
