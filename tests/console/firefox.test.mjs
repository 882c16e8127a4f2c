// The main path in Debian's Firefox. Playwright drives only a build of its own, so this is Puppeteer.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { launch } from "puppeteer-core";
import { serve } from "../harness/index.mjs";
import { becomes, DESKTOP } from "./browser.mjs";

test("in Firefox a caller signs in, answers a question, and reads Markdown and the timeline", async (t) => {
  const server = await serve({}, t);
  const lookUp = "command -v firefox-esr || command -v firefox";
  const executablePath = execFileSync("sh", ["-c", lookUp], { encoding: "utf8" }).trim();
  const browser = await launch({ browser: "firefox", executablePath, defaultViewport: DESKTOP, timeout: 90_000 });
  t.after(() => browser.close());
  const page = await browser.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  const shows = (text) =>
    page.waitForFunction((text) => document.body.textContent.includes(text), { polling: 100 }, text);
  async function enter(field, text) {
    await page.locator(field).fill(text);
    await page.keyboard.press("Enter");
  }

  await page.goto(`${server.url}/console`);
  await enter("#credential", await server.token());
  await enter("#message", "/ask");
  await shows("Answers the agent's question.");
  await enter("#message", "In **bold**");
  await becomes(() => page.$$eval(".artifact strong", (found) => found.map((each) => each.textContent)), ["bold"]);
  await page.type("#message", "Kept");
  await page.reload();
  await becomes(() => page.$$eval("#message", (found) => found.map((field) => field.value)), ["Kept"]);
  await shows("Timeline");
  await page.locator("summary::-p-text(Timeline)").click();
  await shows("Question to the caller");
  assert.deepEqual(faults, []);
});
