// A model's streamed answer: how late each token is, how long a large answer takes, and what one is billed for.

import { setTimeout as sleep } from "node:timers/promises";
import { growth } from "../../costs/workloads.mjs";
import { atOnce, repeat } from "../../harness/index.mjs";
import { awakeMs, objectRequests, stillStats } from "../meter.mjs";
import { figure, median, percentile, printTable, progress } from "../report.mjs";
import { STREAMS, yardstick } from "../streams/cases.mjs";
import { LARGE, startModel, TYPICAL, words } from "../streams/model.mjs";
import { readAnswer } from "../streams/readers.mjs";

/** It shares no factor with the tokens' interval, so the answers do not write in step. */
const STAGGER_MS = 13;
const WARM_UP = { answers: 40, width: 8, script: words(200, 1) };
/** Longer than an index may put off its report to the directory. */
const SETTLED_MS = 9000;
const PACE = `${TYPICAL.tokens.length} tokens, ${TYPICAL.intervalMs} ms apart`;

export async function streams({ streams: names, crowd, rounds, build }) {
  const cases = names.map((name) => STREAMS[name]);
  await printDelays(cases, build, 1);
  if (crowd > 1) await printDelays(cases, build, crowd);
  await printLarge(cases, build, rounds);
  await printCosts(cases, build);
}

/** Gives `measure` a new server, and a function that streams one script through it. */
async function withServer({ start, reader }, options, measure) {
  const model = await startModel();
  const server = await start(model, options);
  const result = await measure(server, (script) => readAnswer(server, reader, model.prepare(script)));
  await server.stop();
  await model.close();
  return result;
}

function timeTokens(streamCase, build, answers) {
  progress(`Streams, ${answers} at once: ${streamCase.title}`);
  return withServer(streamCase, { build }, async (server, ask) => {
    await repeat(WARM_UP.answers, () => ask(WARM_UP.script), WARM_UP.width);
    const before = server.cpuMs;
    const delays = (await atOnce(answers, (index) => sleep(index * STAGGER_MS).then(() => ask(TYPICAL)))).flat();
    const cpuMs = (server.cpuMs - before) / delays.length;
    return { title: streamCase.title, p50: median(delays), p99: percentile(delays, 0.99), cpuMs };
  });
}

async function printDelays(cases, build, answers) {
  const results = [];
  for (const streamCase of [yardstick("openai"), ...cases]) results.push(await timeTokens(streamCase, build, answers));
  const [base] = results;
  const isCrowd = answers > 1;
  printTable(
    isCrowd ? `A token's delay, in ${answers} answers at once` : "A token's delay, in one answer",
    `${PACE}, each from the scripted server's write until the reader has it.` +
      (isCrowd
        ? ` The answers start ${STAGGER_MS} ms apart. CPU time is workerd's, from first send to last ending.`
        : ""),
    ["Path", "p50 ms", "p99 ms", "p50 beyond the yardstick", "p99 beyond it", ...(isCrowd ? ["CPU µs a token"] : [])],
    results.map(({ title, p50, p99, cpuMs }) => [
      title,
      ...[p50, p99, p50 - base.p50, p99 - base.p99].map((ms) => figure(ms, 1)),
      ...(isCrowd ? [figure(1000 * cpuMs)] : []),
    ]),
  );
}

function timeLarge(streamCase, build, rounds) {
  return withServer(streamCase, { build }, async (_server, ask) => {
    async function time() {
      const began = performance.now();
      await ask(LARGE);
      return performance.now() - began;
    }
    await time();
    return median(await repeat(rounds, time, 1));
  });
}

async function printLarge(cases, build, rounds) {
  const bases = {};
  const rows = [];
  for (const streamCase of cases) {
    const { title, format } = streamCase;
    progress(`Streams, a large answer: ${title}`);
    bases[format] ??= await timeLarge(yardstick(format), build, rounds);
    const ms = await timeLarge(streamCase, build, rounds);
    rows.push([title, figure(ms), figure(bases[format]), figure(ms / bases[format], 2)]);
  }
  printTable(
    "A large, quick answer",
    `1 MB in ${figure(LARGE.tokens.length)} pieces with no pauses, from the send to the end; medians of ${rounds}. ` +
      "The yardstick passes on the same agent's events, and its reader parses each.",
    ["Path", "ms", "The yardstick, ms", "× the yardstick"],
    rows,
  );
}

function countAnswer(streamCase, options) {
  return withServer(streamCase, { ...options, metered: true }, async (server, ask) => {
    // An owner's first task also makes the tables of the index and the directory.
    await ask(words(1));
    const before = await stillStats(server, SETTLED_MS);
    await ask(TYPICAL);
    return growth(before, await stillStats(server, SETTLED_MS));
  });
}

async function costRow(streamCase, build) {
  const options = [{ build, unbound: "DIRECTORY" }, { build }];
  const [own, all] = await Promise.all(options.map((each) => countAnswer(streamCase, each)));
  const counts = [own.rowsWritten, objectRequests(own), own.alarms, awakeMs(own), all.rowsWritten - own.rowsWritten];
  return [streamCase.title, ...counts.map((count) => figure(count))];
}

async function printCosts(cases, build) {
  progress("Streams: counting what an answer costs");
  printTable(
    "Cost of one streamed answer",
    `${PACE}, with one reader, counted until every object is at rest. ` +
      "The last column is the owner's reports to the directory, which all their tasks of those seconds share.",
    ["Path", "Rows written", "Object requests", "Alarms run", "Objects awake, ms", "Rows of the reports"],
    // Side by side, since each server mostly waits.
    await Promise.all(cases.map((streamCase) => costRow(streamCase, build))),
  );
}
