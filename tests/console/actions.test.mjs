// Each thing that a person does in the console.

import assert from "node:assert/strict";
import { createHash, randomUUID } from "node:crypto";
import { after, before, test } from "node:test";
import { Client, listen, startServer, until } from "../harness/index.mjs";
import { launch, openConsole } from "./browser.mjs";

const API_KEY = randomUUID();
const KEY_ENTRY = {
  id: "laptop",
  sha256: createHash("sha256").update(API_KEY).digest("hex"),
  org: "with-key",
  scopes: ["discovery", "purchase"],
};
let server, browser, writer;

/** The console, signed in as a new owner, and that owner's client. */
async function signedIn(t, { claims, ...options } = {}) {
  const api = await server.client({ org: randomUUID(), ...claims });
  const ui = await openConsole(t, browser, server, options);
  await ui.signIn(api.token);
  await ui.page.getByRole("navigation").waitFor();
  return { ui, api, page: ui.page };
}

/** Sends to the agent that the test plays, and gives a function that reports as that agent. */
async function startWriter(ui, text) {
  await ui.page.getByRole("radio", { name: "Writer" }).check();
  await ui.send(text);
  const call = await until(() => writer.requests.find(({ json }) => json.message.parts[0].text === text));
  const { url, token } = call.json.callback;
  return async (update) => assert.equal((await new Client(server.url, token).post(url, update)).status, 200);
}

const chunk = (text) => ({ artifacts: [{ artifactId: "draft", name: "Draft", parts: [{ text }], append: true }] });
const openTaskId = (page) => new URLSearchParams(new URL(page.url()).hash.slice(1)).get("task");
const listed = (ui, titles) =>
  until(async () => {
    assert.deepEqual(await ui.rows.locator("b").allTextContents(), titles);
    return true;
  });

before(async () => {
  writer = await listen((_request, response) => response.writeHead(202).end());
  const skills = [{ id: "draft", name: "Draft", description: "Drafts", tags: [], examples: ["Write a haiku"] }];
  const AGENTS = { echo: { kind: "echo" }, writer: { kind: "http", name: "Writer", url: writer.url, skills } };
  [server, browser] = await Promise.all([
    startServer({ vars: { AGENTS, DEFAULT_AGENT: "echo", API_KEYS: [KEY_ENTRY] } }),
    launch(),
  ]);
});
after(() => Promise.all([browser.close(), server.stop(), writer.close()]));

test("signs in with a key, stays signed in over a reload, and signs out", async (t) => {
  const ui = await openConsole(t, browser, server);
  assert.equal(ui.page.url(), `${server.url}/console`);
  await ui.signIn(await server.token({ exp: 1 }));
  await ui.problem(/expired/);
  await ui.signIn("not a key");
  await ui.problem(/key/i);

  await ui.signIn(API_KEY);
  await ui.send("Hello there");
  await ui.state("Completed");
  await ui.page.reload();
  await ui.state("Completed");
  const stored = () => ui.page.evaluate(() => JSON.stringify([sessionStorage, localStorage, document.cookie]));
  assert.ok(!(await stored()).includes(API_KEY));

  await ui.button("Sign out").click();
  await ui.button("Connect").waitFor();
  assert.ok(!(await stored()).includes("eyJ"));
  assert.ok(!(await ui.page.content()).includes("Hello there"));
});

test("shows an answer as it streams in, through a restart of the server", async (t) => {
  const { ui } = await signedIn(t);
  const report = await startWriter(ui, "Tell a story");
  await report({ text: "Thinking it over", ...chunk("Once ") });
  await ui.shows("Thinking it over");
  await report(chunk("upon "));
  await ui.shows("Once upon");
  await ui.state("Working");
  assert.ok(await ui.button("Send").isDisabled());

  await server.kill();
  await ui.problem("Reconnecting");
  await server.start();
  await report({ state: "completed", text: "The end.", ...chunk("a time") });
  await ui.state("Completed");
  await ui.shows("The end.");
  await until(async () => (await ui.thread.getByRole("article").count()) === 3);
  assert.deepEqual(await ui.thread.locator("p").allTextContents(), ["Tell a story", "Once upon a time", "The end."]);
  assert.equal(await ui.page.getByRole("alert").count(), 0);
});

test("shows every chunk of a long, fast answer once", async (t) => {
  const { ui } = await signedIn(t);
  await ui.send("/count 3000");
  await ui.shows("2999 3000");
  const expected = Array.from({ length: 3000 }, (_, index) => `${index + 1} `).join("");
  assert.equal(await ui.thread.locator(".artifact p").textContent(), expected);
});

test("offers the examples on an agent's card", async (t) => {
  const { ui, page } = await signedIn(t);
  await page.getByRole("radio", { name: "Writer" }).check();
  await ui.button("Write a haiku").click();
  assert.equal(await ui.message.inputValue(), "Write a haiku");
});

test("answers a question, then follows up in the same context", async (t) => {
  const { ui, api, page } = await signedIn(t);
  await ui.send("/ask");
  await ui.state("Needs input");
  const asked = openTaskId(page);
  await ui.send("Forty-two");
  await ui.state("Completed");
  await ui.thread.locator(".user").getByText("Forty-two").waitFor();
  assert.equal((await api.finished(asked)).result_message.parts[0].text, "Forty-two");

  await ui.send("And then?");
  await listed(ui, ["And then?", "/ask"]);
  const contextOf = async (id) => (await api.get(`/a2a/agents/echo/tasks/${id}`)).json.contextId;
  assert.notEqual(openTaskId(page), asked);
  assert.equal(await contextOf(openTaskId(page)), await contextOf(asked));
});

