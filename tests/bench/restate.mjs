// Restate, a durable execution server, as one node with its default durability, and the loads that match ours.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createRequire } from "node:module";
import { connect } from "node:net";
import { join } from "node:path";
import { Client, freePort, repeat, until, userMessage } from "../harness/index.mjs";
import { isIsolated } from "./isolation.mjs";
import { Program, scratchFolder } from "./program.mjs";
import { UNIQUE } from "./wrk.mjs";

const ECHO = "/Agent/echo";
const ECHOED = '"text":"hello"';
/** Enough to reach each of its 24 partitions, which start after its ports open. */
const FIRST_INVOCATIONS = 200;

/** The counterpart of a blocking send. The key makes Restate drop a repeat, and keep the output to be fetched. */
export const INVOCATION = {
  paths: [ECHO],
  body: userMessage("hello", { messageId: UNIQUE }),
  headers: { "idempotency-key": UNIQUE },
  expected: ECHOED,
};

/** The counterpart of a poll of a finished task. */
export async function finishedInvocation({ api }) {
  return { paths: [`/restate/invocation/${await invoke(api)}/output`], expected: ECHOED };
}

/** The counterpart of a task with steps. Gives the sum of their results. */
export async function invokeSteps({ api }, job) {
  const reply = await api.post("/Agent/steps", job, { headers: { "idempotency-key": crypto.randomUUID() } });
  assert.equal(reply.status, 200, reply.text);
  return reply.json;
}

async function invoke(api) {
  const message = userMessage("hello");
  const reply = await api.post(ECHO, message, { headers: { "idempotency-key": message.messageId } });
  assert.deepEqual(reply.json, message, `${reply.status} ${reply.text}`);
  return reply.headers.get("x-restate-id");
}

export async function startRestate() {
  assert.ok(isIsolated(), "Restate may only run in a network namespace that has only loopback.");
  const handler = await startHandler();
  const [port, adminPort, nodePort] = [await freePort(), await freePort(), await freePort()];
  const server = await new Program({
    // Not the package's command, whose child would outlive a `kill -9`.
    command: createRequire(import.meta.url).resolve(
      `@restatedev/restate-server-${process.platform}-${process.arch}/bin/restate-server`,
    ),
    args: ["--no-logo", "--listen-mode=tcp", "--bind-ip=127.0.0.1", "--advertised-host=127.0.0.1"],
    env: {
      RESTATE_DISABLE_TELEMETRY: "true",
      DO_NOT_TRACK: "true",
      RESTATE_BIND_PORT: nodePort,
      RESTATE_ADMIN__BIND_PORT: adminPort,
      RESTATE_INGRESS__BIND_PORT: port,
    },
    dir: scratchFolder(),
    port,
  }).start();
  const [api, admin] = [new Client(server.url), new Client(`http://127.0.0.1:${adminPort}`)];
  await until(async () => {
    const reply = await admin.post("/deployments", { uri: handler.url }).catch((error) => ({ text: error.message }));
    assert.ok(reply.status < 300, reply.text);
    return true;
  });
  await repeat(FIRST_INVOCATIONS, () => until(() => invoke(api)));
  return { url: server.url, api, stop: () => Promise.all([server.stop(), handler.stop()]) };
}

async function startHandler() {
  const port = await freePort();
  const args = [join(import.meta.dirname, "servers/restate-handlers.mjs"), String(port)];
  // It speaks only HTTP/2.
  async function probe() {
    const socket = connect(port, "127.0.0.1");
    await once(socket, "connect");
    return socket.destroy();
  }
  return new Program({ command: process.execPath, args, dir: scratchFolder(), port, probe }).start();
}
