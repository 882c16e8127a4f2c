// An operator's way from a number to its cause, its customers and their tasks.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { Client, listen, LONG_SLEEP, until } from "../harness/index.mjs";
import { becomes } from "./browser.mjs";
import { rested, startSetting } from "./setting.mjs";

const statuses = { "/away": 503, "/broken": 400 };
const agent = await listen(({ path }, response) => response.writeHead(statuses[path]).end('{"text": "Mended"}'));
after(() => agent.close());
const agents = {
  away: { kind: "http", name: "Down", url: `${agent.url}/away` },
  broken: { kind: "http", name: "Broken", url: `${agent.url}/broken` },
  laptop: { kind: "runner", name: "Laptop" },
};
const { server, open } = await startSetting({ agents });
const operator = await server.client({ sub: "operator", scope: "edge:operate" });
const ownerOf = async (api) => (await api.get("/a2a/agents")).json.caller.owner;
const statusesOf = async (api) => (await api.get("/a2a/tasks")).json.tasks.map(({ status }) => status).sort();

describe("an operator", { concurrency: 6 }, () => {
  test("goes from a stalled agent to its cause and its customer's tasks, and cancels them all", async (t) => {
    const api = await server.client({ org: "stuck" });
    await Promise.all(["One", "Two"].map((text) => api.submit(text, { skill: "away" })));
    await api.submit(LONG_SLEEP);
    const { ui, page } = await open(t, operator);
    const card = ui.pane.getByRole("article", { name: "Down" });
    await card.getByRole("link", { name: /HTTP 503/ }).click();
    await ui.shows("Last error");
    await page.goBack();
    await card.getByRole("list", { name: "Customers who wait" }).getByRole("link", { name: "stuck" }).click();
    await becomes(() => page.getByRole("table", { name: "Tasks" }).locator("tbody tr").count(), 2);
    await ui.button("Cancel all open tasks…").click();
    await ui.button("Cancel all open tasks").click();
    await becomes(() => statusesOf(api), ["cancelled", "cancelled", "working"]);
  });

  test("sees that an agent fails every call, and retries all once it is mended", async (t) => {
    const api = await server.client({ org: "unlucky" });
    await Promise.all(["One", "Two"].map((text) => rested(api, text, { skill: "broken" })));
    const { ui } = await open(t, operator);
    const card = ui.pane.getByRole("article", { name: "Broken" });
    await card.getByText("Failing").waitFor();
    statuses["/broken"] = 200;
    await card.getByRole("button", { name: "Retry for all customers…" }).click();
    await ui.button("Retry for all customers").click();
    await becomes(() => statusesOf(api), ["completed", "completed", "failed", "failed"]);
    await card.getByRole("link", { name: "Failures of Broken" }).click();
    await becomes(() => ui.link("Retried").count(), 2);
  });

  test("sees an agent with no runner, and then its runner", async (t) => {
    await (await server.client({ org: "patient" })).submit("Work", { skill: "laptop" });
    const { ui } = await open(t, operator);
    const card = ui.pane.getByRole("article", { name: "Laptop" });
    await card.getByText("No runner", { exact: true }).waitFor();
    const runner = await server.client({ scope: "agents:laptop:serve" });
    assert.equal((await runner.post("/a2a/agents/laptop/jobs:take", { runner: "<b>gpu</b>" })).status, 200);
    await card.getByRole("list", { name: "Runners" }).getByText("<b>gpu</b>").waitFor();
  });

  test("finds a customer with a key and no task, sets their allowance, and erases them", async (t) => {
    const made = (await operator.post("/admin/keys", { org: "Two  Spaces Ltd", scopes: ["agents:run"] })).json;
    const { ui, page, network } = await open(t, operator, { at: { view: "customers" } });
    await ui.pick("Two Spaces Ltd", "spaces l");
    await page.getByRole("table", { name: "Keys" }).getByText(made.id).waitFor();
    await page.getByLabel("Monthly cap").fill("0");
    await ui.button("Set cap").click();
    await page.getByRole("form", { name: "Allowance" }).getByText("of 0").waitFor();
    await assert.rejects(new Client(server.url, made.key).submit("Hello"), /ALLOWANCE_USED/);

    await ui.button("Erase Two Spaces Ltd").click();
    const mend = network.spoil(/^DELETE/, "hold");
    await ui.enter("Two Spaces Ltd");
    await ui.dialog.getByText("Under way").waitFor();
    await ui.button("Keep").dispatchEvent("click");
    await page.keyboard.press("Escape");
    assert.ok(await ui.dialog.isVisible());
    mend();
    await page.getByText("is being erased").waitFor();
    await becomes(async () => (await operator.get(`/admin/keys?owner=${made.owner}`)).json.keys, []);
  });

  test("is told of a revocation that fails after its dialog was forced shut", async (t) => {
    const made = (await operator.post("/admin/keys", { org: "forced", name: "CI", scopes: ["agents:run"] })).json;
    const { ui, page } = await open(t, operator, { at: { view: "keys", customer: made.owner } });
    await ui.button("Revoke CI").click();
    const held = new Promise((hold) => page.route(`**/admin/keys/${made.id}`, hold));
    await ui.button("Revoke key").click();
    await ui.go({ view: "agents" });
    await ui.dialog.waitFor({ state: "detached" });
    await (await held).abort();
    await ui.problem("cannot be reached", ui.dialog);
  });

  test("is shown one customer's usage, also where two share a name or have no org", async (t) => {
    const [org, alone] = [await server.client({ org: "twin" }), await server.client({ sub: "twin", org: undefined })];
    await Promise.all([rested(org, "One"), rested(org, "Two"), rested(alone, "One")]);
    await until(async () => (await operator.get("/admin/owners?search=twin")).json.owners.length === 2);
    const { ui, page } = await open(t, operator, { at: { view: "usage", org: "nobody" } });
    await page.getByText("No customer's name has that in it").waitFor();
    for (const [api, completed] of [
      [org, "2"],
      [alone, "1"],
    ]) {
      await ui.go({ view: "usage", org: "twin" });
      await page
        .locator("tr", { hasText: await ownerOf(api) })
        .getByRole("link")
        .click();
      await becomes(() => ui.pane.locator(".totals dd").first().textContent(), completed);
    }
  });
});
