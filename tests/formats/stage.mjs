// Where fixtures are recorded and loaded: the wrapped Worker, its agents and a webhook receiver.

import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { Client, listen, startServer } from "../harness/index.mjs";
import { wrapBuild } from "../harness/wrap.mjs";

const TEN_YEARS = 10 * 365 * 86_400;
/** Fixtures are opened once before this has passed, and once after. */
const HEARTBEAT_SECONDS = 36 * 3600;

/** The queue of the `capped` agent. */
export const QUEUE = "QUEUES capped";

/**
 * Fixtures hold these agents' ids and this caller, so neither may change.
 *
 * - `answer(request, response)` serves the `http` agents, their `/cancel`, `/upstream` and `/hook`.
 * - `now` is where the Worker's clock starts, so that no test depends on today's date.
 * - `held` keeps every alarm from running.
 */
export async function startStage(answer, { now = Date.now(), held = false, vars } = {}) {
  const peer = await listen((request, response) => {
    if (!request.path.includes("/.well-known/")) return answer(request, response);
    const supportedInterfaces = [{ url: `${peer.url}/upstream`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }];
    reply(response, { name: "upstream", supportedInterfaces });
  });
  const patient = { deadline_seconds: TEN_YEARS, input_timeout_seconds: TEN_YEARS };
  const ordered = {
    kind: "http",
    url: `${peer.url}/agent`,
    ordered: true,
    queue_timeout_seconds: TEN_YEARS,
    ...patient,
  };
  const AGENTS = {
    echo: { kind: "echo", ...patient },
    http: { kind: "http", url: `${peer.url}/agent`, cancel_url: `${peer.url}/cancel`, ...patient },
    a2a: { kind: "a2a", url: `${peer.url}/upstream`, ...patient },
    ordered,
    capped: { ...ordered, max_concurrency: 1, max_waiting: 2, heartbeat_seconds: HEARTBEAT_SECONDS },
  };
  const build = wrapBuild(join(import.meta.dirname, "worker.mjs"));
  const server = await startServer({
    build,
    vars: { AGENTS, WEBHOOK_ALLOW_HOSTS: [peer.host], CLOCK_SHIFT: now - Date.now(), HOLD_ALARMS: held, ...vars },
  });
  rmSync(build, { recursive: true });
  const api = await server.client({ org: "acme", sub: "ci", exp: Math.floor(now / 1000) + 3600 });
  return {
    server,
    peer,
    api,
    /** Runs SQL in the object "BINDING name", and gives the rows. `ring` also sets its alarm. */
    async sql(object, sql, { ring } = {}) {
      const result = await api.post("/fixtures/sql", { sql, ring }, { headers: { object } });
      assert.equal(result.status, 200, server.logs());
      return result.json;
    },
    /** Posts an `http` agent's update. */
    callBack: ({ path, token }, update, key) =>
      new Client(server.url, token).post(path, update, { headers: { "idempotency-key": key } }),
    async stop() {
      await server.stop();
      await peer.close();
    },
  };
}

export function reply(response, body) {
  response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body));
}

/** The upstream's one task, with these chunks of text so far. */
export function upstreamReply({ id, method }, state, texts) {
  const artifacts = [{ artifactId: "draft", parts: texts.map((text) => ({ text })) }];
  const task = { id: "upstream-task", contextId: "upstream-context", status: { state }, artifacts };
  return { jsonrpc: "2.0", id, result: method === "GetTask" ? task : { task } };
}
