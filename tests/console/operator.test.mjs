// Each thing that an operator does in the console.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, describe, test } from "node:test";
import { inert } from "../../src/console/model/csv.js";
import { barsOf, usageCsv } from "../../src/console/model/usage.js";
import { Client, listen, until } from "../harness/index.mjs";
import { becomes } from "./browser.mjs";
import { rested, startSetting } from "./setting.mjs";

const down = await listen((_request, response) => response.writeHead(503).end());
const holding = await listen((_request, response) => response.writeHead(202).end());
after(() => Promise.all([down.close(), holding.close()]));
const agents = {
  away: { kind: "http", name: "Down", url: down.url },
  capped: { kind: "http", name: "Capped", url: holding.url, max_concurrency: 1 },
};
const { server, open } = await startSetting({ agents });
const operator = await server.client({ sub: "operator", scope: "edge:operate" });

const cells = (ui) =>
  ui.pane.locator("tbody tr").evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));

describe("an operator", { concurrency: 6 }, () => {
  test("sees each agent's running, waiting and stalled tasks, as they change", async (t) => {
    const { ui } = await open(t, operator);
    const figures = (name) => ui.pane.getByRole("article", { name }).locator("dd").allTextContents();
    await becomes(() => figures("Down"), ["0", "0", "0"]);
    const api = await server.client({ org: "busy" });
    await Promise.all(["capped", "capped", "capped", "away"].map((skill) => api.submit("Work", { skill })));
    await becomes(() => figures("Capped"), ["1 of 1", "2", "0"]);
    await becomes(() => figures("Down"), ["0", "0", "1"]);
  });

  test("finds a customer's failure, opens its task and retries it, by keyboard", async (t) => {
    const [acme, globex] = [await server.client({ org: "acme" }), await server.client({ org: "globex" })];
    const failed = await rested(acme, "/fail for acme");
    await rested(globex, "/fail for globex");
    const { ui, page } = await open(t, operator);
    await ui.tabTo(ui.link("Failures"), "Shift+Tab");
    await ui.enter();
    await becomes(async () => (await cells(ui)).filter(([, org]) => ["acme", "globex"].includes(org)).length, 2);
    await ui.tabTo(page.getByLabel("Find a customer"));
    await ui.enter("acm");
    await page.getByRole("table", { name: "Customers" }).waitFor();
    await ui.tabTo(ui.link("acme"));
    await ui.enter();
    await becomes(async () => (await cells(ui)).map(([, org, agent]) => [org, agent]), [["acme", "echo"]]);

    const failure = page.locator(`[data-task="${failed}"]`);
    await ui.tabTo(failure);
    await ui.enter();
    await ui.state("Failed");
    await ui.shows("/fail for acme");
    await ui.pane.getByText(/^acme · echo/).waitFor();
    assert.equal(await ui.message.count(), 0);
    await page.goBack();
    await ui.hasFocus(failure);
    await ui.enter();
    await ui.state("Failed");
    await ui.tabTo(ui.button("Retry"));
    await ui.enter();
    await until(async () => (await ui.field("task")) !== failed);
    assert.equal((await acme.get(`/a2a/tasks/${await ui.field("task")}`)).status, 200);
    await ui.state("Failed");
    const retry = await ui.field("task");
    await ui.button("Delete").click();
    await ui.dialog.getByText("It belongs to acme.").waitFor();
    await ui.button("Delete task").click();
    const sequel = (id) => page.locator(`tr:has([data-task="${id}"]) td`).last().textContent();
    await becomes(async () => [await sequel(failed), await sequel(retry)], ["Retried", "Deleted"]);
  });

  test("reads usage as a chart and a table, and exports it with a customer's text as text", async (t) => {
    const org = '=HYPERLINK("x"),<b>é';
    const api = await server.client({ org });
    await Promise.all(["One", "Two", "/fail"].map((text) => rested(api, text)));
    const { ui, page } = await open(t, operator, { at: { view: "usage", org } });
    await ui.link(org).click();
    const sums = ["2", "1", "0", "0", "0"];
    await becomes(() => ui.pane.locator(".totals dd").allTextContents(), sums);
    const { usage } = (await operator.get(`/admin/usage?${new URLSearchParams({ org })}`)).json;
    const [{ day, owner }] = usage;
    assert.deepEqual(await cells(ui), [[day, org, "echo", ...sums]]);
    const heights = await ui.pane.locator(".bars i").evaluateAll((bars) => bars.map((bar) => bar.style.height));
    assert.deepEqual(heights, ["50%", "25%"]);

    await ui.tabTo(ui.button("Export CSV"));
    const [download] = await Promise.all([page.waitForEvent("download"), ui.enter()]);
    assert.deepEqual(readFileSync(await download.path(), "utf8").split("\r\n"), [
      '\ufeff"day","owner","org","sub","agent","completed","failed","cancelled","input_tokens","output_tokens"',
      `"${day}","${owner}","'=HYPERLINK(""x""),<b>é","","echo",2,1,0,0,0`,
      "",
    ]);
    await page.getByLabel("To", { exact: true }).fill("2020-01-31");
    await ui.pane.getByText("No usage").waitFor();
    assert.equal(await ui.field("to"), "2020-01-31");
  });

  test("makes a key that is shown once, and revokes it, by keyboard", async (t) => {
    const first = (await operator.post("/admin/keys", { org: "initech", name: "Billing", scopes: ["agents:run"] }))
      .json;
    const { ui, page } = await open(t, operator, { at: { view: "keys", customer: first.owner } });
    await ui.button("Revoke Billing").click();
    await ui.dialog.getByText(first.id).waitFor();
    await ui.button("Revoke key").click();
    await ui.pane.getByText("This customer has no keys").waitFor();
    await ui.tabTo(page.getByRole("textbox", { name: "Customer's org" }));
    await page.keyboard.type("initech");
    await page.keyboard.press("Tab");
    await page.keyboard.type("Billing");
    await ui.tabTo(page.getByRole("checkbox", { name: "tasks:own" }));
    await page.keyboard.press("Space");
    await ui.tabTo(ui.button("Make key"));
    await ui.enter();
    await ui.hasFocus(page.getByLabel("New key"));
    const key = await page.getByLabel("New key").inputValue();
    const warnsOfReload = () => page.evaluate(() => !dispatchEvent(new Event("beforeunload", { cancelable: true })));
    assert.ok(await warnsOfReload());
    const holder = new Client(server.url, key);
    await holder.submit("Hello");
    await ui.tabTo(ui.button("Done"));
    await ui.enter();
    await becomes(
      async () => (await cells(ui)).map(([, org, scopes]) => [org, scopes]),
      [["initech", "agents:read agents:run tasks:own"]],
    );
    assert.ok(!(await warnsOfReload()));
    assert.ok(!(await page.evaluate(() => document.body.innerHTML + JSON.stringify(sessionStorage))).includes(key));

    await ui.tabTo(ui.button("Revoke Billing"));
    await ui.enter();
    await ui.tabTo(ui.button("Revoke key"));
    await ui.enter();
    await ui.pane.getByText("This customer has no keys").waitFor();
    await ui.hasFocus(page.getByRole("heading", { name: "Keys", exact: true }));
    await becomes(async () => (await holder.get("/a2a/tasks")).status, 401);
  });

  test("erases a customer only once their name is typed, by keyboard", async (t) => {
    const [leaving, staying] = [await server.client({ org: "hooli" }), await server.client({ org: "hooli-eu" })];
    const [gone, kept] = [await rested(leaving, "Mine"), await rested(staying, "Mine")];
    const { ui, page, network } = await open(t, operator, { at: { view: "customers", org: "hooli" } });
    await ui.link("hooli").click();
    await ui.button("Erase hooli").waitFor();
    await ui.tabTo(ui.button("Erase hooli"));
    await ui.enter();
    await ui.enter("hool");
    assert.ok(await ui.button("Erase customer").isDisabled());
    assert.equal(network.count(/^DELETE/), 0);
    await ui.enter("i");
    await page.getByText("hooli is being erased").waitFor();
    await becomes(async () => (await leaving.get(`/a2a/tasks/${gone}`)).status, 404);
    assert.equal((await staying.get(`/a2a/tasks/${kept}`)).status, 200);
  });

  test("reads on past a page, and no screen opens for a token without the scope", async (t) => {
    const order = { org: "many", scopes: ["agents:run"] };
    const [{ json }] = await Promise.all(Array.from({ length: 101 }, () => operator.post("/admin/keys", order)));
    const { ui, page, network } = await open(t, operator, { at: { view: "keys", customer: json.owner } });
    await page.locator(".more").click();
    await becomes(() => page.locator("tbody tr").count(), 101);

    await page.evaluate((token) => (sessionStorage.token = token), await server.token());
    await page.reload();
    await ui.pane.getByRole("heading", { name: "New task" }).waitFor();
    const asked = network.count(/admin/);
    await ui.go({ view: "usage" });
    await ui.send("Hello");
    await ui.state("Completed");
    assert.equal(network.count(/admin/), asked);
  });
});

