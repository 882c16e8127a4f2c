// A bad day: lost replies, silent streams, expiring tokens, and other clients. Nothing typed is lost or misdirected.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { LONG_SLEEP, until, userMessage } from "../harness/index.mjs";
import { becomes } from "./browser.mjs";
import { READS, SENDS, STREAMS } from "./network.mjs";
import { answer, chunk, rested, sentTo, startSetting } from "./setting.mjs";

// With no dedupe, only the console's own key can make a second send a retry.
const { server, newCaller, open, report } = await startSetting({ agents: { echo: { kind: "echo", dedupe: false } } });

describe("on a bad day", { concurrency: 6 }, () => {
  test("a stream that goes silent is noticed, said above the conversation, and recovered from", async (t) => {
    const api = await newCaller();
    const task = await api.submit("Tell a story", { skill: "puppet" });
    const { ui, network } = await open(t, api, { at: { task } });
    await until(() => network.count(STREAMS));
    await report(task, 1, chunk("Once "));
    await ui.reads(["Tell a story", "Once "]);
    network.silence();
    const mend = network.spoil(/view=transcript/, "hold");
    await report(task, 1, { state: "completed", ...chunk("upon a time") });
    await ui.problem("The server has stopped answering. Reconnecting", ui.pane);
    mend();
    await ui.reads(["Tell a story", "Once upon a time"]);
    await ui.state("Completed");
    await becomes(() => ui.page.getByRole("alert").count(), 0);
  });

  test("a send that hangs leaves Cancel alive, and is given up on with its text kept", async (t) => {
    const api = await newCaller();
    const task = await rested(api, "/ask");
    const { ui, network } = await open(t, api, { at: { task } });
    network.spoil(SENDS, "hold");
    await ui.send("Stuck on the way", "Send answer");
    await ui.button("Sending…").waitFor();
    await ui.button("Cancel task").click();
    await ui.state("Cancelled");
    await ui.problem("The server has stopped answering. This message may not have arrived.", ui.pane);
    await ui.button("Edit").click();
    await ui.holds("Stuck on the way");
  });

  test("a token that expires takes neither the draft nor the focus, and a new one carries on", async (t) => {
    const claims = { org: t.name };
    const api = await server.client(claims);
    const task = await rested(api, "/ask");
    const { ui, page } = await open(t, undefined, { at: { task } });
    // The server allows 5 s of leeway.
    await ui.signIn(await server.token({ ...claims, exp: Math.floor(Date.now() / 1000) + 3 }));
    await ui.message.fill("Half a");
    await ui.problem(/expired.*written is kept/i);
    await ui.enter(" thought");
    await ui.problem("Not sent.", ui.pane);
    await ui.holds("Half a thought");
    await ui.signIn(api.token);
    await ui.hasFocus(ui.message);

    // The same again, with a reload while the token is of no use.
    await page.evaluate((token) => (sessionStorage.token = token), await server.token({ ...claims, exp: 1 }));
    await page.reload();
    await ui.problem(/expired.*drafts are kept/i);
    await ui.signIn(api.token);
    await ui.button("Send answer").click();
    await ui.state("Completed");
    assert.deepEqual(await sentTo(api, task), ["/ask", "Half a thought"]);
  });

  test("a dialog closes when its task is left, and erases only the task that it names", async (t) => {
    const api = await newCaller();
    const [a, b] = [await rested(api, "A"), await rested(api, "B")];
    const { ui, page, network } = await open(t, api, { at: { task: a } });
    await ui.row("B").click();
    await ui.pane.getByRole("heading", { name: "B", exact: true }).waitFor();
    await ui.button("Delete").click();
    await ui.dialog.getByText("B", { exact: true }).waitFor();
    await page.goBack();
    await ui.dialog.waitFor({ state: "detached" });
    await ui.enter();
    assert.equal(network.count(/^DELETE/), 0);

    await page.goForward();
    await ui.pane.getByRole("heading", { name: "B", exact: true }).waitFor();
    const mend = network.spoil(/^DELETE/, "lose");
    await ui.button("Delete").click();
    await ui.button("Delete task").click();
    await ui.problem("The server cannot be reached.", ui.dialog);
    mend();
    await ui.button("Delete task").click();
    await ui.lists(["A"]);
    assert.deepEqual(
      [(await api.get(`/a2a/tasks/${a}`)).status, (await api.get(`/a2a/tasks/${b}`)).status],
      [200, 404],
    );
  });

  test("an answer whose reply was lost is a retry when it is sent again", async (t) => {
    const api = await newCaller();
    const task = await rested(api, "/ask");
    const { ui, network } = await open(t, api, { at: { task } });
    await ui.message.fill("Forty-two");
    await ui.button("Send answer").waitFor();
    // The list will show that the task has ended, and nothing will show why.
    const mendReads = network.spoil(/view=transcript/, "drop");
    const mend = network.spoil(SENDS, "lose");
    await ui.button("Send answer").click();
    await ui.problem("may not have arrived");
    await ui.state("Completed");
    mend();
    await ui.button("Send again").click();
    await ui.page.getByRole("group", { name: "Outgoing message" }).waitFor({ state: "detached" });
    assert.equal(await ui.field("task"), task);
    mendReads();
    await ui.reads(["/ask", "What should I echo?", "Forty-two", "Forty-two"]);
    await ui.lists(["/ask"]);
  });

  test("an answer whose reply was lost needs no second send once the task shows it", async (t) => {
    const api = await newCaller();
    const { ui, network } = await open(t, api, { at: { task: await rested(api, "/ask") } });
    network.spoil(SENDS, "lose");
    await ui.send("Forty-two", "Send answer");
    await ui.button("Send follow-up").waitFor();
    await ui.holds("");
    assert.equal(await ui.page.getByRole("alert").count(), 0);
  });

  test("a new task whose reply was lost runs once, through an edit that changes nothing and a reload", async (t) => {
    const api = await newCaller();
    const { ui, page, network } = await open(t, api);
    const mend = network.spoil(SENDS, "lose");
    await ui.send("Just once");
    await ui.problem("The server cannot be reached. This message may not have arrived.");
    await ui.button("Edit").click();
    await ui.holds("Just once");
    await ui.button("Send again").click();
    await ui.problem("may not have arrived");
    const first = await until(async () => (await api.get("/a2a/tasks")).json.tasks[0]);
    mend();
    await page.reload();
    await ui.button("Send again").click();
    await ui.state("Completed");
    assert.equal(await ui.field("task"), first.id);
    await ui.lists(["Just once"]);
  });

  test("a draft belongs to its task and its caller, and outlasts a reload", async (t) => {
    const api = await newCaller();
    const [, b] = [await rested(api, "A"), await rested(api, "B")];
    const { ui, page } = await open(t, undefined, { at: { task: b } });
    await ui.signIn(api.token);
    await ui.message.fill("For B");
    await ui.row("A").click();
    await ui.holds("");
    await ui.row("B").getByText("Draft").waitFor();
    await ui.message.fill("For A");
    await page.reload();
    await ui.holds("For A");
    await ui.row("B").click();
    await ui.holds("For B");
    await ui.link("New task").click();
    await ui.holds("");

    await ui.message.fill("Private");
    await page.evaluate((token) => (sessionStorage.token = token), (await newCaller()).token);
    await page.reload();
    await ui.holds("");
    await ui.message.fill("Unsent");
    await ui.button("Sign out").click();
    await ui.button("Erase and sign out").click();
    await ui.button("Connect").waitFor();
    assert.equal(await page.evaluate(() => sessionStorage.length), 0);
  });

  test("what is typed during a send is kept, and a send that ends elsewhere moves nobody", async (t) => {
    const api = await newCaller();
    const other = await rested(api, "Other");
    const { ui, page, network } = await open(t, api);
    let mend = network.spoil(SENDS, "hold");
    await ui.send("First");
    await page.keyboard.insertText("And sec");
    mend();
    await ui.state("Completed");
    await page.keyboard.insertText("ond");
    await ui.holds("And second");

    mend = network.spoil(SENDS, "hold");
    await ui.button("Send follow-up").click();
    await ui.row("Other").click();
    await ui.reads(["Other", "Other"]);
    await ui.message.fill("Not to be touched");
    mend();
    await ui.lists(["And second", "First", "Other"]);
    await ui.holds("Not to be touched");
    assert.equal(await ui.field("task"), other);
  });

  test("when another client moves the task on, Send says so, and Enter alone sends nothing", async (t) => {
    const api = await newCaller();
    const task = await api.submit("Book a room", { skill: "puppet" });
    await report(task, 1, { state: "input-required", text: "Which night?" });
    const { ui, network } = await open(t, api, { at: { task } });
    await ui.button("Send answer").waitFor();
    await ui.message.fill("Friday");

    await answer(api, task, "Monday");
    await report(task, 2, { state: "input-required", text: "Which floor?" });
    await ui.button("Answer new question").waitFor();
    await ui.enter();
    await api.post(`/a2a/tasks/${task}/cancel`);
    await ui.pane.getByText("This task ended before your answer was sent.").waitFor();
    await ui.button("Send as new task").waitFor();
    await ui.enter();
    await ui.holds("Friday");

    await ui.link("New task").click();
    await api.delete(`/a2a/tasks/${task}`);
    await ui.page.getByRole("region", { name: "Drafts" }).getByRole("link", { name: "Friday" }).click();
    await ui.button("Move my draft to a new task").click();
    await ui.pane.getByRole("heading", { name: "New task" }).waitFor();
    await ui.holds("Friday");
    assert.equal(network.count(SENDS), 0);
  });

  test("an answer that never arrived is not sent on to a later question", async (t) => {
    const api = await newCaller();
    const task = await api.submit("Book a room", { skill: "puppet" });
    await report(task, 1, { state: "input-required", text: "Which night?" });
    const { ui, network } = await open(t, api, { at: { task } });
    network.spoil(SENDS, "gateway");
    await ui.send("Friday", "Send answer");
    await ui.problem("HTTP 502");
    await answer(api, task, "Monday");
    await report(task, 2, { state: "input-required", text: "Which floor?" });
    await ui.problem("Someone else answered first");
    await ui.holds("Friday");

    // The same for one that was taken back to be edited.
    await ui.button("Answer new question").click();
    await ui.button("Edit").click();
    await ui.button("Send again").waitFor();
    await answer(api, task, "Second");
    await report(task, 3, { state: "input-required", text: "Breakfast?" });
    await ui.problem("Someone else answered first");
    await ui.button("Answer new question").waitFor();
    await ui.holds("Friday");
  });

  test("an answer that is overtaken on its way is refused, and does not reach the next question", async (t) => {
    const api = await newCaller();
    const task = await api.submit("Book a room", { skill: "puppet" });
    await report(task, 1, { state: "input-required", text: "Which night?" });
    const { ui, network } = await open(t, api, { at: { task } });
    await ui.button("Send answer").waitFor();
    const [mendSends, mendReads] = [network.spoil(SENDS, "hold"), network.spoil(READS, "hold")];
    await ui.send("Friday", "Send answer");
    await answer(api, task, "Monday");
    await report(task, 2, { state: "input-required", text: "Which floor?" });
    mendSends();
    await ui.problem(/Not sent.*another question/);
    mendReads();
    await ui.holds("Friday");
    const message = userMessage("Third", { taskId: task });
    const headers = { "a2a-version": "1.0", "x-seen-event-id": "latest" };
    const misnamed = await api.post("/a2a/agents/puppet/message:send", { message }, { headers });
    assert.match(`${misnamed.status} ${misnamed.text}`, /^400 .*X-Seen-Event-ID/);
    assert.deepEqual(await sentTo(api, task), ["Book a room", "Monday"]);
    await ui.send("Second", "Answer new question");
    await becomes(() => sentTo(api, task), ["Book a room", "Monday", "Second"]);
  });

  test("whoever signs in over an expired token gets nothing of the last caller's", async (t) => {
    const [first, second] = [await newCaller(), await newCaller({ sub: "second" })];
    const { ui, page, network } = await open(t, first);
    await ui.message.fill("Private");
    // A file that the tab has no room for makes the browser offer to stay on the page.
    await page.evaluate(() => (sessionStorage.filler = "x".repeat(5_100_000)));
    const file = { name: "private.pdf", mimeType: "application/pdf", buffer: Buffer.alloc(300_000) };
    await page.locator("[type=file]").setInputFiles(file);
    await ui.button("Remove private.pdf").waitFor();
    const mend = network.swapToken(await server.token({ exp: 1 }));
    await ui.problem(/expired/);
    mend();
    await ui.signIn(second.token);
    await ui.button("Keep").click();
    await ui.holds("Private");
    await ui.signIn(second.token);
    await ui.button("Change caller").click();
    await page
      .locator(".who")
      .getByText(/^second/)
      .waitFor();
    await ui.holds("");
    assert.doesNotMatch(await page.content(), /private/i);
  });

  test("a slow reply for the last caller's token does not take the page from the next", async (t) => {
    const [first, second] = [await newCaller({ sub: "first" }), await newCaller({ sub: "second" })];
    const { ui, page, network } = await open(t, first);
    await ui.message.waitFor();
    const mend = network.spoil(/agents$/, "gateway");
    await page.reload();
    await ui.problem("Trying again");
    const late = await new Promise((hold) => page.route("**/a2a/agents", hold, { times: 1 }));
    mend();
    await ui.signIn(second.token);
    await ui.message.waitFor();
    await Promise.all([page.waitForEvent("requestfinished", (request) => request === late.request()), late.continue()]);
    await ui.send("Hello");
    await ui.state("Completed");
    assert.match(await page.locator(".who span").textContent(), /^second/);
  });

  test("a busy server is not polled again before its Retry-After", async (t) => {
    const api = await newCaller();
    await rested(api, "Waiting");
    const { ui, page, network } = await open(t, api);
    await page.clock.install();
    const mend = network.spoil(READS, "busy");
    await page.reload();
    await ui.problem("HTTP 503");
    const asked = network.count(READS);
    await page.clock.fastForward(10_000);
    // Any poll that this set off is ahead of this request.
    await page.evaluate(() => fetch("/health"));
    assert.equal(network.count(READS), asked);
    mend();
    await page.clock.fastForward(20_000);
    await ui.lists(["Waiting"]);
  });

  test("the list stays live after Show older, through changes, deletes and new tasks", async (t) => {
    const api = await newCaller();
    const [asking, doomed] = [await rested(api, "/ask"), await rested(api, "Doomed")];
    await Promise.all(Array.from({ length: 55 }, (_, index) => rested(api, `Task ${index}`)));
    const { ui } = await open(t, api);
    await becomes(() => ui.rows.count(), 50);
    await ui.button("Show older").click();
    await becomes(() => ui.rows.count(), 57);
    await ui.row("Doomed").scrollIntoViewIfNeeded();
    assert.ok(await ui.button("Show older").isHidden());

    await Promise.all([answer(api, asking, "Yes"), api.delete(`/a2a/tasks/${doomed}`), api.submit("Newcomer")]);
    await ui.row("Doomed").waitFor({ state: "detached" });
    await becomes(() => ui.row("/ask").locator(".status").textContent(), "Completed");
    await becomes(() => ui.row("Newcomer").count(), 1);
    assert.equal(await ui.rows.count(), 57);
  });

  test("a cancel that fails says so beside its button, and a list that fails keeps its rows", async (t) => {
    const api = await newCaller();
    const { ui, network } = await open(t, api, { at: { task: await api.submit(LONG_SLEEP) } });
    await ui.lists([LONG_SLEEP]);
    const mends = [network.spoil(/cancel/, "drop"), network.spoil(READS, "gateway")];
    await ui.button("Cancel task").click();
    await ui.problem("Could not cancel this task. The server cannot be reached.", ui.pane);
    await ui.problem("HTTP 502. This list may be out of date.", ui.page.getByRole("navigation"));
    await ui.lists([LONG_SLEEP]);
    mends.forEach((mend) => mend());
    await ui.button("Cancel task").click();
    await ui.state("Cancelled");
    await becomes(() => ui.page.getByRole("alert").count(), 0);
  });

  test("the second half of a double click does not press the button that the first has brought", async (t) => {
    const api = await newCaller();
    const { ui, page, network } = await open(t, api, { at: { task: await api.submit(LONG_SLEEP) } });
    await ui.button("Cancel task").click();
    await ui.button("Retry").hover();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    await ui.button("Delete").click();
    await ui.button("Delete task").click();
    await ui.lists([]);
    assert.equal(network.count(/retry/), 0);
  });
});

test("while the server is down the console says so, also after a reload, and then goes on by itself", async (t) => {
  const api = await newCaller();
  const task = await api.submit("Tell a story", { skill: "puppet" });
  await report(task, 1, { text: "Thinking it over", ...chunk("Once ") });
  const { ui, page, network } = await open(t, api, { at: { task } });
  await ui.shows("Thinking it over");
  await ui.message.fill("Written ahead");
  assert.ok(await ui.button("Send").isDisabled());

  await server.kill();
  await ui.problem("The server cannot be reached. Reconnecting", ui.pane);
  await server.start();
  await report(task, 1, { state: "completed", text: "The end.", ...chunk("upon a time") });
  await ui.reads(["Tell a story", "Once upon a time", "The end."]);
  await becomes(() => page.getByRole("alert").count(), 0);

  const mend = network.spoil(/a2a/, "drop");
  await page.reload();
  await ui.problem("The server cannot be reached. Trying again");
  mend();
  await ui.holds("Written ahead");
});
