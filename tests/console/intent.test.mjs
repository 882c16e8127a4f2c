// What is on the screen is what happens, and all that there is can be reached.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { LONG_SLEEP, repeat, until } from "../harness/index.mjs";
import { becomes } from "./browser.mjs";
import { READS, SENDS } from "./network.mjs";
import { rested, sentTo, startSetting } from "./setting.mjs";

const { server, newCaller, open, report } = await startSetting();
const listed = (api, query, count) =>
  until(async () => (await api.get(`/a2a/tasks?limit=100&${query}`)).json.tasks.length === count);

describe("the console", { concurrency: 3 }, () => {
  test("keeps a draft in view under a token that cannot send, and takes another", async (t) => {
    const api = await server.client({ org: t.name });
    const { ui, network } = await open(t, api);
    await ui.message.fill("Half written");
    const mend = network.swapToken(await server.token({ exp: 1 }));
    await ui.problem(/expired/);
    mend();
    await ui.signIn(await server.token({ org: t.name, scope: "agents:read" }));
    await ui.pane.getByText("Nothing to run").waitFor();
    await ui.holds("Half written");
    await ui.button("Token").click();
    await ui.signIn(api.token);
    await ui.button("Send").click();
    await ui.reads(["Half written", "Half written"]);
  });

  test("reaches all of many tasks that arrive in an empty list, and a working one behind them", async (t) => {
    const api = await newCaller();
    const { ui, page, network } = await open(t, api);
    await page.getByText("No tasks yet").waitFor();
    const mend = network.spoil(READS, "hold");
    await api.submit(LONG_SLEEP);
    await listed(api, "status=working", 1);
    await repeat(60, () => api.submit("/ask"));
    await listed(api, "waiting_for=input", 60);
    mend();
    await ui.button("Show older").click();
    await becomes(() => ui.rows.count(), 61);
    await page.getByLabel("Filter by status").selectOption("Working");
    await ui.lists([LONG_SLEEP]);
  });

  test("says that a task is a colleague's, and that a follow-up will not carry it", async (t) => {
    const task = await rested(await server.client({ org: t.name, sub: "ada" }), "Hers");
    const { ui } = await open(t, await server.client({ org: t.name, sub: "bob" }), { at: { task } });
    await ui.pane.getByText("the agent will be given none of it").waitFor();
    await ui.send("His", "Send follow-up");
    await becomes(() => ui.thread.locator(".user h2").allTextContents(), ["A colleague's task", "Your task"]);
  });

  test("holds the choice of agent to that of a message which may have arrived", async (t) => {
    const api = await newCaller();
    const { ui, page, network } = await open(t, api);
    const mend = network.spoil(SENDS, "drop");
    await ui.send("Hello");
    await ui.problem("may not have arrived");
    mend();
    const other = page.getByRole("radio", { name: "puppet" }).first();
    assert.ok(await other.isDisabled());
    await ui.button("Edit").click();
    await other.check();
    await ui.button("Send").click();
    await ui.state("Working");
    assert.equal((await api.get(`/a2a/tasks/${await ui.field("task")}`)).json.agent, "puppet");
  });

  test("sends nothing on Enter under a later task's question, or to a question that came while typing", async (t) => {
    const api = await newCaller();
    const first = await rested(api, "First", { context_id: "one" });
    const task = await api.submit("Book", { skill: "puppet", context_id: "one" });
    const { ui, page, network } = await open(t, api, { at: { task } });
    await ui.state("Working");
    await ui.message.fill("And a taxi");
    await report(task, 1, { state: "input-required", text: "Delete everything?" });
    await ui.pane.getByText("has asked a question since you began").waitFor();
    await ui.enter(" too");

    await ui.go({ task: first });
    await ui.pane.getByText("A later task is waiting for an answer").waitFor();
    await ui.message.fill("Yes");
    await ui.enter();
    await page.goBack();
    await ui.holds("And a taxi too");
    assert.equal(network.count(SENDS), 0);
    await ui.button("Send answer").click();
    await becomes(() => sentTo(api, task), ["Book", "And a taxi too"]);
  });

  test("drops its notice of a cancel whose reply alone was lost", async (t) => {
    const api = await newCaller();
    const { ui, page, network } = await open(t, api, { at: { task: await api.submit(LONG_SLEEP) } });
    network.spoil(/cancel/, "lose");
    await ui.button("Cancel task").click();
    await ui.state("Cancelled");
    await becomes(() => ui.button("Retry").isEnabled(), true);
    assert.equal(await page.getByRole("alert").count(), 0);
  });

  test("shows the gap after an early turn of a long conversation, and names a link that is cut off", async (t) => {
    const api = await newCaller();
    const task = await rested(api, "Early", { context_id: "long" });
    await repeat(24, () => rested(api, "Later", { context_id: "long" }));
    await listed(api, "status=completed", 25);
    const { ui } = await open(t, api, { at: { task } });
    await ui.thread.locator(".task.open + button", { hasText: "Show the tasks between" }).click();
    await becomes(() => ui.thread.locator(".task").count(), 25);
    await ui.go({ task: task.slice(0, 30) });
    await ui.pane.getByRole("heading", { name: "This link is cut off" }).waitFor();
  });
});
