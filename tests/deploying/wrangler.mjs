// Runs the real wrangler on a copy of wrangler.toml and the built Worker, away from the checkout's own secrets.

import { execFile } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { parse, stringify } from "smol-toml";
import { root } from "../harness/index.mjs";

const WRANGLER = join(root, "node_modules/wrangler/bin/wrangler.js");

const SHIPPED = [
  "name",
  "compatibility_date",
  "compatibility_flags",
  "observability",
  "durable_objects",
  "exports",
  "ratelimits",
];

/** wrangler.toml, less what a fork makes its own: its entry file, variables, agents, secrets and other bindings. */
export function shippedConfig() {
  const config = parse(readFileSync(join(root, "wrangler.toml"), "utf8"));
  const shipped = (table) => ({
    ...Object.fromEntries(Object.entries(table).filter(([key]) => SHIPPED.includes(key))),
    vars: { AGENTS: { echo: { kind: "echo" } } },
  });
  const env = {};
  for (const [name, table] of Object.entries(config.env)) {
    const required = table.secrets?.required.filter((secret) => secret === "JWT_SECRET");
    env[name] = { ...shipped(table), secrets: { required } };
  }
  // It has no `build`, since building again would rewrite the files that other tests are reading.
  return { ...shipped(config), main: "build/index.js", env };
}

export class Project {
  /** `edit` may change the configuration. `files` are written beside it. */
  constructor({ edit = () => {}, files = {} } = {}) {
    this.dir = mkdtempSync(join(tmpdir(), "a2a-edge-wrangler-"));
    this.config = join(this.dir, "wrangler.toml");
    const config = shippedConfig();
    edit(config);
    mkdirSync(join(this.dir, "build"));
    for (const file of ["build/index.js", "build/index_bg.wasm"]) cpSync(join(root, file), join(this.dir, file));
    for (const [name, text] of Object.entries({ ...files, "wrangler.toml": stringify(config) })) {
      writeFileSync(join(this.dir, name), text);
    }
  }

  // The environment holds no account, so that a mistake in a test cannot deploy anything.
  get #options() {
    const offline = {
      CLOUDFLARE_CF_FETCH_ENABLED: "false",
      WRANGLER_SEND_METRICS: "false",
      WRANGLER_HIDE_BANNER: "true",
    };
    return { cwd: this.dir, env: { PATH: process.env.PATH, HOME: this.dir, ...offline } };
  }

  /** What a deploy would upload: the whole form as `text`, and its `metadata`. */
  async dryRun(environment, ...flags) {
    const file = join(mkdtempSync(join(this.dir, "upload-")), "form");
    const args = [WRANGLER, "deploy", "--dry-run", "--env", environment, "--outfile", file, ...flags];
    const { stderr } = await promisify(execFile)(process.execPath, args, this.#options);
    const text = readFileSync(file, "latin1");
    return { stderr, text, metadata: JSON.parse(/name="metadata"\r\n\r\n(.*)\r\n/.exec(text)[1]) };
  }

  remove() {
    rmSync(this.dir, { recursive: true, force: true });
  }
}
