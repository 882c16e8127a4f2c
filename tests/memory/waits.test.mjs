// Requests with no token whose bodies never come.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { Client, many, serveCounted, until } from "../harness/index.mjs";
import { open } from "./calls.mjs";

test("6,000 of them keep out no caller who has a token", async (t) => {
  const { server, api, puppet } = await serveCounted(t);
  const turn = await puppet.turn(await api.submit("Work", { skill: "puppet" }));
  const stalled = [];
  t.after(() => stalled.forEach((upload) => upload.destroy()));
  function stall(index) {
    const paths = ["/v1/auth/token", "/a2a/tasks", `/a2a/callbacks/${randomUUID()}/${randomUUID()}`];
    const stranger = new Client(server.url, index % 3 === 2 ? randomUUID() : undefined);
    const upload = open(stranger, "POST", paths[index % 3], {
      headers: { "content-length": 100, "cf-connecting-ip": "192.0.2.1" },
    });
    upload.on("error", () => {}).write("{");
    stalled.push(upload);
  }
  while (stalled.length < 6000) {
    many(200, stall);
    assert.equal((await api.get("/a2a/tasks")).status, 200);
  }
  await until(async () => (await server.stats()).openRequests >= 700);

  assert.equal((await api.finished(await api.submit("Hello", { skill: "echo" }))).status, "completed");
  await turn.complete("Done.");
});
