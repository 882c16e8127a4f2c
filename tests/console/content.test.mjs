// What callers and agents wrote is shown as it was written, once and in its turn, and is never run or fetched.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, describe, test } from "node:test";
import { gzipSync } from "node:zlib";
import { extended } from "../../src/console/model/pieces.js";
import { Client, listen, until } from "../harness/index.mjs";
import { becomes } from "./browser.mjs";
import { STREAMS } from "./network.mjs";
import { chunk, startSetting } from "./setting.mjs";

const markup = (place) =>
  `<img src=x onerror=alert(1)><script>alert("${place}")</script><a href='javascript:alert(1)'>`;
const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

const artifact = { artifactId: "a", name: markup("name"), description: markup("description") };
const update = {
  state: "failed",
  text: markup("error"),
  artifacts: [{ ...artifact, parts: [{ text: markup("answer") }], metadata: { key: markup("artifact") } }],
};
const agent = await listen((_request, response) =>
  response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(update)),
);
after(() => agent.close());
const marked = { kind: "http", url: agent.url, name: markup("agent"), description: markup("about") };
const { server, newCaller, open, report } = await startSetting({ agents: { marked } });

/** Sends a message written as JSON text, opens its task and unfolds every detail. */
async function view(t, skill, message, metadata = "{}") {
  const api = await newCaller({ sub: markup("subject") });
  const reply = await api.post(`/a2a/agents/${skill}/message:send`, `{"message": ${message}, "metadata": ${metadata}}`);
  assert.equal(reply.status, 200, reply.text);
  const { ui } = await open(t, api, { at: { task: reply.json.task.id } });
  await ui.shows("Task details");
  await ui.thread.locator("details").evaluateAll((all) => all.forEach((details) => (details.open = true)));
  return ui;
}

/** The console, following a task whose agent the test plays. */
async function follow(t) {
  const api = await newCaller();
  const task = await api.submit("Work", { skill: "puppet" });
  const { ui } = await open(t, api, { at: { task } });
  await ui.state("Working");
  return { ui, task };
}

const messageOf = (parts, fields) => JSON.stringify({ messageId: "m", role: "ROLE_USER", parts, ...fields });

