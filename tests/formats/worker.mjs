// Runs in workerd: the built Worker with a movable clock, and a way into its objects' storage.

import { env } from "cloudflare:workers";
import * as built from "../../build/index.js";

const realNow = Date.now;
Date.now = () => realNow() + env.CLOCK_SHIFT;

// A held alarm is dropped, so every task stays as it is.
let held = env.HOLD_ALARMS;

function opened(Built) {
  return class {
    constructor(ctx, env) {
      this.sql = ctx.storage.sql;
      this.setAlarm = ctx.storage.setAlarm.bind(ctx.storage);
      ctx.storage.setAlarm = (at) => this.setAlarm(Math.max(at - env.CLOCK_SHIFT, realNow() + 1));
      this.inner = new Built(ctx, env);
    }

    async fetch(request) {
      if (!request.url.endsWith("/fixtures/sql")) return this.inner.fetch(request);
      const { sql, ring } = await request.json();
      const rows = [...this.sql.exec(sql).raw()];
      if (ring) await this.setAlarm(realNow() + 1);
      return Response.json(rows);
    }

    alarm(info) {
      if (!held) return this.inner.alarm(info);
    }
  };
}

export const TaskObject = opened(built.TaskObject);
export const IndexObject = opened(built.IndexObject);
export const QueueObject = opened(built.QueueObject);
export const DirectoryObject = opened(built.DirectoryObject);

export default {
  async fetch(request, env, ctx) {
    if (request.url.endsWith("/fixtures/hold")) return Response.json((held = true));
    if (!request.url.endsWith("/fixtures/sql")) return built.default.fetch(request, env, ctx);
    const [binding, name] = request.headers.get("object").split(" ");
    return env[binding].getByName(name).fetch(request);
  },
};
