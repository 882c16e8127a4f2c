// The limit on all the small requests that an isolate has in progress.

import assert from "node:assert/strict";
import { test } from "node:test";
import { atOnce, serve, until } from "../harness/index.mjs";
import { open } from "./calls.mjs";

/** Lets a test move the Worker's clock a minute on. */
const MOVABLE_CLOCK = `
  import movedWorker from "./index.js";
  const unmovedFetch = movedWorker.fetch;
  const unmovedNow = Date.now;
  movedWorker.fetch = (request, ...rest) => {
    if (request.url.endsWith("?later")) Date.now = () => unmovedNow() + 61_000;
    return unmovedFetch(request, ...rest);
  };`;

test("an isolate with 6,000 waits refuses more, logs that seldom, and stops counting old ones", async (t) => {
  const server = await serve({}, t);
  await server.patch(MOVABLE_CLOCK);
  const api = await server.client();
  const stalled = [];
  t.after(() => stalled.forEach((upload) => upload.destroy()));
  const isFull = async () => {
    // The entry waits for a body of known length, and the wasm for a few hundred others.
    const headers = stalled.length < 500 ? {} : { "content-length": 2 };
    for (let count = 0; count < 100; count++) {
      const upload = open(api, "POST", "/v1/auth/token", { headers }).on("error", () => {});
      upload.write("{");
      stalled.push(upload);
    }
    return (await api.get("/healthz")).status === 503;
  };
  await until(isFull, { interval: 0, timeout: 60_000 });
  assert.ok(stalled.length >= 6000 && stalled.length < 12_000, `${stalled.length} uploads`);

  const replies = await atOnce(20, () => api.get("/healthz"));
  assert.ok(replies.every(({ status, headers }) => status === 503 && headers.has("retry-after")));
  // To the count, a wait that the runtime has cut off is the same as these: it never ends.
  assert.equal((await api.get("/healthz?later")).status, 200);
  const logged = () => server.logEntries().filter(({ cause }) => cause?.includes("6000 requests")).length;
  assert.ok((await until(logged)) <= 2);
});
