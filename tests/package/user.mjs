// A user's machine: a folder outside the checkout, and a PATH with Node on it and no Rust.

import assert from "node:assert/strict";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { run, startDev } from "../deploying/commands.mjs";

const PROGRAMS = ["node", "npm", "npx", "sh", "git"];

export class User {
  home = mkdtempSync(join(tmpdir(), "a2a-edge-user-"));

  constructor() {
    const bin = join(this.home, "bin");
    mkdirSync(bin);
    for (const name of PROGRAMS) {
      const places = process.env.PATH.split(delimiter).map((dir) => join(dir, name));
      symlinkSync(places.find(existsSync), join(bin, name));
    }
    // npm needs its own settings to reach a registry. With no account, a mistake here cannot deploy anything.
    const kept = Object.entries(process.env).filter(([name]) => !/^(CLOUDFLARE_|CF_|TOKEN$|JWT_SECRET$)/.test(name));
    this.env = {
      ...Object.fromEntries(kept),
      PATH: bin,
      XDG_CONFIG_HOME: join(this.home, "config"),
      WRANGLER_SEND_METRICS: "false",
      WRANGLER_HIDE_BANNER: "true",
      npm_config_prefer_offline: "true",
      npm_config_audit: "false",
      npm_config_fund: "false",
    };
  }

  path(...parts) {
    return join(this.home, ...parts);
  }

  json(...parts) {
    return JSON.parse(readFileSync(this.path(...parts), "utf8"));
  }

  /** Runs a command in a folder of the user's, and gives how it ended. */
  try(dir, command, env) {
    return run(command, { cwd: this.path(dir), env: { ...this.env, ...env } });
  }

  /** The same for one that must succeed. It gives the standard output. */
  async run(dir, command, env) {
    const { code, stdout, output } = await this.try(dir, command, env);
    assert.equal(code, 0, `${command.join(" ")}\n${output}`);
    return stdout;
  }

  /** The command that a folder has installed. It is what `npx a2a-edge` finds, and starts sooner. */
  command(dir) {
    return this.path(dir, "node_modules/.bin/a2a-edge");
  }

  async dev(t, dir) {
    const dev = await startDev([this.command(dir), "dev"], { cwd: this.path(dir), env: this.env });
    t.after(dev.stop);
    return dev;
  }

  remove() {
    rmSync(this.home, { recursive: true, force: true });
  }
}
