// An answer is shown once, with its chunks joined and its separate parts apart, live and after a reload.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { startPuppet, startServer, until } from "../harness/index.mjs";
import { launch, openConsole } from "./browser.mjs";

let server, browser, puppet;

before(async () => {
  puppet = await startPuppet();
  [server, browser] = await Promise.all([startServer({ vars: { AGENTS: puppet.agents } }), launch()]);
});
after(() => Promise.all([browser.close(), server.stop(), puppet.close()]));

/** The console, following a task whose agent the test plays. */
async function follow(t) {
  const api = await server.client({ org: t.name });
  const turn = await puppet.turn(await api.submit("work", { skill: "puppet" }));
  const ui = await openConsole(t, browser, server);
  await ui.signIn(api.token);
  await ui.rows.first().click();
  await ui.state("Working");
  return { ui, turn };
}

function reads(ui, paragraphs) {
  return until(async () => {
    assert.deepEqual(await ui.thread.locator("article:not(.user) p").allTextContents(), paragraphs);
    return true;
  });
}

async function endsAs(ui, paragraphs) {
  await ui.state("Completed");
  await ui.thread.locator(".progress").waitFor({ state: "detached" });
  await reads(ui, paragraphs);
  await ui.page.reload();
  await ui.state("Completed");
  await reads(ui, paragraphs);
}

for (const [ending, closing, shown] of [
  ["no closing message", undefined, []],
  ["a closing message that repeats them", "The ferry leaves.", []],
  ["a closing message that is one of their words", "ferry", ["ferry"]],
  ["a closing message of its own", "Have a good trip.", ["Have a good trip."]],
]) {
  test(`chunks with ${ending} read as one text, once`, async (t) => {
    const { ui, turn } = await follow(t);
    for (const text of ["The fer", "ry leaves."]) await turn.append(text);
    await reads(ui, ["The ferry leaves."]);
    await turn.complete(closing);
    await endsAs(ui, ["The ferry leaves.", ...shown]);
  });
}

test("separate text parts stay apart, and a chunk joins only the last", async (t) => {
  const { ui, turn } = await follow(t);
  await turn.update({ artifacts: [{ artifactId: "answer", parts: [{ text: "Total: 12" }, { text: "34 skip" }] }] });
  await reads(ui, ["Total: 12", "34 skip"]);
  await turn.append("ped");
  await reads(ui, ["Total: 12", "34 skipped"]);
  await turn.complete();
  await endsAs(ui, ["Total: 12", "34 skipped"]);
});
