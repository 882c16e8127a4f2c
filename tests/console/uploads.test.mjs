// An upload shares the console's origin, and must never run there.

import assert from "node:assert/strict";
import { test } from "node:test";
import { upload } from "../files/files.mjs";
import { serve } from "../harness/index.mjs";
import { launch } from "./browser.mjs";

const CODE = `localStorage.setItem("ran", "yes")`;

test("an upload is no page, script or service worker, but may be shown as an image", async (t) => {
  const server = await serve({ bucket: true }, t);
  const api = await server.client();
  const browser = await launch();
  t.after(() => browser.close());
  const page = await browser.newPage();
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"><script>${CODE}</script></svg>`;
  const image = await upload(api, svg, { type: "image/svg+xml" });
  const script = await upload(api, CODE, { type: "text/javascript" });

  for (const { url } of [image, await upload(api, `<script>${CODE}</script>`, { type: "text/html" })]) {
    await assert.rejects(page.goto(url), /Download is starting/);
  }
  // This page has no policy of its own to stop them.
  await page.goto(`${server.url}/healthz`);
  await assert.rejects(page.addScriptTag({ url: script.url }));
  await assert.rejects(
    page.evaluate((url) => navigator.serviceWorker.register(url), script.url),
    /MIME type/,
  );
  const width = await page.evaluate(async (src) => {
    const shown = Object.assign(new Image(), { src });
    await shown.decode();
    return shown.width;
  }, image.url);
  assert.deepEqual([width, await page.evaluate(() => localStorage.getItem("ran"))], [7, null]);
});
