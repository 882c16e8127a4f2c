// What `wrangler deploy` would upload for each environment.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { after, before, describe, test } from "node:test";
import { Project, shippedConfig } from "./wrangler.mjs";

const ENVIRONMENTS = ["staging", "production"];
const local = `local-${randomBytes(16).toString("hex")}`;
const deployed = randomBytes(32).toString("hex");
const uploads = {};
let project;

const binding = (upload, name) => upload.metadata.bindings.find((each) => each.name === name);

before(async () => {
  // A developer's machine: local secrets in every file that wrangler reads, and local settings.
  const secrets = `JWT_SECRET=${local}\nAPI_KEYS=${local}\nLOCAL_API_KEY=${local}\n`;
  const names = [".dev.vars", ".env"].flatMap((file) => [file, ...ENVIRONMENTS.map((name) => `${file}.${name}`)]);
  project = new Project({
    files: {
      ...Object.fromEntries(names.map((name) => [name, secrets])),
      "secrets.json": JSON.stringify({ JWT_SECRET: deployed }),
    },
    edit(config) {
      config.vars.WEBHOOK_ALLOW_HOSTS = [`${local}:9000`];
      config.vars.AGENTS[local] = { kind: "echo" };
    },
  });
  [uploads.staging, uploads.production] = await Promise.all(ENVIRONMENTS.map((name) => project.dryRun(name)));
});
after(() => project.remove());

for (const name of ENVIRONMENTS) {
  describe(name, () => {
    test("has the Worker, its objects, its limits and its logs", () => {
      const { metadata, text } = uploads[name];
      assert.match(text, /Content-Type: application\/wasm/);
      assert.equal(binding(uploads[name], "TASKS").class_name, "TaskObject");
      assert.equal(binding(uploads[name], "INDEX").class_name, "IndexObject");
      assert.equal(binding(uploads[name], "DIRECTORY").class_name, "DirectoryObject");
      const classes = ["DirectoryObject", "IndexObject", "QueueObject", "TaskObject"];
      assert.deepEqual(Object.keys(metadata.exports).sort(), classes);
      for (const limit of ["SEND_LIMIT", "TOKEN_LIMIT"]) assert.equal(binding(uploads[name], limit).type, "ratelimit");
      assert.ok(metadata.compatibility_flags.includes("global_fetch_strictly_public"));
      assert.equal(metadata.observability.enabled, true);
      assert.equal(metadata.observability.logs.invocation_logs, false);
    });

    test("gets no local secret or setting", () => {
      assert.ok(!uploads[name].text.includes(local));
      assert.equal(binding(uploads[name], "WEBHOOK_ALLOW_HOSTS"), undefined);
    });

    test("needs a JWT_SECRET, and has no secret in its variables", () => {
      assert.deepEqual(binding(uploads[name], "JWT_SECRET"), { name: "JWT_SECRET", type: "inherit" });
      for (const secret of ["JWT_SECRET_PREVIOUS", "API_KEYS"]) assert.equal(binding(uploads[name], secret), undefined);
    });
  });
}

test("a first deploy takes its secrets from a file", async () => {
  const upload = await project.dryRun("production", "--secrets-file", "secrets.json");
  assert.deepEqual(binding(upload, "JWT_SECRET"), { name: "JWT_SECRET", type: "secret_text", text: deployed });
  assert.ok(!upload.text.includes(local));
});

test("no two environments share a rate limit's counters", () => {
  const config = shippedConfig();
  const ids = [config, ...Object.values(config.env)].flatMap((each) =>
    each.ratelimits.map((limit) => limit.namespace_id),
  );
  assert.equal(new Set(ids).size, ids.length);
});
