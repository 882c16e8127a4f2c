// scripts/smoke passes on a working deployment, and fails with the reason on a broken one.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { freePort, listen, root, startServer, until } from "../harness/index.mjs";
import { Project } from "./wrangler.mjs";

let server, handler;

function smoke(args, credentials) {
  const env = { ...process.env, TOKEN: "", ...credentials };
  return new Promise((resolve) => {
    execFile(join(root, "scripts/smoke"), args, { env }, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, output: stdout + stderr }),
    );
  });
}

before(async () => {
  handler = await listen(({ path }, response) =>
    response.writeHead(path === "/works" ? 200 : 400, { "content-type": "text/plain" }).end("Fine"),
  );
  const agent = (path) => ({ kind: "http", url: handler.url + path });
  server = await startServer({
    vars: { AGENTS: { works: agent("/works"), broken: agent("/broken") }, DEFAULT_AGENT: "works" },
  });
});
after(() => Promise.all([server.stop(), handler.close()]));

test("passes on wrangler's local server, with the shipped settings", async (t) => {
  const JWT_SECRET = randomBytes(32).toString("hex");
  const project = new Project({ files: { ".dev.vars": `JWT_SECRET=${JWT_SECRET}` } });
  t.after(() => project.remove());
  const { code, output } = await smoke([await project.serve(), "--wait", "30"], { JWT_SECRET });
  assert.equal(code, 0, output);
  for (const dialect of ["REST", "AgentOS", "1.0 JSON-RPC", "0.3 JSON-RPC", "1.0 HTTP+JSON"]) {
    assert.ok(output.includes(dialect), output);
  }
  assert.ok(!output.includes(JWT_SECRET));
});

test("uses the default agent where there is no echo, and leaves no task behind", async () => {
  const api = await server.client({ org: "with-token" });
  const { code, output } = await smoke([`${server.url}/`], { TOKEN: api.token });
  assert.equal(code, 0, output);
  assert.equal(handler.requests.filter(({ path }) => path === "/works").length, 5);
  await until(async () => (await api.get("/a2a/tasks")).json.tasks.length === 0);
});

test("fails when tasks do not complete", async () => {
  const { code, output } = await smoke([server.url, "--agent", "broken"], { JWT_SECRET: server.secret });
  assert.equal(code, 1);
  assert.match(output, /FAIL +REST: Task \S+ is failed/);
});

test("fails on the wrong secret", async () => {
  const { code, output } = await smoke([server.url], { JWT_SECRET: "x".repeat(32) });
  assert.equal(code, 1);
  assert.match(output, /gave 401.*TOKEN_INVALID/);
});

test("fails on a bad setting, through /healthz", async (t) => {
  const misconfigured = await startServer({ vars: { RETENTION_SECONDS: "soon" } });
  t.after(() => misconfigured.stop());
  const { code, output } = await smoke([misconfigured.url], { JWT_SECRET: misconfigured.secret });
  assert.equal(code, 1);
  assert.match(output, /\/healthz gave 500/);
});

test("fails where nothing listens, and without a URL", async () => {
  const silent = await smoke([`http://127.0.0.1:${await freePort()}`], { JWT_SECRET: server.secret });
  assert.equal(silent.code, 1);
  assert.match(silent.output, /ECONNREFUSED/);
  const bare = await smoke([], {});
  assert.equal(bare.code, 2);
  assert.match(bare.output, /Usage: scripts\/smoke URL/);
});
