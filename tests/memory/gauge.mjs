// The memory of the isolate that holds the edge and every object: wasm, plus JavaScript that is live.

import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

const SAMPLE_MS = 250;

/** Asks workerd's inspector. */
async function connect(url) {
  const socket = new WebSocket(url);
  const waiting = new Map();
  let lastId = 0;
  socket.addEventListener("message", ({ data }) => {
    const { id, result, error } = JSON.parse(data);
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
  return { ask, close: () => socket.close() };
}

/**
 * Samples a server that was started with `instrument`, `inspect` and `--expose-gc`, each time just
 * after a full collection. The function returned stops that, and gives the highest sample in MB.
 */
export async function startGauge(server) {
  const inspector = await connect(server.inspectorUrl);
  let peak = { total: 0 };
  async function sample() {
    // Buffers are freed only once a collection has been swept, which the second one forces.
    const collected = inspector.ask("Runtime.evaluate", { expression: "gc(); gc()" });
    const [usage] = await Promise.all([inspector.ask("Runtime.getHeapUsage"), collected]);
    const javaScript = (usage.usedSize + usage.embedderHeapUsedSize + usage.backingStorageSize) / 1e6;
    const wasm = (await server.stats()).wasmBytes / 1e6;
    if (wasm + javaScript > peak.total) peak = { total: wasm + javaScript, wasm, javaScript };
  }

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
