// The memory of the isolate that holds the edge and every object: wasm, plus JavaScript that is live.

import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

const SAMPLE_MS = 500;

/** Asks workerd's inspector. */
async function connect(url) {
  const socket = new WebSocket(url);
  const waiting = new Map();
  let lastId = 0;
  let contextId;
  socket.addEventListener("message", ({ data }) => {
    const { id, result, error, method, params } = JSON.parse(data);
    if (method === "Runtime.executionContextCreated") contextId = params.context.id;
    if (error) waiting.get(id)?.reject(new Error(error.message));
    else waiting.get(id)?.resolve(result);
    waiting.delete(id);
  });
  await once(socket, "open");
  const ask = (method, params) =>
    new Promise((resolve, reject) => {
      waiting.set(++lastId, { resolve, reject });
      socket.send(JSON.stringify({ id: lastId, method, params }));
    });
  await ask("Runtime.enable");
  // While it is enabled, the inspector keeps what the Worker logs.
  await ask("Runtime.disable");
  const evaluate = (expression) => ask("Runtime.evaluate", { expression, contextId });
  return { ask, evaluate, close: () => socket.close() };
}

/**
 * Samples a server that was started with `instrument`, `inspect` and `--expose-gc`, each time just
 * after a full collection. The function returned stops that, and gives the highest sample in MB.
 */
export async function startGauge(server) {
  const inspector = await connect(server.inspectorUrl);
  let peak = { total: 0 };
  async function liveJavaScript() {
    // Buffers are freed only once a collection has been swept, which the second one forces.
    const collected = inspector.evaluate("gc(); gc()");
    const [usage] = await Promise.all([inspector.ask("Runtime.getHeapUsage"), collected]);
    return (usage.usedSize + usage.embedderHeapUsedSize + usage.backingStorageSize) / 1e6;
  }
  async function sample() {
    let javaScript = await liveJavaScript();
    const wasm = (await server.stats()).wasmBytes / 1e6;
    // The Worker may run between the collection and the reading, so a new peak is read twice.
    if (wasm + javaScript > peak.total) javaScript = Math.min(javaScript, await liveJavaScript());
    if (wasm + javaScript > peak.total) peak = { total: wasm + javaScript, wasm, javaScript };
  }

  await sample();
  let isStopped = false;
  const sampling = (async () => {
    for (; !isStopped; await sleep(SAMPLE_MS)) await sample();
  })();
  return async () => {
    isStopped = true;
    await sampling;
    await sample();
    inspector.close();
    return peak;
  };
}
