// The main path in Firefox, which is driven by WebDriver BiDi.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { firefox } from "playwright-core";
import { serve } from "../harness/index.mjs";
import { openConsole } from "./browser.mjs";

/** Firefox has no command to set these. */
const UNEMULATED = { colorScheme: null, contrast: null, forcedColors: null, reducedMotion: null };

test("in Firefox a caller signs in, answers a question, and reads Markdown and the timeline", async (t) => {
  const server = await serve({}, t);
  const executablePath = execFileSync("sh", ["-c", "command -v firefox-esr || command -v firefox"], {
    encoding: "utf8",
  }).trim();
  const browser = await firefox.launch({ channel: "moz-firefox", executablePath });
  try {
    await t.test("the main path", async (t) => {
      const ui = await openConsole(t, browser, server.url, UNEMULATED);
      await ui.signIn(await server.token());
      await ui.send("/ask");
      await ui.send("| Depot |\n|---|\n| Lyon |", "Send answer");
      await ui.state("Completed");
      assert.equal(await ui.thread.getByRole("cell").textContent(), "Lyon");
      await ui.message.fill("Kept");
      await ui.page.reload();
      await ui.holds("Kept");
      await ui.thread.getByText("Timeline").click();
      await ui.shows("Question to the caller");
    });
  } finally {
    await browser.close();
  }
});
