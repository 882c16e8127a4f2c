// An overloaded object is 503 with Retry-After in every dialect, and is not asked again.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { build } from "esbuild";
import { agnoMessage, restSend, root, startServer, until, userMessage } from "../harness/index.mjs";

const id = randomUUID();

const REQUESTS = {
  "REST poll": (api) => api.get(`/a2a/tasks/${id}`),
  "REST send": (api) => api.post("/a2a/tasks", restSend("Hello")),
  "REST list": (api) => api.get("/a2a/tasks"),
  "AgentOS send": (api) => api.agentOs("message:send", { message: agnoMessage("Hello") }),
  "JSON-RPC poll": (api) => api.rpc("echo", "GetTask", { id }),
  "JSON-RPC 0.3 cancel": (api) => api.rpc("echo", "tasks/cancel", { id }),
  "HTTP+JSON stream": (api) => api.post("/a2a/agents/echo/message:stream", { message: userMessage("Hello") }),
};

let server, api;

before(async () => {
  const dir = mkdtempSync(join(tmpdir(), "a2a-edge-overload-"));
  await build({
    entryPoints: [join(import.meta.dirname, "overloaded.mjs")],
    outfile: join(dir, "index.js"),
    bundle: true,
    format: "esm",
    external: ["cloudflare:*", "*.wasm"],
  });
  cpSync(join(root, "build/index_bg.wasm"), join(dir, "index_bg.wasm"));
  server = await startServer({ build: dir });
  rmSync(dir, { recursive: true });
  api = await server.client();
  // An owner's first send also asks whether they have an allowance.
  await REQUESTS["REST send"](api);
});
after(() => server.stop());

for (const [name, request] of Object.entries(REQUESTS)) {
  test(name, async () => {
    const before = (await api.get("/calls")).json;
    const reply = await request(api);
    assert.equal(reply.status, 503, reply.text);
    assert.match(reply.headers.get("retry-after"), /^[1-9]\d*$/);
    assert.equal((await api.get("/calls")).json, before + 1);

    const requestId = reply.headers.get("x-request-id");
    const line = await until(() => server.logEntries().find((entry) => entry.request_id === requestId));
    assert.equal(line.event, "server_error");
    assert.match(line.cause, /overloaded/);
  });
}

test("the log names the task of a poll that failed, and none for a list", async () => {
  const healthy = { headers: { "x-healthy": "TASKS INDEX" } };
  const { id } = (await api.post("/a2a/tasks", restSend("/ask"), healthy)).json;
  await until(async () => (await api.get("/a2a/tasks", healthy)).json.tasks.length > 0);
  for (const [path, named] of [
    [`/a2a/tasks/${id}`, id],
    ["/a2a/tasks", undefined],
  ]) {
    const reply = await api.get(path, { headers: { "x-healthy": "INDEX" } });
    assert.equal(reply.status, 503, reply.text);
    const line = await until(() => server.logEntries().find((entry) => entry.request_id === reply.json.request_id));
    assert.equal(line.task_id, named);
  }
});
