import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { startWorker } from "a2a-edge/testing";

test("an order is charged once, though the Worker crashes while it ships", async (t) => {
  // A stand-in for the shop, which notes each request.
  /** @type {{path?: string, key: unknown}[]} */
  const requests = [];
  const shop = createServer((request, response) => {
    requests.push({ path: request.url, key: request.headers["idempotency-key"] });
    response.end(JSON.stringify({ id: "A1" }));
  });
  await once(shop.listen(0, "127.0.0.1"), "listening");
  t.after(() => shop.close());
  const { port } = /** @type {{port: number}} */ (shop.address());

  const worker = await startWorker({ vars: { SHOP_URL: `http://127.0.0.1:${port}` } });
  t.after(() => worker.stop());

  worker.crashAt("ship");
  const task = await worker.send("order", "A teapot");

  assert.equal(task.text, "Your order is on its way, as parcel A1.");
  // The step that had finished did not run again. The one in flight did, with the same key.
  const paths = requests.map(({ path }) => path);
  assert.deepEqual(paths, ["/charges", "/parcels", "/parcels"]);
  assert.equal(requests[1].key, requests[2].key);
});
