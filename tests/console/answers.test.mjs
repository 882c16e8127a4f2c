// Markdown, files and a task's story.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { read, UNREAD } from "../../src/console/model/markdown.js";
import { becomes } from "./browser.mjs";
import { chunk, rested, startSetting } from "./setting.mjs";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const section = (number) =>
  `## Part ${number}\n\nSome **bold** text &amp; a [link](https://example.com/${number}).\n\n1. One\n\n2. Two\n   - Inner\n\n` +
  `| Depot | Late |\n|---|--:|\n| Lyon | ${number} |\n\n\`\`\`js\nif (a < b) {\n\n  go(${number});\n}\n\`\`\`\n\n`;
const sections = (from, to) => Array.from({ length: to - from }, (_, index) => section(from + index)).join("");

const { server, newCaller, open, report } = await startSetting({ bucket: true });

describe("an answer", { concurrency: 3 }, () => {
  test("in Markdown has its table, code and links, with Copy and the plain text one press away", async (t) => {
    const api = await newCaller();
    const unsafe =
      "[a](javascript:alert(1)) <javascript:alert(2)> <b onclick=alert(3)>b</b> ![far](https://example.com/x.png)";
    const text = `${section(7)}${unsafe} ![near](data:image/png;base64,${PIXEL})`;
    const permissions = ["clipboard-read", "clipboard-write"];
    const { ui, page } = await open(t, api, { at: { task: await rested(api, text) }, permissions });
    const answer = ui.thread.locator(".artifact");
    await becomes(
      () => answer.locator("h4, strong, th, td").allTextContents(),
      ["Part 7", "bold", "Depot", "Late", "Lyon", "7"],
    );
    const all = (selector, name) =>
      answer.locator(selector).evaluateAll((found, name) => found.map((each) => each[name]), name);
    assert.deepEqual(await all("a", "href"), ["https://example.com/7", "https://example.com/x.png"]);
    assert.deepEqual([await all("img", "alt"), await all("b", "id")], [["near"], []]);
    await answer.getByText("text & a").waitFor();
    await answer.getByText("[a](javascript:alert(1)) <javascript:alert(2)> <b onclick=alert(3)>b</b>").waitFor();

    const copied = () => page.evaluate(() => navigator.clipboard.readText());
    await ui.button("Copy code").click();
    await becomes(copied, "if (a < b) {\n\n  go(7);\n}");
    await ui.button("Copy").click();
    await becomes(copied, text);
    await ui.button("Plain text").click();
    await ui.reads([text, text]);
  });

  test("of 200 KB is drawn as it streams, and neither a chunk nor a key draws it again", async (t) => {
    const api = await newCaller();
    const task = await api.submit("Work", { skill: "puppet" });
    const { ui, page } = await open(t, api, { at: { task } });
    await ui.state("Working");
    const tables = () => page.evaluate(() => document.querySelectorAll(".text table").length);
    await report(task, 1, chunk(sections(0, 1200)));
    await becomes(tables, 1200);
    await page.evaluate(() => {
      window.changes = 0;
      const everything = { subtree: true, childList: true, attributes: true, characterData: true };
      new MutationObserver((records) => (window.changes += records.length)).observe(
        document.querySelector(".thread"),
        everything,
      );
    });
    await Promise.all([ui.message.pressSequentially("Typed meanwhile"), report(task, 1, chunk(section(1200)))]);
    await becomes(tables, 1201);
    await ui.holds("Typed meanwhile");
    const changes = await page.evaluate(() => window.changes);
    assert.ok(changes < 100, `${changes} changes`);
  });

  test("shows a picture in a data URL, and saves a text that has a file name", async (t) => {
    const api = await newCaller();
    const task = await api.submit("Work", { skill: "puppet" });
    const parts = [{ url: `data:image/png;base64,${PIXEL}` }, { text: "# not a heading", filename: "notes.py" }];
    await report(task, 1, { state: "completed", artifacts: [{ artifactId: "files", parts }] });
    const { ui, page } = await open(t, api, { at: { task } });
    await ui.reads(["Work", "# not a heading"]);
    assert.equal(
      await ui.thread.getByRole("img").evaluate((image) => image.decode().then(() => image.naturalWidth)),
      1,
    );
    assert.ok(!(await ui.thread.textContent()).includes(PIXEL));
    const [saved] = await Promise.all([page.waitForEvent("download"), ui.button("Save notes.py").click()]);
    assert.equal(readFileSync(await saved.path(), "utf8"), "# not a heading");
  });

  test("has a timeline of its attempts, steps and waits", async (t) => {
    const api = await newCaller();
    const task = await api.submit("Work", { skill: "puppet" });
    await report(task, 1, { journal: { finished: "<i>search</i>", result: 1 } });
    await report(task, 1, { state: "failed", text: "No depot" });
    const { ui, page } = await open(t, api, { at: { task } });
    await ui.thread.getByText("Timeline").click();
    const entries = page.getByRole("list", { name: "Timeline" }).locator("li:not(.is-wait) b");
    await becomes(() => entries.allTextContents(), ["Attempt", "<i>search</i>", "Failed: AGENT_ERROR"]);
    assert.match(await page.locator(".is-attempt time").textContent(), /^[\d.]+ m?s$/);
    await page.locator(".is-ending").getByText("No depot").waitFor();
  });

  test("and its retry name each other, and a second retry says that nothing new has run", async (t) => {
    const api = await newCaller();
    const task = await rested(api, "/fail");
    const { ui } = await open(t, api, { at: { task } });
    await ui.button("Retry").click();
    await ui.link("The task that this retries").waitFor();
    const retry = await ui.field("task");
    await ui.link("The task that this retries").click();
    await ui.link("Its retry").waitFor();
    await ui.button("Retry").click();
    await ui.problem("had been retried already");
    assert.equal(await ui.field("task"), retry);
    await ui.button("Retry").click();
    await becomes(() => ui.rows.count(), 3);
  });

  test("can be to a large file, whose upload shows its progress and can be cancelled", async (t) => {
    const api = await newCaller();
    const { ui, page, network } = await open(t, api);
    const file = { name: "scan é.pdf", mimeType: "application/pdf", buffer: randomBytes(6_000_000) };
    const mend = network.spoil(/^POST \/a2a\/files/, "hold");
    await ui.message.fill("Read this");
    await page.locator("[type=file]").setInputFiles(file);
    await page.getByRole("progressbar", { name: "Uploading scan é.pdf" }).waitFor();
    assert.ok(await ui.button("Send").isDisabled());
    await ui.button("Cancel the upload of scan é.pdf").click();
    await page.getByRole("progressbar").waitFor({ state: "detached" });
    assert.equal(await page.getByRole("alert").count(), 0);
    mend();

    const picture = {
      name: "map.png",
      mimeType: "image/png",
      buffer: Buffer.concat([Buffer.from(PIXEL, "base64"), file.buffer]),
    };
    await page.locator("[type=file]").setInputFiles([file, picture]);
    await ui.button("Remove map.png").waitFor();
    await page.reload();
    await ui.button("Send").click();
    const answer = ui.thread.locator(".artifact");
    const url = await answer.getByRole("link", { name: file.name }).getAttribute("href");
    const fetched = await fetch(server.url + new URL(url).pathname);
    assert.ok(Buffer.from(await fetched.arrayBuffer()).equals(file.buffer));
    assert.equal(await answer.getByRole("img").evaluate((image) => image.decode().then(() => image.naturalWidth)), 1);
  });
});

test("Markdown reads the same however it is cut into chunks, and loses no character", () => {
  const text = sections(0, 60);
  const shape = ({ settled, open }) => [...settled, ...open].map(({ raw, token }) => [token?.type, raw]);
  for (const size of [37, 1000]) {
    let reading = UNREAD;
    for (let end = size; end < text.length + size; end += size) reading = read(reading, text.slice(0, end));
    assert.deepEqual(shape(reading), shape(read(UNREAD, text)));
  }
  for (const odd of [sections(0, 400), `# Title\n\n${"- item\n".repeat(9000)}`, ">".repeat(30_000)]) {
    assert.equal(
      shape(read(UNREAD, odd))
        .map(([, raw]) => raw)
        .join(""),
      odd,
    );
  }
});

test("what Markdown would drop or blow up stays text", () => {
  const padded = `${"|a".repeat(1000)}|\n${"|-".repeat(1000)}|\n${"x\n".repeat(3000)}`;
  for (const text of ["[Note]: important", "|a|b|\n|-|-|\n|`x|y`|lost|", padded]) {
    const { settled, open } = read(UNREAD, text);
    assert.deepEqual([...new Set([...settled, ...open].map(({ token }) => token.type))], ["paragraph"]);
  }
});
