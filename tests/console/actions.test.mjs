// Each thing that a caller does in the console.

import assert from "node:assert/strict";
import { createHash, randomBytes, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { after, describe, test } from "node:test";
import { listen, LONG_SLEEP, until } from "../harness/index.mjs";
import { becomes, openConsole, PHONE } from "./browser.mjs";
import { SENDS } from "./network.mjs";
import { answer, rested, startSetting } from "./setting.mjs";

const API_KEY = randomUUID();
const sha256 = createHash("sha256").update(API_KEY).digest("hex");
const API_KEYS = [{ id: "laptop", sha256, org: "with-key", scopes: ["discovery", "purchase"] }];

/** It answers each text with the status that the test has set for it, or else well. */
const statuses = new Map();
const flaky = await listen(({ json }, response) => {
  const status = statuses.get(json.message.parts[0].text) ?? 200;
  response.writeHead(status, { "content-type": "application/json" }).end(status === 200 ? '{"text": "Mended"}' : "");
});
after(() => flaky.close());

const skills = [{ id: "draft", name: "Draft", description: "Drafts", tags: [], examples: ["Write a haiku"] }];
const agents = {
  flaky: { kind: "http", name: "Flaky", url: flaky.url, attempts: 2, skills },
  closed: { kind: "echo", name: "Closed", scope: "billing" },
};
const { server, browser, newCaller, open } = await startSetting({ agents, vars: { API_KEYS } });

describe("a caller", { concurrency: 3 }, () => {
  test("sees why a task waits or has failed and how often it was tried, and retries it", async (t) => {
    statuses.set("Away", 503).set("Broken", 500);
    const api = await newCaller();
    const [away, broken] = [
      await api.submit("Away", { skill: "flaky" }),
      await api.submit("Broken", { skill: "flaky" }),
    ];
    const { ui } = await open(t, api, { at: { task: away } });
    const attempts = () => ui.thread.locator(".task.open dd").allTextContents();
    await ui.shows("Waiting for the agent, which is away or busy.");
    const before = (await until(async () => (await attempts()).at(0))).trim();
    await until(async () => (await attempts())[0] !== before);
    assert.match((await attempts()).join(" | "), /^\d+ times \| The agent answered HTTP 503/);
    await ui.button("Cancel task").click();

    await ui.row("Broken").click();
    await ui.state("Failed");
    await ui.shows("AGENT_UNAVAILABLE");
    await ui.shows("The agent answered HTTP 500");
    assert.deepEqual(await attempts(), ["2 times"]);
    statuses.delete("Broken");
    await ui.button("Retry").click();
    await ui.state("Completed");
    await ui.reads(["Broken", "Broken", "Mended"]);
    assert.equal(await ui.field("task"), (await api.post(`/a2a/tasks/${broken}/retry`)).json.id);
  });

  test("filters the list, which stays live, and finds the filters in the address", async (t) => {
    const api = await newCaller();
    await Promise.all([rested(api, "/fail"), api.submit("A draft", { skill: "puppet" })]);
    const asking = await rested(api, "/ask");
    const { ui, page } = await open(t, api);
    await page.getByLabel("Filter by status").selectOption("Working");
    await ui.lists(["A draft"]);
    await page.getByLabel("Filter by status").selectOption("Needs input");
    await page.getByLabel("Filter by agent").selectOption("echo");
    await ui.lists(["/ask"]);
    await ui.row("/ask").click();
    await page.reload();
    await ui.state("Needs input");
    await ui.lists(["/ask"]);
    assert.deepEqual([await ui.field("status"), await ui.field("agent")], ["input", "echo"]);
    assert.equal(await page.getByLabel("Filter by status").inputValue(), "input");

    await ui.link("New task").click();
    await answer(api, asking, "From elsewhere");
    await page.getByText("No tasks match").waitFor();
    await ui.link("Clear the filters").click();
    await becomes(() => ui.rows.count(), 3);
  });

  test("signs in with a key, stays signed in over a reload, and signs out", async (t) => {
    const ui = await openConsole(t, browser, server.url);
    assert.equal(ui.page.url(), `${server.url}/console`);
    await ui.signIn(await server.token({ exp: 1 }));
    await ui.problem(/expired/);
    await ui.signIn("not a key");
    await ui.problem(/key/i);
    assert.equal(await ui.page.getByRole("alert").count(), 1);

    await ui.signIn(` Bearer ${API_KEY} `);
    await ui.send("Hello there");
    await ui.state("Completed");
    await ui.page.reload();
    await ui.state("Completed");
    const stored = () => ui.page.evaluate(() => JSON.stringify([sessionStorage, localStorage, document.cookie]));
    assert.ok(!(await stored()).includes(API_KEY));
    assert.equal(await ui.link("Operate").count(), 0);

    await ui.button("Sign out").click();
    await ui.button("Connect").waitFor();
    await ui.page.goBack();
    await ui.button("Connect").waitFor();
    assert.ok(!(await stored()).includes("eyJ"));
    assert.ok(!(await ui.page.content()).includes("Hello there"));
  });

  test("is offered only the agents that the token may run, with their examples", async (t) => {
    const api = await newCaller({ scope: "discovery billing agents:flaky:run" });
    const { ui, page } = await open(t, api);
    await becomes(() => ui.pane.locator("label b").allTextContents(), ["Flaky", "Closed"]);
    await page.getByRole("radio", { name: "Flaky" }).check();
    await ui.button("Write a haiku").click();
    await ui.holds("Write a haiku");
    await ui.enter();
    await ui.reads(["Write a haiku", "Mended"]);
  });

  test("with a token that only reads is told so, and offered nothing to send", async (t) => {
    const task = await rested(await server.client({ org: t.name }), "/fail");
    const { ui } = await open(t, await server.client({ org: t.name, scope: "discovery" }));
    await ui.pane.getByText("Nothing to run").waitFor();
    await ui.go({ task });
    await ui.pane.getByText("This token may not run echo.").waitFor();
    assert.deepEqual([await ui.pane.locator(".actions button").count(), await ui.message.count()], [0, 0]);
  });

  test("sends files and JSON, which outlast a reload and arrive exactly", async (t) => {
    const api = await newCaller();
    const { ui, page, network } = await open(t, api);
    const scan = { name: "scan é.pdf", mimeType: "application/pdf", buffer: randomBytes(300_000) };
    const huge = { name: "huge.bin", mimeType: "application/zip", buffer: Buffer.alloc(2_800_000) };
    const spare = { name: "spare.txt", mimeType: "text/plain", buffer: Buffer.from("spare") };
    const [chooser] = await Promise.all([page.waitForEvent("filechooser"), ui.button("Attach").click()]);
    await chooser.setFiles([scan, huge, spare]);
    await ui.problem("huge.bin was not uploaded");
    await ui.button("Remove spare.txt").click();
    const dataTransfer = await page.evaluateHandle(() => {
      const dropped = new DataTransfer();
      dropped.items.add(new File(["a,b"], "dropped"));
      return dropped;
    });
    await ui.pane.locator(".stage").dispatchEvent("drop", { dataTransfer });
    await ui.button("Remove dropped").waitFor();

    const data = `{"n":[9007199254740993,1.0,0.10000000000000000001]}`;
    await ui.button("JSON").click();
    await page.keyboard.insertText(data.slice(0, -1));
    await ui.button("Send").click();
    await ui.problem("The data is not JSON.");
    assert.equal(network.count(SENDS), 0);
    await page.getByLabel("JSON data").fill(data);
    await page.reload();
    await ui.button("Send").click();
    await ui.state("Completed");

    const reply = await api.get(`/a2a/agents/echo/tasks/${await ui.field("task")}`);
    assert.ok(reply.text.includes(`"data":${data}`));
    assert.deepEqual(reply.json.history[0].parts.slice(1), [
      { raw: scan.buffer.toString("base64"), filename: scan.name, mediaType: scan.mimeType },
      { raw: btoa("a,b"), filename: "dropped", mediaType: "application/octet-stream" },
    ]);
    const saved = page.waitForEvent("download");
    await ui.thread.locator(".artifact").getByRole("button", { name: scan.name }).click();
    assert.ok(readFileSync(await (await saved).path()).equals(scan.buffer));
    assert.deepEqual(await page.evaluate(() => Object.keys(sessionStorage)), ["token"]);
  });

  test("opens a task by pasting its id, and is told when there is none", async (t) => {
    const api = await newCaller();
    const [mine, theirs] = [await rested(api, "Mine"), await rested(await newCaller(), "Theirs")];
    const { ui, page } = await open(t, api, { permissions: ["clipboard-write"] });
    const field = page.getByLabel("Open a task by its id");
    await page.evaluate((text) => navigator.clipboard.writeText(text), ` "${mine.toUpperCase()}",`);
    await field.press("ControlOrMeta+V");
    await ui.reads(["Mine", "Mine"]);
    await field.fill("mine");
    await ui.enter();
    await ui.problem("not a task's id");
    await field.fill(theirs);
    await ui.enter();
    await ui.problem(/task/i, ui.pane);
    assert.ok(!(await page.content()).includes("Theirs"));
  });

  test("answers, follows up, and sees the conversation's tasks as one thread", async (t) => {
    const api = await newCaller();
    const { ui, page } = await open(t, api);
    await ui.send("/ask");
    await ui.send("Forty-two", "Send answer");
    await ui.send("And then?", "Send follow-up");
    const texts = ["/ask", "What should I echo?", "Forty-two", "Forty-two", "And then?", "And then?"];
    await ui.reads(texts);

    const { context_id } = await api.finished(await ui.field("task"));
    await Promise.all([rested(api, "From elsewhere", { context_id }), rested(api, "Unrelated")]);
    await page.reload();
    await ui.reads([...texts, "From elsewhere", "From elsewhere"]);
    await ui.link("Open").first().click();
    await ui.pane.getByRole("heading", { name: "/ask" }).waitFor();
    await ui.reads([...texts, "From elsewhere", "From elsewhere"]);
  });

  test("reads a long conversation back to its start", async (t) => {
    const api = await newCaller();
    const ids = await Promise.all(Array.from({ length: 23 }, () => rested(api, "Hi", { context_id: "long" })));
    await until(async () => (await api.get("/a2a/tasks?status=completed")).json.tasks.length === 23);
    const { ui } = await open(t, api, { at: { task: ids.at(-1) } });
    await ui.button("Show earlier tasks").click();
    await ui.reads(Array(46).fill("Hi"));
  });

  test("works by keyboard alone, with a short way to the pane and focus that always lands", async (t) => {
    const api = await newCaller();
    for (const text of ["Third", "Second"]) await rested(api, text);
    const { ui, page } = await open(t);
    await ui.hasFocus(page.getByLabel("Token or API key"));
    await ui.enter(api.token);
    await ui.hasFocus(ui.message);
    await ui.enter("/ask");
    await ui.button("Send answer").waitFor();
    await page.keyboard.insertText("One");
    await page.keyboard.press("Shift+Enter");
    await ui.enter("Two");
    await ui.shows(/^One\nTwo$/);
    await ui.state("Completed");

    await ui.tabTo(ui.button("Skip to the pane"), "Shift+Tab");
    await ui.tabTo(ui.row("/ask"));
    assert.equal(await ui.tabTo(ui.button("Delete")), 4);
    await ui.tabTo(ui.button("Skip to the pane"), "Shift+Tab");
    await ui.enter();
    await ui.hasFocus(ui.message);

    await ui.tabTo(ui.row("/ask"), "Shift+Tab");
    await page.keyboard.press("ArrowDown");
    await ui.enter();
    await ui.hasFocus(page.getByRole("heading", { name: "Second" }));
    await page.goBack();
    await ui.hasFocus(page.getByRole("heading", { name: "/ask" }));
    await page.goForward();
    await ui.hasFocus(page.getByRole("heading", { name: "Second" }));
    await ui.tabTo(ui.button("Delete"));
    await ui.enter();
    await page.keyboard.press("Escape");
    await ui.hasFocus(ui.button("Delete"));
    await ui.enter();
    await ui.hasFocus(ui.button("Keep"));
    await ui.tabTo(ui.button("Delete task"));
    await ui.enter();
    await ui.lists(["/ask", "Third"]);
    await ui.hasFocus(ui.row("Third"));
  });

  test("on a phone has the list and the task in turn, and comes back to the row", async (t) => {
    const { ui, page } = await open(t, await newCaller(), { viewport: PHONE, isMobile: true, hasTouch: true });
    await ui.link("New task").tap();
    await ui.message.fill(LONG_SLEEP);
    await ui.enter();
    await ui.holds(`${LONG_SLEEP}\n`);
    await ui.button("Send").tap();
    await ui.button("Cancel task").tap();
    await ui.state("Cancelled");
    assert.ok(await page.getByRole("navigation").isHidden());
    await ui.link("Back to tasks").tap();
    await ui.hasFocus(ui.row(LONG_SLEEP));
    await ui.row(LONG_SLEEP).tap();
    await ui.button("Delete").tap();
    await ui.button("Delete task").tap();
    await page.getByText("No tasks yet").waitFor();
    await ui.hasFocus(ui.link("New task"));
  });
});
