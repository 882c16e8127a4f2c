// What callers and agents wrote is shown as it was written, and is never run or fetched.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, before, test } from "node:test";
import { gzipSync } from "node:zlib";
import { Client, listen, startServer } from "../harness/index.mjs";
import { launch, openConsole } from "./browser.mjs";

const markup = (place) =>
  `<img src=x onerror=alert(1)><script>alert("${place}")</script><a href='javascript:alert(1)'>`;
const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
let server, browser, agent;

/** Sends a message written as JSON text, opens its task and unfolds every detail. */
async function view(t, skill, message, metadata = "{}") {
  const api = await server.client({ org: t.name, sub: markup("subject") });
  const reply = await api.post(`/a2a/agents/${skill}/message:send`, `{"message": ${message}, "metadata": ${metadata}}`);
  assert.equal(reply.status, 200, reply.text);
  const ui = await openConsole(t, browser, server);
  await ui.signIn(api.token);
  await ui.rows.first().click();
  await ui.shows("Task details");
  for (const summary of await ui.thread.locator("summary").all()) await summary.click();
  return ui;
}

const messageOf = (parts, fields) => JSON.stringify({ messageId: "m", role: "ROLE_USER", parts, ...fields });

before(async () => {
  const artifact = { artifactId: "a", name: markup("name"), description: markup("description") };
  const update = {
    state: "failed",
    text: markup("error"),
    artifacts: [{ ...artifact, parts: [{ text: markup("answer") }], metadata: { key: markup("artifact") } }],
  };
  agent = await listen((_request, response) =>
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(update)),
  );
  const marked = { kind: "http", url: agent.url, name: markup("agent"), description: markup("about") };
  [server, browser] = await Promise.all([
    startServer({ vars: { AGENTS: { echo: { kind: "echo" }, marked } } }),
    launch(),
  ]);
});
after(() => Promise.all([browser.close(), server.stop(), agent.close()]));

test("markup stays text, wherever it is", async (t) => {
  const parts = [
    { text: markup("text"), metadata: { [markup("key")]: markup("part") } },
    { data: { value: markup("data") } },
    { raw: "", filename: markup("file"), mediaType: markup("type") },
  ];
  const message = messageOf(parts, { contextId: markup("context"), metadata: { value: markup("message") } });
  const ui = await view(t, "marked", message, JSON.stringify({ value: markup("task") }));

  const text = await ui.page.locator("body").textContent();
  for (const place of ["text", "file", "type", "name", "description", "answer", "error", "agent", "about", "subject"]) {
    assert.ok(text.includes(markup(place)), place);
  }
  for (const place of ["key", "part", "data", "context", "message", "task", "artifact"]) {
    assert.ok(text.includes(JSON.stringify(markup(place))), place);
  }
  assert.equal(await ui.page.locator("body script, [onerror], [src=x], [href^=javascript]").count(), 0);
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
  assert.ok(gzipped < 20_000, `${gzipped} bytes`);
});