describe("content", { concurrency: 3 }, () => {
  test("markup stays text, wherever it is", async (t) => {
    const parts = [
      { text: markup("text"), metadata: { [markup("key")]: markup("part") } },
      { data: { value: markup("data") } },
      { raw: "", filename: markup("file"), mediaType: markup("type") },
    ];
    const message = messageOf(parts, { contextId: markup("context"), metadata: { value: markup("message") } });
    const ui = await view(t, "marked", message, JSON.stringify({ value: markup("task") }));

    const text = await ui.page.locator("body").textContent();
    for (const place of ["text", "file", "type", "name", "description", "answer", "error", "agent", "subject"]) {
      assert.ok(text.includes(markup(place)), place);
    }
    for (const place of ["key", "part", "data", "context", "message", "task", "artifact"]) {
      assert.ok(text.includes(JSON.stringify(markup(place))), place);
    }
    const parsed = ui.page.locator("body script, [onerror], [src=x], [href^=javascript]");
    assert.equal(await parsed.count(), 0);
    await ui.link("New task").click();
    await ui.pane.getByText(markup("about")).waitFor();
    assert.equal(await parsed.count(), 0);
  });

  test("only an http or https address becomes a link, and none is fetched", async (t) => {
    const inert = [
      "javascript:alert(1)",
      " JaVaScRiPt:alert(1)",
      "java\tscript:alert(1)//https://",
      "data:text/html,<b>",
    ];
    const link = `${agent.url}/picture.png`;
    const files = [...inert, link].map((url) => ({ url, filename: "javascript:alert(2)", mediaType: "image/png" }));
    const ui = await view(t, "echo", messageOf([{ text: "[a](javascript:alert(3))" }, ...files]));

    const text = await ui.thread.textContent();
    for (const url of inert) assert.ok(text.includes(url), url);
    const links = await ui.thread.locator("a").evaluateAll((all) => all.map(({ href, rel }) => [href, rel]));
    assert.deepEqual(links, Array(2).fill([link, "noopener noreferrer"]));
    assert.ok(agent.requests.every(({ path }) => path !== "/picture.png"));
  });

  test("a picture is shown, and any other file is saved rather than opened", async (t) => {
    const svg = `<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>`;
    const files = [
      { raw: PIXEL, filename: "pixel.png", mediaType: "image/png" },
      { raw: btoa(svg), filename: "drawing.svg", mediaType: "image/svg+xml" },
    ];
    const ui = await view(t, "echo", messageOf(files));
    const artifact = ui.thread.locator(".artifact");
    assert.equal(await artifact.getByRole("img").evaluate((image) => image.decode().then(() => image.naturalWidth)), 1);
    const [download] = await Promise.all([ui.page.waitForEvent("download"), artifact.getByText("drawing.svg").click()]);
    assert.equal(download.suggestedFilename(), "drawing.svg");
    assert.equal(readFileSync(await download.path(), "utf8"), svg);
  });

  test("numbers keep every digit", async (t) => {
    const data = `{"n":[3,1.0,-0,9007199254740993,12345678901234567890,0.10000000000000000001,1e400,null,{},[]]}`;
    const message = `{"messageId": "m", "role": "ROLE_USER", "parts": [{"data": ${data}}]}`;
    const ui = await view(t, "echo", message, data);
    const blocks = await ui.thread.locator("pre").allTextContents();
    assert.deepEqual(
      blocks.map((block) => block.replace(/\s/g, "").includes(data)),
      [true, true, true],
    );
  });

  test("an answer reads once, with its chunks joined and its parts apart, however it closes", async (t) => {
    const api = await newCaller();
    const { ui } = await open(t, api);
    for (const [closing, shown] of [
      [undefined, []],
      ["Total: 12The ferry leaves.", []],
      ["ferry", ["ferry"]],
      ["Have a good trip.", ["Have a good trip."]],
    ]) {
      const task = await api.submit("Work", { skill: "puppet" });
      await ui.go({ task });
      await ui.reads(["Work"]);
      await report(task, 1, {
        artifacts: [{ artifactId: "answer", parts: [{ text: "Total: 12" }, { text: "The fer" }] }],
      });
      await ui.reads(["Work", "Total: 12", "The fer"]);
      await report(task, 1, chunk("ry leaves."));
      await ui.reads(["Work", "Total: 12", "The ferry leaves."]);
      await report(task, 1, { state: "completed", text: closing });
      await ui.state("Completed");
      await ui.thread.locator(".progress").waitFor({ state: "detached" });
      await ui.reads(["Work", "Total: 12", "The ferry leaves.", ...shown]);
    }
  });

  test("an artifact stays in its turn, live and after a reload", async (t) => {
    const { ui, task } = await follow(t);
    await report(task, 1, { state: "input-required", text: "Good?", ...chunk("A draft", "draft") });
    await ui.send("Shorter", "Send answer");
    await report(task, 2, chunk("The final", "final"));
    const texts = ["Work", "A draft", "Good?", "Shorter", "The final"];
    await ui.reads(texts);
    await ui.page.reload();
    await ui.reads(texts);
  });

  test("a selection and an open detail outlast a stream, whose long paragraph ends up unbroken", async (t) => {
    const { ui, task } = await follow(t);
    await report(task, 1, chunk("Select these words. "));
    await ui.thread.getByText("Task details").click();
    await ui.thread.getByText("Select these words.").dblclick({ position: { x: 10, y: 8 } });
    const kept = () => ui.page.evaluate(() => [String(getSelection()), document.querySelector("details").open]);
    assert.deepEqual(await kept(), ["Select", true]);

    const more = "And more. ".repeat(4000);
    await report(task, 1, { text: "Half way", ...chunk(more) });
    await ui.shows("Half way");
    assert.deepEqual(await kept(), ["Select", true]);
    await report(task, 1, { state: "completed", text: "Done" });
    await ui.reads(["Work", `Select these words. ${more}`, "Done"]);
    assert.deepEqual(await kept(), ["Select", true]);

    await ui.thread.locator(".artifact .text p").selectText();
    assert.equal((await kept())[0], `Select these words. ${more}`);

    await ui.thread.locator(".progress").waitFor({ state: "detached" });
    const [inPieces, whole] = await ui.thread.locator(".artifact .text").evaluate((text) => {
      const height = text.clientHeight;
      text.replaceChildren(text.textContent);
      return [height, text.clientHeight];
    });
    assert.equal(inPieces, whole);
  });

  test("a stream that starts after the server has pruned its log still ends up with all of the task", async (t) => {
    const api = await newCaller();
    const task = await api.submit("Work", { skill: "puppet" });
    await report(task, 1, chunk("0"));
    const { ui, network } = await open(t, api);
    const mend = network.spoil(STREAMS, "hold");
    await ui.go({ task });
    await until(() => network.count(STREAMS));
    const draft = (text) => ({ artifactId: "draft", parts: [{ text }] });
    for (let step = 1; step <= 9; step += 1) {
      const artifacts = [draft("x".repeat(50_000)), ...chunk(String(step)).artifacts];
      await report(task, 1, { text: `Step ${step}`, artifacts });
    }
    await report(task, 1, { artifacts: [draft("Final")] });
    mend();
    await ui.reads(["Work", "0123456789", "Final"]);
    await ui.shows("Step 9");
    assert.equal(network.count(/view=transcript/), 1);

    await report(task, 1, { state: "completed" });
    const headers = { authorization: `Bearer ${api.token}`, "a2a-version": "1.0", "last-event-id": "1" };
    const replay = await fetch(`${server.url}/a2a/agents/puppet/tasks/${task}:subscribe`, { headers });
    const events = await replay.text();
    assert.ok(events.includes("Final") && events.length < 300_000, `${events.length} bytes were kept.`);
  });

  test("the end of a growing answer stays in view, unless the reader has scrolled away", async (t) => {
    const { ui, task } = await follow(t);
    const fromEnd = () => ui.thread.evaluate((stage) => stage.scrollHeight - stage.scrollTop - stage.clientHeight);
    await report(task, 1, { text: "One", ...chunk("line\n".repeat(100)) });
    await ui.shows("One");
    await until(async () => (await fromEnd()) < 2);
    await ui.thread.evaluate((stage) => new Promise((onscroll) => Object.assign(stage, { onscroll, scrollTop: 100 })));
    await report(task, 1, { text: "Two", ...chunk("line\n".repeat(100)) });
    await ui.shows("Two");
    await ui.page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
    assert.equal(await ui.thread.evaluate((stage) => stage.scrollTop), 100);
  });

  test("each status has one name, in the list and in the pane", async (t) => {
    const api = await newCaller();
    const { ui } = await open(t, api);
    for (const [state, name] of [
      ["rejected", "Failed"],
      ["auth-required", "Needs sign-in"],
      ["input-required", "Needs input"],
    ]) {
      const task = await api.submit(state, { skill: "puppet" });
      await report(task, 1, { state, text: "Because" });
      await ui.go({ task });
      await ui.state(name);
    }
    await ui.page.reload();
    await becomes(() => ui.rows.locator(".status").allTextContents(), ["Needs input", "Needs sign-in", "Failed"]);
  });

  test("of thousands of parts the ends are drawn, and the rest on request", async (t) => {
    const ui = await view(t, "echo", messageOf(Array.from({ length: 5000 }, (_, data) => ({ data }))));
    const drawn = ui.thread.locator(".artifact > pre");
    assert.deepEqual([await drawn.count(), await drawn.last().textContent()], [100, "4999"]);
    await ui.button("Show more (4,900 left out)").last().click();
    await becomes(() => drawn.count(), 600);
  });
});

