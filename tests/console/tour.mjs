// A walk through every screen: empty, loading, in error and in use. `screens.test.mjs` checks each stop, and
// `pictures.mjs` takes its picture.

import { after } from "node:test";
import { listen, until } from "../harness/index.mjs";
import { becomes } from "./browser.mjs";
import { READS, SENDS } from "./network.mjs";
import { answer, rested, startSetting } from "./setting.mjs";

const OPERATOR_SCREENS = ["agents", "failures", "usage", "keys", "customers"];

const SUMMARY = `Late shipments in Europe fell by **a third**. Most that remain pass through one depot.

| Depot | Shipments | Late |
|---|--:|--:|
| Rotterdam | 11,204 | 367 |
| Lyon | 7,138 | 45 |`;

/** An `http` agent whose behaviour is in the words of each message. */
function analyse({ json }, response) {
  const [{ text }] = json.message.parts;
  const reply = (update) => response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(update));
  if (text.startsWith("Summarise")) return reply({ state: "input-required", text: "Which region should I cover?" });
  if (text.startsWith("Draft")) return reply({ state: "input-required", text: "Should it be firm or friendly?" });
  if (text.startsWith("Import")) return response.writeHead(500).end();
  if (text.startsWith("Reconcile")) return response.writeHead(503).end();
  if (!text.startsWith("Europe")) return reply({ text: "Rotterdam and Lyon." });
  const parts = [
    { text: SUMMARY },
    { data: { late: 412 } },
    { raw: btoa("id,days_late\n".repeat(900)), filename: "late-shipments.csv", mediaType: "text/csv" },
  ];
  return reply({ state: "completed", artifacts: [{ artifactId: "summary", name: "Q3 summary", parts }] });
}

function complete(_request, response) {
  const choices = [{ message: { role: "assistant", content: "Done." }, finish_reason: "stop" }];
  const usage = { prompt_tokens: 1840, completion_tokens: 412 };
  response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ choices, usage }));
}

async function startAgents() {
  const [analyst, writer] = [await listen(analyse), await listen(complete)];
  after(() => Promise.all([analyst.close(), writer.close()]));
  const examples = ["List depots over capacity", "Summarise last quarter's late shipments"];
  const skills = [{ id: "report", name: "Report", description: "Reports", tags: [], examples }];
  return {
    puppet: undefined,
    analyst: {
      kind: "http",
      url: analyst.url,
      name: "Analyst",
      description: "Reports on shipments.",
      attempts: 2,
      skills,
    },
    writer: { kind: "openai", url: writer.url, model: "small", name: "Writer", description: "Drafts letters." },
  };
}

/** Calls `stop(name, page)` at each screen. */
export async function tour(t, stop) {
  const { server, open } = await startSetting({ agents: await startAgents(), vars: { DEFAULT_AGENT: "analyst" } });
  const claims = { sub: "ada", org: "acme", scope: "discovery purchase edge:operate" };
  const api = await server.client(claims);
  const { ui, page, network } = await open(t);
  const walk = { server, api, ui, page, network, stop: (name) => stop(name, page) };

  await ui.signIn("not a key");
  await ui.problem(/key/);
  await walk.stop("door-error");
  await bareScreens(walk);
  // The operator's figures lag, so this comes well before they are looked at.
  await addCustomer(walk);
  await callerScreens(walk);
  await operatorScreens(walk);

  const gone = await rested(api, "Thank the Lille depot");
  await ui.go({ task: gone });
  await ui.message.fill("Ask them for the March figures too");
  await api.delete(`/a2a/tasks/${gone}`);
  await page.reload();
  await page.getByRole("region", { name: "Drafts" }).waitFor();
  await ui.button("Move my draft to a new task").waitFor();
  await walk.stop("draft-stray");

  await ui.go({ view: "new" });
  await ui.message.fill("This is kept");
  network.swapToken(await server.token({ ...claims, exp: 1 }));
  await ui.wake();
  await ui.problem("What you have written is kept");
  await walk.stop("expired");
}

