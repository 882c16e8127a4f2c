// The settings and the code in docs/agents*.md can be pasted as they are.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { parse } from "smol-toml";
import { root, startServer } from "../harness/index.mjs";

test("the Worker accepts every agent in docs/agents*.md", async (t) => {
  const paths = ["docs/agents.md", "docs/agents-openai.md", "docs/agents-a2a.md", "docs/agents-http.md"];
  const page = paths.map((path) => readFileSync(join(root, path), "utf8")).join("\n");
  const blocks = [...page.matchAll(/^```toml\n(.*?)^```$/gms)].map(([, block]) => block);
  const { vars, services } = parse(blocks.join("\n"));
  const agents = Object.values(vars.AGENTS);
  assert.deepEqual(new Set(agents.map(({ kind }) => kind)), new Set(["openai", "a2a", "http"]));

  const secrets = agents.filter((agent) => agent.token_secret).map((agent) => [agent.token_secret, "secret"]);
  const worker = "export default { fetch: () => new Response() };";
  const server = await startServer({
    vars: { ...vars, ...Object.fromEntries(secrets) },
    services: Object.fromEntries(services.map(({ binding }) => [binding, worker])),
  });
  t.after(() => server.stop());
  // The health check reads every setting, and calls no agent.
  assert.equal((await fetch(`${server.url}/healthz`)).status, 200, server.logs());
});

test("the Rust in docs/agents-rust.md is from the examples, which cargo test compiles", () => {
  const read = (path) => readFileSync(join(root, "docs", path), "utf8");
  const unindented = (code) => code.replace(/^ +/gm, "");
  const blocks = [...read("agents-rust.md").matchAll(/^```rust\n(.*?)^```$/gms)].map(([, block]) => block);
  assert.equal(blocks.length, 2);
  assert.equal(blocks[0], read("examples/shout.rs"));
  assert.ok(unindented(read("examples/glossary.rs")).includes(unindented(blocks[1])), blocks[1]);
});

test("the manual does not name the model that Workers AI has retired", () => {
  const pages = readdirSync(join(root, "docs")).filter((name) => name.endsWith(".md"));
  for (const path of ["README.md", ...pages.map((name) => `docs/${name}`)]) {
    assert.doesNotMatch(readFileSync(join(root, path), "utf8"), /@cf\/meta\/llama-3\.1-8b-instruct(?!-)/, path);
  }
});