test("a text's pieces are short, split no character, and do not depend on its chunks", () => {
  for (const unit of ["a line\n", "words ", "unbroken", "😀x"]) {
    const text = unit.repeat(20_000 / unit.length);
    const whole = extended([], text);
    assert.equal(whole.join(""), text);
    assert.ok(whole.length > 2 && whole.every((piece) => piece.length <= 6001 && piece.isWellFormed()));
    for (const size of [1, 7, 1999, 6001]) {
      let pieces = [];
      for (let start = 0; start < text.length; start += size)
        pieces = extended(pieces, text.slice(start, start + size));
      assert.deepEqual(pieces, whole, `${unit} by ${size}`);
    }
  }
});

test("every file is served without a token, under a strict policy, and they stay small", async () => {
  let gzipped = 0;
  for (const file of ["", "console.js", "console.css", "icon.svg"]) {
    const reply = await new Client(server.url).get(`/console/${file}`);
    assert.equal(reply.status, 200, file);
    assert.match(reply.headers.get("content-security-policy"), /^default-src 'none'; script-src 'self';/);
    assert.doesNotMatch(reply.headers.get("content-security-policy"), /unsafe|\*|https?:/);
    assert.equal(reply.headers.get("x-content-type-options"), "nosniff");
    gzipped += gzipSync(reply.text).length;
  }
  assert.ok(gzipped < 70_000, `${gzipped} bytes`);
});
