// Runs in workerd: wraps the built Worker to count what it does and to reset or replace its objects.
// Its `control` entry point has a socket of its own, so the Worker's routes are untouched.

import { replaceableState } from "./replaceable.mjs";
import { wasmBytes } from "./wasm-memory.mjs";
import * as built from "./index.js";

const RESET_URL = "http://harness.invalid/reset";
const REPLACE_URL = "http://harness.invalid/replace";

const stats = {
  /** Requests to task objects, to index objects, to agents' queues, and to the directory. */
  taskCalls: 0,
  indexCalls: 0,
  queueCalls: 0,
  directoryCalls: 0,
  alarms: 0,
  alarmsRunning: 0,
  /** Requests that the first edge has taken and not yet answered or given up. */
  openRequests: 0,
  /** As billed: SQL rows, and one for each alarm set or deleted. */
  rowsWritten: 0,
  rowsRead: 0,
  /** The most bytes, and the most values, bound to one statement. */
  largestRow: 0,
  mostParameters: 0,
};
const liveTasks = new Set();
const liveQueues = new Set();

function byteLength(value) {
  return typeof value === "string" ? new TextEncoder().encode(value).length : (value?.byteLength ?? 8);
}

function meter(storage) {
  const cursors = [];
  // A cursor's counts grow as it is read, which the Worker does before it next awaits.
  const collect = () => {
    for (const cursor of cursors.splice(0)) {
      stats.rowsWritten += cursor.rowsWritten;
      stats.rowsRead += cursor.rowsRead;
    }
  };
  const exec = storage.sql.exec.bind(storage.sql);
  storage.sql.exec = (query, ...values) => {
    const bytes = values.reduce((sum, value) => sum + byteLength(value), 0);
    stats.largestRow = Math.max(stats.largestRow, bytes);
    stats.mostParameters = Math.max(stats.mostParameters, values.length);
    const cursor = exec(query, ...values);
    if (cursors.push(cursor) === 1) queueMicrotask(collect);
    return cursor;
  };
  for (const name of ["setAlarm", "deleteAlarm"]) {
    const original = storage[name].bind(storage);
    storage[name] = (...args) => {
      stats.rowsWritten += 1;
      return original(...args);
    };
  }
}

function instrumented(Built, counter, live = new Set()) {
  return class {
    constructor(ctx, env) {
      meter(ctx.storage);
      live.add(ctx.id.toString());
      this.ctx = ctx;
      this.env = env;
      this.instantiate();
    }

    instantiate() {
      const { state, retire } = replaceableState(this.ctx);
      this.retire = retire;
      this.inner = new Built(state, this.env);
    }

    fetch(request) {
      if (request.url === RESET_URL) {
        live.delete(this.ctx.id.toString());
        this.ctx.abort("reset by the test");
      }
      if (request.url === REPLACE_URL) {
        this.retire();
        this.instantiate();
        return new Response();
      }
      stats[counter] += 1;
      return this.inner.fetch(request);
    }

    async alarm(info) {
      stats.alarms += 1;
      stats.alarmsRunning += 1;
      try {
        return await this.inner.alarm(info);
      } finally {
        stats.alarmsRunning -= 1;
      }
    }
  };
}

export const TaskObject = instrumented(built.TaskObject, "taskCalls", liveTasks);
export const IndexObject = instrumented(built.IndexObject, "indexCalls");
export const QueueObject = instrumented(built.QueueObject, "queueCalls", liveQueues);
export const DirectoryObject = instrumented(built.DirectoryObject, "directoryCalls");

export default {
  async fetch(request, env, context) {
    stats.openRequests += 1;
    try {
      return await built.default.fetch(request, env, context);
    } finally {
      stats.openRequests -= 1;
    }
  },
};

export const control = {
  async fetch(request, { TASKS, QUEUES, DIRECTORY }) {
    if (request.method === "GET") return Response.json({ ...stats, wasmBytes: wasmBytes() });
    // A call such as an index would make.
    if (request.url.endsWith("/directory")) return DIRECTORY.getByName("directory").fetch(request);
    const ids = [...liveTasks];
    const url = request.url.endsWith("/replace") ? REPLACE_URL : RESET_URL;
    const reach = (namespace, id) => namespace.get(namespace.idFromString(id)).fetch(url);
    // A reset's call rejects, since the object aborts while serving it.
    await Promise.allSettled([...ids.map((id) => reach(TASKS, id)), ...[...liveQueues].map((id) => reach(QUEUES, id))]);
    return Response.json(ids.length);
  },
};
