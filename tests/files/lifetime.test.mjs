// A file lasts as long as a task of its owner's names it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { startPuppet, until } from "../harness/index.mjs";
import { download, exists, filesOf, gone, post, remove, restFile, send, upload } from "./files.mjs";
import { DAY_MS, stage } from "./stage.mjs";

const WAIT = { headers: { prefer: "wait=60" } };

const holds = (server, sizes) => until(() => (assert.deepEqual(server.bucketSizes(), sizes), true));

test("a file goes with the last task that names it, and a send that names it then is refused", async (t) => {
  const { server, client } = await stage(t);
  const api = await client();
  const [shared, single] = [await upload(api, "shared"), await upload(api, "one")];
  const first = await send(api, "echo", "First", [shared, single]);
  const second = await send(api, "echo", "Second", [{ ...shared, url: `${shared.url}?download=1` }]);
  await remove(api, first);
  await holds(server, [6]);
  await remove(api, second);
  await holds(server, []);

  const refused = await api.post("/a2a/tasks", {
    skill: "echo",
    messages: [{ role: "user", parts: [restFile(shared)] }],
  });
  assert.equal(refused.status, 400);
  assert.match(refused.json.message, /file that is gone/);
  const elsewhere = { ...shared, url: shared.url.replace(server.url, "https://staging.example") };
  assert.equal((await send(api, "echo", "Third", [elsewhere])).status, "completed");
});

test("an answer to a question, and an agent's update, keep the files that they name", async (t) => {
  const puppet = await startPuppet();
  t.after(puppet.close);
  const { server, client, travel } = await stage(t, { AGENTS: puppet.agents });
  const api = await client();
  const [answered, named, replaced, unused] = await Promise.all(
    ["1", "22", "333", "4444"].map((bytes) => upload(api, bytes)),
  );
  const asked = await send(api, "echo", "/ask");
  await api.post(`/a2a/tasks/${asked.id}/messages`, { parts: [restFile(answered)] }, WAIT);
  const turn = await puppet.turn(await api.submit("Go", { skill: "puppet" }));
  await turn.update({ artifacts: [{ artifactId: "report", parts: [replaced] }] });
  await turn.update({ state: "completed", artifacts: [{ artifactId: "report", parts: [named] }] });

  await travel(DAY_MS - 60_000);
  assert.ok(await exists(unused));
  await travel(120_000);
  await holds(server, [1, 2]);
  await travel(400 * DAY_MS);
  assert.deepEqual([await exists(answered), await exists(named)], [true, true]);
});

test("retention takes a task's files, also one that its agent never named", async (t) => {
  const { server, client } = await stage(t, { RETENTION_SECONDS: "1" });
  const api = await client();
  filesOf(await send(api, "drafter", "7", [await upload(api, "x")]));
  await holds(server, []);
});

test("a step's upload lasts through a wait of days", async (t) => {
  const { client, travel } = await stage(t);
  const api = await client();
  const { id } = await send(api, "asker", "Go");
  const unused = await upload(api, "x");
  await travel(3 * DAY_MS);
  await gone(unused);
  const done = await api.post(`/a2a/tasks/${id}/messages`, { parts: [{ text: "Yes" }] }, WAIT);
  assert.equal(String(await download(filesOf(done.json)[0])), "kept for days");
});

test("a retry keeps the files of its message and of its steps, once the old task is deleted", async (t) => {
  const { server, client, travel } = await stage(t);
  const api = await client();
  const [given, unused] = [await upload(api, "given"), await upload(api, "x")];
  const failed = await send(api, "unlucky", "Go", [given]);
  await travel(3 * DAY_MS);
  await gone(unused);
  const again = (await api.post(`/a2a/tasks/${failed.id}/retry`, {}, WAIT)).json;
  // The restart has made the agent forget that it had failed.
  const done = (await api.post(`/a2a/tasks/${again.id}/retry`, {}, WAIT)).json;
  const witness = await upload(api, "x");
  for (const task of [failed, again, await send(api, "echo", "Witness", [witness])]) await remove(api, task);
  await gone(witness);
  assert.equal(String(await download(filesOf(done)[0])), "from the first task");
  assert.ok(await exists(given));
  await remove(api, done);
  await holds(server, []);
});

