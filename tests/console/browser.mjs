// Chromium, and pages that fail their test on a script error, a policy violation or a request to another host.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

export function launch() {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** Opens the console for the length of a test. `options` are those of a Playwright context. */
export async function openConsole(t, browser, server, options) {
  // With no GPU, an animation would keep a core busy.
  const context = await browser.newContext({
    viewport: { width: 1100, height: 700 },
    reducedMotion: "reduce",
    ...options,
  });
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => faults.push(`A script opened a dialog: ${dialog.message()}`) && dialog.dismiss());
  page.on("console", (line) => /Content.Security.Policy/i.test(line.text()) && faults.push(line.text()));
  page.on("request", (request) => request.url().startsWith(`${server.url}/`) || faults.push(request.url()));
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(`${server.url}/`);
  return new ConsolePage(page);
}

class ConsolePage {
  constructor(page) {
    this.page = page;
    this.thread = page.getByRole("region", { name: "Conversation" });
    this.rows = page.getByRole("navigation").getByRole("listitem");
    this.message = page.getByRole("textbox", { name: "Message" });
  }

  button(name) {
    return this.page.getByRole("button", { name, exact: true });
  }

  async signIn(credential) {
    await this.page.getByLabel("Token or API key").fill(credential);
    await this.button("Connect").click();
  }

  async send(text) {
    await this.message.fill(text);
    await this.button("Send").click();
  }

  /** Waits for the open task to be in a state. */
  state(label) {
    return this.page.getByRole("main").getByRole("status").getByText(label).waitFor();
  }

  /** Waits for the conversation to show a text. */
  shows(text) {
    return this.thread.getByText(text).first().waitFor();
  }

  problem(text) {
    return this.page.getByRole("alert").getByText(text).waitFor();
  }
}
