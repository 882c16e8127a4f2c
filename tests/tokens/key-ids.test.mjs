// With no org, a key's tasks are kept under its id and a token's under its sub. The two must never meet.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { describe, test } from "node:test";
import { Client, restError, restTask, serve, taskRequests, until } from "../harness/index.mjs";

const keyOf = (id) => `a2a_key_of_${id}`;

function entry(id, fields) {
  const sha256 = createHash("sha256").update(keyOf(id)).digest("hex");
  return { id, sha256, scopes: ["discovery", "purchase"], ...fields };
}

async function signIn({ url }, id) {
  return new Client(url, (await new Client(url).post("/v1/auth/token", { api_key: keyOf(id) })).json.access_token);
}

const server = await serve({ vars: { API_KEYS: [entry("ci"), entry("build", { org: "acme" })] } });
const ci = await signIn(server, "ci");
const task = await ci.waiting(await ci.submit("/ask"));
const path = `/a2a/tasks/${task.id}`;

describe("a key with no org", { concurrency: true }, () => {
  for (const org of [undefined, null, ""]) {
    test(`is closed to a token with its id as sub, and ${JSON.stringify(org)} as org`, async () => {
      const namesake = await server.client({ sub: "ci", org });
      for (const [name, request] of Object.entries(taskRequests(namesake, task.id))) {
        assert.equal((await request()).status, 401, name);
      }
      restError(await namesake.get("/a2a/tasks"), 401);
      assert.deepEqual(restTask(await ci.get(path)), task);
    });
  }

  test("is closed to an org of its name", async () => {
    for (const sub of ["ci", "someone"]) restError(await (await server.client({ sub, org: "ci" })).get(path), 404);
  });

  test("keeps its tasks when its secret is replaced", async (t) => {
    const own = await serve({ vars: { API_KEYS: [entry("ci")] } }, t);
    const id = await (await signIn(own, "ci")).submit("Hello");
    await own.restart({ vars: { API_KEYS: [{ ...entry("next"), id: "ci" }] } });
    assert.equal((await (await signIn(own, "next")).finished(id)).status, "completed");
  });
});

test("a token may share its sub with a key that has an org, and sees none of that org's tasks", async () => {
  const id = await (await signIn(server, "build")).submit("Hello");
  const namesake = await server.client({ sub: "build" });
  restError(await namesake.get(`/a2a/tasks/${id}`), 404);
  assert.equal((await namesake.finished(await namesake.submit("Hello"))).status, "completed");
});

for (const [what, orgs] of [
  ["no org", []],
  ["different orgs", ["acme", "globex"]],
]) {
  test(`two keys with one id and ${what} are a bad setting`, async (t) => {
    const API_KEYS = [entry("ci", { org: orgs[0] }), { ...entry("other", { org: orgs[1] }), id: "ci" }];
    const own = await serve({ vars: { API_KEYS } }, t);
    const reply = await new Client(own.url).post("/v1/auth/token", { api_key: keyOf("ci") });
    assert.ok(reply.status >= 500 && reply.text.includes("API_KEYS"), reply.text);
    await until(() => /"bad_setting".*API_KEYS\[1\]\.id/.test(own.logs()));
  });
}