test("whatever a spreadsheet would run or reread is marked as text", () => {
  for (const text of ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "＝1", "007", "1e5", "1-2", "Mar-1", "SEPT2", "TRUE"]) {
    assert.equal(inert(text), `'${text}`);
  }
  for (const text of ["", "acme", "Émile & co", "a=b", "3M", "May", "Mars 2"]) assert.equal(inert(text), text);
  assert.deepEqual(["a;=1", "a\n@1", "\t=1"].map(inert), ["a;'=1", "a\n'@1", "'\t'=1"]);
});

test("the CSV names a customer who has no org by their subject, as text", () => {
  const counts = { completed: 1, failed: 0, cancelled: 0, input_tokens: 0, output_tokens: 0 };
  const lines = usageCsv([{ day: "2030-01-01", owner: "o", sub: "=ada", agent: "echo", ...counts }]).split("\r\n");
  assert.equal(lines[1], `"2030-01-01","o","","'=ada","echo",1,0,0,0,0`);
});

test("the chart's bars cover every day once, however long the span", () => {
  const counts = { completed: 1, failed: 0, cancelled: 0, input_tokens: 0, output_tokens: 0 };
  const rows = ["2030-01-01", "2030-01-02", "2030-12-31"].map((day) => ({ day, ...counts }));
  const bars = barsOf(rows, "2030-01-01", "2030-12-31");
  assert.deepEqual(
    [bars.at(0), bars.at(-1)].map(({ from, to, total }) => [from, to, total.completed]),
    [
      ["2030-01-01", "2030-01-04", 2],
      ["2030-12-31", "2030-12-31", 1],
    ],
  );
});