test("another owner can neither keep a file alive nor end it", async (t) => {
  const { server, client, travel } = await stage(t);
  const [owner, other] = [await client({ org: "owner" }), await client({ org: "other" })];
  const [kept, deleted, unused] = await Promise.all(["1", "22", "333"].map((bytes) => upload(owner, bytes)));
  await send(owner, "echo", "Mine", [kept]);
  await send(other, "echo", "Keep them", [deleted, unused, await upload(other, "4444")]);
  await remove(other, await send(other, "echo", "End it", [kept]));
  await remove(owner, await send(owner, "echo", "Mine", [deleted]));
  await holds(server, [1, 3, 4]);
  await travel(2 * DAY_MS);
  await holds(server, [1, 4]);
});

test("an erasure takes every file of its owner, also one that is on its way, and no later one", async (t) => {
  const { server, client } = await stage(t);
  const [api, other, operator] = await Promise.all(
    [{ org: "acme" }, { org: "other" }, { scope: "edge:operate" }].map(client),
  );
  await upload(other, "1");
  await upload(api, "unused");
  await send(api, "drafter", "7", [await upload(api, "named")]);
  const { readable, writable } = new TransformStream();
  const late = post(api, readable, { headers: { "content-length": "20000" } });
  const writer = writable.getWriter();
  await writer.write(new Uint8Array(10_000));
  await until(() => server.storage().some(({ tables }) => tables.files?.some((file) => file.lands_by)));

  const { owner } = (await api.get("/a2a/agents")).json.caller;
  assert.equal((await operator.delete(`/admin/owners/${owner}`)).status, 202);
  await holds(server, [1]);
  await writer.write(new Uint8Array(10_000));
  await writer.close();
  assert.equal((await late).status, 409);
  await upload(api, "22");
  await holds(server, [1, 2]);
});

test("no log line holds a file's URL, and no index does", async (t) => {
  const { server, client } = await stage(t);
  const api = await client();
  const file = await upload(api, "x", { name: "private.pdf" });
  assert.equal((await send(api, "loud", "Go", [file])).status, "failed");
  await download(file);
  await until(() => server.logs().includes("[hidden]"));
  assert.doesNotMatch(server.logs(), /[0-9a-f]{24}/);
  const indexes = JSON.stringify(server.storage().filter(({ className }) => className !== "TaskObject"));
  for (const secret of [file.url.slice(-64, -48), "private.pdf"])
    assert.ok(!(server.logs() + indexes).includes(secret));
});

test("behind PUBLIC_URL too, a file that is gone is refused", async (t) => {
  const { server, client } = await stage(t, { PUBLIC_URL: "https://tasks.example" });
  const api = await client();
  const file = await upload(api, "x");
  await remove(api, await send(api, "echo", "First", [file]));
  await holds(server, []);
  const again = await api.post("/a2a/tasks", { skill: "echo", messages: [{ role: "user", parts: [restFile(file)] }] });
  assert.match(again.json.message, /file that is gone/);
});

test("an update that comes too late holds nothing", async (t) => {
  const puppet = await startPuppet();
  t.after(puppet.close);
  const { server, client } = await stage(t, { AGENTS: puppet.agents });
  const api = await client();
  const [named, late] = [await upload(api, "1"), await upload(api, "22")];
  const turn = await puppet.turn(await api.submit("Go", { skill: "puppet" }));
  await turn.update({ state: "completed", artifacts: [{ parts: [named] }] });
  assert.equal((await turn.post({ artifacts: [{ parts: [late] }] })).status, 409);
  await remove(api, { id: turn.taskId });
  await holds(server, [2]);
});
