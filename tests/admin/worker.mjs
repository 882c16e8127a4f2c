// Runs in workerd: the built Worker with a movable clock, and faults between it and its index and directory.
// `POST /faults` sets those of the isolate that it reaches, and the first isolate has the objects.

import * as built from "../../build/index.js";

/** An object may be "down", or "mute": it then does what it is asked, and its reply is lost. */
const faults = { clockShift: 0, INDEX: undefined, DIRECTORY: undefined, TASKS: undefined };
const calls = { INDEX: [], DIRECTORY: [] };

/** The location hints that each binding's stubs were asked for with. */
const hints = { TASKS: new Set(), INDEX: new Set(), QUEUES: new Set(), DIRECTORY: new Set() };

/** The setting `CLOCK_SHIFT` outlives a restart. */
function prepare(env) {
  faults.clockShift ||= Number(env.CLOCK_SHIFT ?? 0);
  for (const [binding, seen] of Object.entries(hints)) {
    const namespace = env[binding];
    if (!namespace || Object.hasOwn(namespace, "getByName")) continue;
    const getByName = namespace.getByName.bind(namespace);
    namespace.getByName = (name, options) => {
      const stub = getByName(name, options);
      const fetch = stub.fetch.bind(stub);
      return { fetch: (...request) => (seen.add(options?.locationHint ?? "none"), fetch(...request)) };
    };
  }
}

const realNow = Date.now;
Date.now = () => realNow() + faults.clockShift;

function faulty(Built, binding) {
  return class {
    constructor(ctx, env) {
      prepare(env);
      const setAlarm = ctx.storage.setAlarm.bind(ctx.storage);
      ctx.storage.setAlarm = (at) => setAlarm(Math.max(at - faults.clockShift, realNow() + 1));
      this.id = ctx.id.toString();
      this.inner = new Built(ctx, env);
    }

    async fetch(request) {
      if (calls[binding] && !request.headers.has("x-replay")) {
        calls[binding].push({ id: this.id, body: await request.clone().text() });
      }
      if (faults[binding] === "down") throw new Error(`${binding} is down`);
      const reply = await this.inner.fetch(request);
      if (faults[binding] === "mute") throw new Error(`${binding}'s reply is lost`);
      return reply;
    }

    alarm(info) {
      return this.inner.alarm(info);
    }
  };
}

export const TaskObject = faulty(built.TaskObject, "TASKS");
export const IndexObject = faulty(built.IndexObject, "INDEX");
export const DirectoryObject = faulty(built.DirectoryObject, "DIRECTORY");
export const { QueueObject } = built;

/** Delivers every call that the index and the directory have had once more, the newest first. */
async function replay(env) {
  for (const [binding, recorded] of Object.entries(calls)) {
    for (const { id, body } of recorded.toReversed()) {
      const object = env[binding].get(env[binding].idFromString(id));
      await (await object.fetch("http://object/", { method: "POST", body, headers: { "x-replay": "yes" } })).text();
    }
  }
}

/** Sends the directory its latest report once more, as a new one that has only these failures. */
async function reportAgain(env, failures) {
  const { id, body } = calls.DIRECTORY.findLast((call) => call.body.startsWith('{"report"'));
  const report = { ...JSON.parse(body).report, serial: Date.now(), usage: [], failures };
  const directory = env.DIRECTORY.get(env.DIRECTORY.idFromString(id));
  await (await directory.fetch("http://object/", { method: "POST", body: JSON.stringify({ report }) })).text();
}

export default {
  async fetch(request, env, context) {
    prepare(env);
    if (!request.url.endsWith("/faults")) return built.default.fetch(request, env, context);
    const { replays, failures, ...changes } = await request.json();
    Object.assign(faults, changes);
    if (replays) await replay(env);
    if (failures) await reportAgain(env, failures);
    return Response.json({
      directoryCalls: calls.DIRECTORY.length,
      indexCalls: calls.INDEX.length,
      hints: Object.fromEntries(Object.entries(hints).map(([binding, seen]) => [binding, [...seen]])),
    });
  },
};