test("cancels, then deletes once that is confirmed", async (t) => {
  const { ui, api, page } = await signedIn(t);
  await ui.send("/sleep 600");
  await ui.button("Cancel task").click();
  await ui.state("Cancelled");
  const [id, address] = [openTaskId(page), page.url()];

  await ui.button("Delete").click();
  await ui.button("Keep").click();
  assert.equal((await api.get(`/a2a/tasks/${id}`)).json.status, "cancelled");
  await ui.button("Delete").click();
  await ui.button("Delete task").click();
  await listed(ui, []);
  assert.equal((await api.get(`/a2a/tasks/${id}`)).status, 404);
  await page.goto(address);
  await ui.problem("Task not found");
});

test("browses, pages and filters tasks, and shows an error", async (t) => {
  const api = await server.client({ org: randomUUID() });
  await api.finished(await api.submit("/fail"));
  await api.submit("A draft", { skill: "writer" });
  await Promise.all(Array.from({ length: 26 }, async (_, index) => api.finished(await api.submit(`Task ${index}`))));
  await until(async () => (await api.get("/a2a/tasks?status=completed")).json.tasks.length === 26);

  const ui = await openConsole(t, browser, server);
  await ui.signIn(api.token);
  await until(async () => (await ui.rows.count()) === 25);
  await ui.button("Show older").click();
  await until(async () => (await ui.rows.count()) === 28);
  assert.ok(await ui.button("Show older").isHidden());

  await ui.page.getByLabel("Filter by agent").selectOption("writer");
  await listed(ui, ["A draft"]);
  await ui.page.getByLabel("Filter by status").selectOption("failed");
  await ui.page.getByText("No tasks to show.").waitFor();
  await ui.page.getByLabel("Filter by agent").selectOption("");
  await listed(ui, ["/fail"]);
  await ui.rows.first().click();
  await ui.state("Failed");
  await ui.shows("AGENT_ERROR");

  await api.submit("/fail again");
  await until(async () => (await ui.rows.count()) === 2);
});

test("says why a send was refused, and keeps the text", async (t) => {
  const { ui } = await signedIn(t, { claims: { scope: "discovery" } });
  await ui.send("Hello");
  await ui.problem(/scope/);
  assert.equal(await ui.message.inputValue(), "Hello");
});

test("sending again after a lost reply makes no second task", async (t) => {
  const { ui, page } = await signedIn(t);
  let first;
  const loseReply = async (route) => {
    first = await (await route.fetch()).json();
    await route.abort();
  };
  await page.route("**/message:send", loseReply, { times: 1 });
  await ui.send("Just once");
  await ui.problem(/./);
  await ui.button("Send").click();
  await ui.state("Completed");
  assert.equal(openTaskId(page), first.task.id);
});

test("works by keyboard alone", async (t) => {
  const ui = await openConsole(t, browser, server);
  const { keyboard } = ui.page;
  const focused = (locator) => locator.evaluate((node) => node === document.activeElement);
  const enter = async (text) => {
    await keyboard.insertText(text);
    await keyboard.press("Enter");
  };
  const activate = async (locator) => {
    await until(() => keyboard.press("Tab").then(() => focused(locator)), { interval: 0 });
    await keyboard.press("Enter");
  };
  await ui.button("Connect").waitFor();
  await enter(await server.token({ org: randomUUID() }));
  await until(() => focused(ui.message));
  await enter("/ask");
  await ui.state("Needs input");
  await keyboard.insertText("One");
  await keyboard.press("Shift+Enter");
  await enter("Two");
  await ui.state("Completed");
  await ui.shows(/^One\nTwo$/);

  await activate(ui.page.getByRole("link", { name: "New task" }));
  await until(() => focused(ui.message));
  await activate(ui.rows.getByRole("link"));
  await activate(ui.button("Delete"));
  await activate(ui.button("Delete task"));
  await listed(ui, []);
});

test("on a phone, the list and the task take turns, and nothing is wider than the screen", async (t) => {
  const { ui, page } = await signedIn(t, { viewport: { width: 360, height: 700 }, isMobile: true, hasTouch: true });
  const overflow = () =>
    page.evaluate(() =>
      [...document.querySelectorAll("#app *")].some((node) => node.getBoundingClientRect().right > 361),
    );
  await page.getByRole("link", { name: "New task" }).tap();
  await ui.send("unbroken".repeat(40));
  await ui.state("Completed");
  await ui.shows("Artifact");
  assert.ok(await page.getByRole("navigation").isHidden());
  assert.equal(await overflow(), false);
  await page.getByRole("link", { name: "Back to tasks" }).tap();
  await ui.rows.first().waitFor();
  assert.equal(await overflow(), false);
  await ui.rows.first().tap();
  await ui.state("Completed");
});

test("follows light and dark mode", async (t) => {
  const { page } = await openConsole(t, browser, server);
  const red = async (colorScheme) => {
    await page.emulateMedia({ colorScheme });
    return Number(/\d+/.exec(await page.evaluate(() => getComputedStyle(document.body).backgroundColor)));
  };
  assert.ok((await red("light")) > 200);
  assert.ok((await red("dark")) < 50);
});

test("goes back to the sign-in, with the reason, when the token stops working", async (t) => {
  const ui = await openConsole(t, browser, server);
  await ui.signIn(API_KEY);
  await ui.message.waitFor();
  await server.restart({ vars: { API_KEYS: [] } });
  await ui.button("Connect").waitFor();
  await ui.problem(/./);
});
