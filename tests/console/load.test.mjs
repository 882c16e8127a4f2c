// A long list and a long answer cost a key press nothing, and the page's memory levels off. All is counted.

import assert from "node:assert/strict";
import { test } from "node:test";
import { counted, repeat, until } from "../harness/index.mjs";
import { becomes } from "./browser.mjs";
import { rested, startSetting } from "./setting.mjs";

const TASKS = 1000;
const CHUNKS = 20_000;
const BATCHES = 10;

const { newCaller, open, report } = await startSetting();

/** Counts the changes to the page while `work` runs, outside the composer and within it. */
async function changesDuring(page, work) {
  await page.evaluate(() => {
    window.changes = { composer: 0, elsewhere: 0 };
    window.observer = new MutationObserver((records) => {
      for (const { target, addedNodes, removedNodes } of records) {
        const element = target instanceof Element ? target : target.parentElement;
        // An age changes with the clock.
        if (element?.matches(".rows small")) continue;
        const place = element?.closest(".composer") ? "composer" : "elsewhere";
        window.changes[place] += Math.max(1, addedNodes.length + removedNodes.length);
      }
    });
    window.observer.observe(document, { subtree: true, childList: true, attributes: true, characterData: true });
  });
  await work();
  return page.evaluate(() => {
    window.observer.disconnect();
    return window.changes;
  });
}

test("with 1,000 tasks listed and 20,000 chunks open, a key touches only the composer, and memory levels off", async (t) => {
  const api = await newCaller();
  await repeat(TASKS - 2, (index) => api.submit(`Task ${index}`));
  const other = await rested(api, "Other");
  const task = await api.submit("Count", { skill: "puppet" });
  const completed = "/a2a/agents/echo/tasks?status=TASK_STATE_COMPLETED&pageSize=1";
  await becomes(async () => (await api.get(completed)).json.totalSize, TASKS - 1);
  const { ui, page, network } = await open(t, api, { at: { task } });
  for (let rows = 50; rows < TASKS; rows += 50) {
    await page.waitForFunction((rows) => document.querySelectorAll(".rows li").length === rows, rows);
    await page.locator(".more").dispatchEvent("click");
  }
  await becomes(() => ui.rows.count(), TASKS);

  const showsUpTo = (last) =>
    page.waitForFunction((end) => document.querySelector(".artifact .text")?.textContent.endsWith(end), ` ${last} `);
  async function sendBatch(batch) {
    const size = CHUNKS / BATCHES;
    const artifacts = Array.from({ length: size }, (_, index) => {
      return { artifactId: "answer", parts: [{ text: `${batch * size + index + 1} ` }], append: true };
    });
    await report(task, 1, { artifacts });
    await showsUpTo((batch + 1) * size);
  }
  for (let batch = 0; batch < BATCHES - 1; batch += 1) await sendBatch(batch);
  const streamed = await changesDuring(page, () => sendBatch(BATCHES - 1));
  assert.equal(await page.locator(".artifact .text").textContent(), counted(CHUNKS));
  assert.ok(streamed.elsewhere < 200, `The last 2,000 chunks made ${streamed.elsewhere} changes.`);

  await ui.message.fill("Begun. ");
  const sentence = "The quick brown fox jumps over the lazy dog.";
  const typed = await changesDuring(page, () => page.keyboard.type(sentence));
  await ui.holds(`Begun. ${sentence}`);
  assert.equal(typed.elsewhere, 0);
  assert.ok(typed.composer <= sentence.length, `${sentence.length} keys made ${typed.composer} changes.`);

  await ui.rows.nth(700).scrollIntoViewIfNeeded();
  const pagesRead = () => network.count(/limit=50/);
  const before = pagesRead();
  const firstPages = () => network.count(/limit=50&view/);
  const refreshes = firstPages();
  const idle = await changesDuring(page, () => until(() => firstPages() >= refreshes + 2 || ui.wake()));
  assert.deepEqual(idle, { composer: 0, elsewhere: 0 });
  assert.ok(pagesRead() - before <= 9, `Two refreshes read ${pagesRead() - before} pages.`);

  const devTools = await page.context().newCDPSession(page);
  async function footprintAfter(rounds) {
    for (let round = 0; round < rounds; round += 1) {
      await ui.go({ task: other });
      await page.waitForFunction(() => document.querySelector(".artifact .text")?.textContent === "Other");
      await ui.go({ task });
      await showsUpTo(CHUNKS);
    }
    await devTools.send("HeapProfiler.collectGarbage");
    const { usedSize } = await devTools.send("Runtime.getHeapUsage");
    const { nodes, jsEventListeners } = await devTools.send("Memory.getDOMCounters");
    return { bytes: usedSize, nodes, listeners: jsEventListeners };
  }
  // A leak is in every sample, and a refresh that is under way only in some.
  async function leastFootprintAfter(rounds) {
    const samples = [await footprintAfter(rounds - 2), await footprintAfter(1), await footprintAfter(1)];
    t.diagnostic(JSON.stringify(samples));
    const least = (name) => Math.min(...samples.map((sample) => sample[name]));
    return { bytes: least("bytes"), nodes: least("nodes"), listeners: least("listeners") };
  }
  const [early, late] = [await leastFootprintAfter(5), await leastFootprintAfter(10)];
  // To keep the long text of each visit would take over a megabyte.
  assert.ok(late.bytes - early.bytes < 600_000, `The heap grew from ${early.bytes} to ${late.bytes} bytes.`);
  assert.ok(late.nodes - early.nodes < 150 && late.listeners - early.listeners < 30, JSON.stringify({ early, late }));
});
