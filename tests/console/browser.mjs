// Chromium, and pages that fail their test on a script error, a policy violation or a request to another host.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";
import { until } from "../harness/index.mjs";

export const DESKTOP = { width: 1100, height: 700 };
export const PHONE = { width: 360, height: 700 };

export function launch() {
  // The shell is the same engine without a browser's windows, which cost more than the tests in them.
  const lookUp = "command -v chromium-headless-shell || command -v chromium";
  const executablePath = execFileSync("sh", ["-c", lookUp], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/**
 * Opens the console at `origin` for the length of a test. With a `token` it starts signed in, and `at` holds
 * the fields of its address. Other options are those of a Playwright context.
 */
export async function openConsole(t, browser, origin, { token, at, ...options } = {}) {
  // With no GPU, an animation would keep a core busy.
  const context = await browser.newContext({ viewport: DESKTOP, reducedMotion: "reduce", ...options });
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => faults.push(`A script opened a dialog: ${dialog.message()}`) && dialog.dismiss());
  page.on("console", (line) => /Content.Security.Policy/i.test(line.text()) && faults.push(line.text()));
  page.on("request", (request) => new URL(request.url()).origin === origin || faults.push(request.url()));
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  if (token) await page.addInitScript((token) => void (sessionStorage.token ??= token), token);
  await page.goto(at ? `${origin}/console#${new URLSearchParams(at)}` : `${origin}/`);
  return new ConsolePage(page);
}

/** Waits until `read` gives what is expected. */
export function becomes(read, expected) {
  return until(
    async () => {
      assert.deepEqual(await read(), expected);
      return true;
    },
    { interval: 100 },
  );
}

class ConsolePage {
  constructor(page) {
    this.page = page;
    this.pane = page.getByRole("main");
    this.thread = page.getByRole("region", { name: "Conversation" });
    this.rows = page.locator(".rows li");
    this.message = page.getByRole("textbox", { name: "Message" });
    this.dialog = page.getByRole("dialog");
  }

  button(name) {
    return this.page.getByRole("button", { name, exact: true });
  }

  link(name) {
    return this.page.getByRole("link", { name, exact: true });
  }

  row(title) {
    return this.rows.filter({ has: this.page.getByText(title, { exact: true }) }).getByRole("link");
  }

  /** A field of the address. */
  field(name) {
    return this.page.evaluate((name) => new URLSearchParams(location.hash.slice(1)).get(name), name);
  }

  /** Goes to another address, as a link would. */
  go(fields) {
    return this.page.evaluate((hash) => void (location.hash = hash), String(new URLSearchParams(fields)));
  }

  /** Has the console ask the server now, as it does when the network comes back. */
  wake() {
    return this.page.evaluate(() => void dispatchEvent(new Event("online")));
  }

  async signIn(credential) {
    await this.page.getByLabel("Token or API key").fill(credential);
    await this.button("Connect").click();
  }

  async send(text, label = "Send") {
    await this.message.fill(text);
    await this.button(label).click();
  }

  /** Picks a customer on an operator's screen, by part of their name. */
  async pick(name, part = name) {
    await this.page.getByLabel("Find a customer").fill(part);
    await this.page.keyboard.press("Enter");
    await this.page.getByRole("table", { name: "Customers" }).getByRole("link", { name, exact: true }).click();
    await this.link("All customers").waitFor();
  }

  /** Waits for the open task to be in a state. */
  state(label) {
    return this.pane.getByRole("status").getByText(label, { exact: true }).waitFor();
  }

  /** Waits for the conversation to show a text. */
  shows(text) {
    return this.thread.getByText(text).first().waitFor();
  }

  /** Waits for the conversation to have these texts and no others. */
  reads(texts) {
    return becomes(() => this.thread.locator(".text").allTextContents(), texts);
  }

  lists(titles) {
    return becomes(() => this.rows.locator("b").allTextContents(), titles);
  }

  holds(draft) {
    return becomes(() => this.message.inputValue(), draft);
  }

  problem(text, within = this.page) {
    return within.getByRole("alert").filter({ hasText: text }).first().waitFor();
  }

  hasFocus(locator) {
    return becomes(() => locator.evaluate((node) => node === document.activeElement), true);
  }

  /** Presses a key until a control has the focus, and gives the number of presses. */
  async tabTo(locator, key = "Tab") {
    for (let presses = 1; presses <= 60; presses += 1) {
      await this.page.keyboard.press(key);
      if (await locator.evaluate((node) => node === document.activeElement)) return presses;
    }
    throw new Error(`${key} does not reach ${locator}`);
  }

  /** Types where the focus is, and presses Enter. */
  async enter(text) {
    if (text) await this.page.keyboard.insertText(text);
    await this.page.keyboard.press("Enter");
  }
}
