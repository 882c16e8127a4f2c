// /openapi.json against the running Worker: schemathesis makes the requests and judges the replies.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { Client, listen, python, startServer } from "../harness/index.mjs";

// Left out are the checks that a schema cannot satisfy: that every valid-looking request succeeds,
// and that every other one fails, when the A2A bindings must also take ProtoJSON's other spellings.
const CHECKS = [
  "not_a_server_error",
  "status_code_conformance",
  "content_type_conformance",
  "response_headers_conformance",
  "response_schema_conformance",
];

let server, receiver, api, document;

before(async () => {
  receiver = await listen();
  server = await startServer({ vars: { WEBHOOK_ALLOW_HOSTS: [receiver.host] }, bucket: true });
  api = await server.client({ scope: "discovery purchase edge:operate" });
  document = (await new Client(server.url).get("/openapi.json")).json;
});
after(() => Promise.all([server.stop(), receiver.close()]));

test("each operation is served, and needs a token exactly if it says so", async () => {
  const id = crypto.randomUUID();
  const values = { agent: "echo", id, configId: "hook", owner: "0".repeat(32), file: "console.js" };
  values.token = (await api.post("/a2a/files", {})).json.url.split("/").at(-1);
  for (const [template, { parameters: _parameters, ...operations }] of Object.entries(document.paths)) {
    const path = template.replace(/{(\w+)}/g, (_, name) => values[name]);
    for (const [method, { security, requestBody }] of Object.entries(operations)) {
      const reply = await new Client(server.url).request(method.toUpperCase(), path, requestBody && {});
      const expected = security?.length === 0 ? [200, 302, 400] : [401];
      assert.ok(expected.includes(reply.status), `${method} ${template} gave ${reply.status}: ${reply.text}`);
    }
  }
});

test("generated requests get the replies that are described", async () => {
  const ids = [crypto.randomUUID()];
  for (const text of ["Hello", "/count 3", "/fail", "Again"]) ids.push((await api.finished(await api.submit(text))).id);
  const args = [
    ...["-m", "schemathesis.cli", "run", `${server.url}/openapi.json`],
    ...["--header", `Authorization: Bearer ${api.token}`, "--checks", CHECKS.join(",")],
    ...["--seed", "1", "--generation-database", "none", "--phases", "examples,fuzzing", "--max-examples", "15"],
    ...["--max-redirects", "1", "--suppress-health-check", "all", "--warnings", "off", "--no-color"],
  ];
  const env = {
    PYTHONDONTWRITEBYTECODE: "1",
    SCHEMATHESIS_HOOKS: join(import.meta.dirname, "schemathesis_hooks.py"),
    RECEIVER_URL: `${receiver.url}/hook`,
    TASK_IDS: JSON.stringify(ids),
  };
  const { error, output } = await new Promise((resolve) => {
    execFile(python("schemathesis"), args, { cwd: server.dir, env }, (error, stdout, stderr) =>
      resolve({ error, output: stdout + stderr }),
    );
  });
  assert.ok(!error, output);
  assert.ok(receiver.requests.length > 0, "No generated webhook was accepted.");
});
