// Every screen passes axe-core, on a desktop and on a phone, in light and in dark, and none is wider than the screen.

import assert from "node:assert/strict";
import { test } from "node:test";
import axe from "axe-core";
import { DESKTOP, PHONE } from "./browser.mjs";
import { tour } from "./tour.mjs";

/** Runs in the page. */
async function inspect() {
  const { violations } = await window.axe.run({ preload: false, resultTypes: ["violations"] });
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  const findings = serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html.slice(0, 200)}`));
  for (const element of document.querySelectorAll("#root *")) {
    const isTooWide = element.getBoundingClientRect().right > innerWidth + 1;
    if (isTooWide) findings.push(`too wide: ${element.outerHTML.slice(0, 100)}`);
  }
  const isDark = Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)) < 128;
  if (isDark !== matchMedia("(prefers-color-scheme: dark)").matches) findings.push("the wrong colours");
  return findings;
}

test("every screen is accessible, and fits", async (t) => {
  const findings = [];
  await tour(t, async (name, page) => {
    // The operator's screens share these two states.
    if (/^(agents|failures|keys|customers)-(loading|error)$/.test(name)) return;
    if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
    for (const [viewport, colorScheme] of [
      [PHONE, "dark"],
      [DESKTOP, "light"],
    ]) {
      await Promise.all([page.setViewportSize(viewport), page.emulateMedia({ colorScheme })]);
      for (const finding of await page.evaluate(inspect)) findings.push(`${name}, ${colorScheme}: ${finding}`);
    }
  });
  assert.deepEqual(findings, []);
});