async function bareScreens({ api, ui, page, network, stop }) {
  let mend = network.spoil(READS, "hold");
  await ui.signIn(api.token);
  await page.getByText("Loading tasks").waitFor();
  await stop("list-loading");
  await ui.go({ task: crypto.randomUUID() });
  await page.getByText("Loading the task").waitFor();
  await stop("task-loading");
  mend();
  await ui.problem(/task/i, ui.pane);
  await stop("task-missing");
  await ui.go({});
  await page.getByText("No tasks yet").waitFor();
  await stop("list-empty");

  for (const view of OPERATOR_SCREENS) {
    mend = network.spoil(/admin/, "hold");
    await ui.go({ view });
    await ui.pane.locator(".loading").waitFor();
    await stop(`${view}-loading`);
    mend();
    await ui.pane.locator(".loading").waitFor({ state: "detached" });
    await stop(`${view}-empty`);
  }
  mend = network.spoil(/admin/, "gateway");
  for (const view of OPERATOR_SCREENS) {
    await ui.go({ view });
    await ui.problem("HTTP 502", page.getByRole("region", { name: view }));
    await stop(`${view}-error`);
  }
  mend();
}

async function callerScreens({ api, ui, page, network, stop }) {
  const [failed, stalled, asking] = await Promise.all([
    rested(api, "Import the carrier price list"),
    api.submit("Reconcile September invoices"),
    rested(api, "Draft a note to the carrier"),
    rested(api, "Thank the Lyon depot", { skill: "writer" }),
  ]);
  const first = await rested(api, "List depots over capacity");
  await rested(api, `Compare them with last year: https://intranet.example/${"depots".repeat(12)}`, {
    context_id: (await api.finished(first)).context_id,
  });
  const summary = await rested(api, "Summarise last quarter's late shipments");
  await answer(api, summary, "Europe, please");
  await until(async () => (await api.get("/a2a/tasks?status=completed")).json.tasks.length === 4);
  await ui.wake();

  for (const [name, task, text] of [
    ["task-completed", summary, "Q3 summary"],
    ["task-stalled", stalled, "Last error"],
    ["conversation", first, "intranet"],
    ["task-failed", failed, "Tried"],
  ]) {
    await ui.go({ task });
    await ui.shows(text);
    await until(async () => (await ui.rows.count()) === 7);
    await stop(name);
  }
  await ui.thread.getByText("Timeline").click();
  await page.getByRole("list", { name: "Timeline" }).waitFor();
  await stop("timeline");
  await ui.button("Delete").click();
  await stop("delete");

  await ui.go({ view: "new" });
  await ui.message.fill("Compare these prices with last year's");
  const buffer = Buffer.alloc(48_000);
  await page.locator("[type=file]").setInputFiles({ name: "prices-2027.csv", mimeType: "text/csv", buffer });
  await ui.button("JSON").click();
  await page.keyboard.insertText('{"currency": "EUR", "tolerance": 0.05}');
  await stop("new-task");

  await ui.go({ task: asking });
  await ui.button("Send answer").waitFor();
  const mends = [network.spoil(SENDS, "drop"), network.spoil(READS, "drop")];
  await ui.send("Friendly, but name the date", "Send answer");
  await ui.problem("may not have arrived");
  network.cut();
  await ui.wake();
  await ui.problem("Reconnecting");
  await ui.problem("This list may be out of date");
  await stop("task-error");
  await ui.go({});
  await stop("list-error");
  await ui.go({ task: first });
  await ui.shows("Not loaded yet");
  await stop("task-unread");
  mends.forEach((mend) => mend());
}

async function addCustomer({ server, api }) {
  const globex = await server.client({ org: "globex" });
  const texts = ["/fail", "One", "Two"];
  await Promise.all(texts.flatMap((text) => ["echo", "writer"].map((skill) => rested(globex, text, { skill }))));
  await api.post("/admin/keys", { org: "globex", name: "Billing service", scopes: ["agents:read", "agents:run"] });
}

async function operatorScreens({ api, ui, page, stop }) {
  await becomes(async () => {
    const { usage } = (await api.get("/admin/usage")).json;
    return usage.reduce((sum, row) => sum + row.completed + row.failed, 0);
  }, 11);

  for (const view of OPERATOR_SCREENS) {
    await ui.go({ view });
    await page.getByRole("region", { name: view }).locator("table, .load").first().waitFor();
    await stop(view);
  }
  await ui.link("globex").click();
  for (const name of ["Tasks", "Failures", "Keys"]) await page.getByRole("table", { name }).waitFor();
  await stop("customer");
  const customer = await ui.field("customer");
  await ui.button("Erase globex").click();
  await stop("erase");
  await ui.go({ view: "keys" });
  await page.getByRole("textbox", { name: "Customer's org" }).fill("initech");
  await ui.button("Make key").click();
  await page.getByLabel("New key").waitFor();
  await stop("key-made");
  await ui.button("Done").click();
  await ui.go({ view: "failures", customer });
  await ui.pane.getByRole("link", { name: /AGENT_ERROR/ }).click();
  await ui.state("Failed");
  await stop("customer-task");
}
