// The isolate's JavaScript memory, sampled through workerd's inspector. Wasm memory is not part of it.

import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

const SAMPLE_MS = 50;

/** Starts sampling. The function returned stops it, and gives the `peak` and the bytes `kept` after a collection. */
export async function watchMemory({ inspectorPort }) {
  const socket = new WebSocket(`ws://127.0.0.1:${inspectorPort}/main`);
  const waiting = new Map();
  let lastId = 0;
  socket.addEventListener("message", ({ data }) => {
    const { id, result, error } = JSON.parse(data);
    if (error) waiting.get(id)?.reject(new Error(error.message));
    else waiting.get(id)?.resolve(result);
  });
  const ask = (method) =>
    new Promise((resolve, reject) => {
      waiting.set(++lastId, { resolve, reject });
      socket.send(JSON.stringify({ id: lastId, method }));
    });
  const sample = async () => {
    const usage = await ask("Runtime.getHeapUsage");
    return usage.usedSize + usage.embedderHeapUsedSize + usage.backingStorageSize;
  };
  await once(socket, "open");

  let [peak, stopped] = [0, false];
  const sampling = (async () => {
    for (; !stopped; await sleep(SAMPLE_MS)) peak = Math.max(peak, await sample());
  })();
  return async () => {
    stopped = true;
    await sampling;
    peak = Math.max(peak, await sample());
    // A snapshot starts with a full collection.
    await ask("HeapProfiler.takeHeapSnapshot");
    const kept = await sample();
    socket.close();
    return { peak, kept };
  };
}
