// Erasing an owner: all of their tasks and keys, whatever races with it, and nothing else.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { describe, test } from "node:test";
import {
  Client,
  listen,
  LONG_SLEEP,
  repeat,
  restError,
  restTask,
  storedText,
  until,
  userMessage,
} from "../harness/index.mjs";
import { as, REPORTED, run, serveOffice } from "./office.mjs";

/** Stands in every message of the owner who is erased. */
const MARK = "marked for erasure";
const marked = { metadata: { note: MARK } };

function isErased(server) {
  return until(() => !storedText(server).includes(MARK), { timeout: 60_000, interval: 500 });
}

function isUnlisted(operator, owner) {
  return until(async () => (await operator.all("owners", { owner })).length === 0, REPORTED);
}

describe("an erasure", { concurrency: true }, () => {
  test("takes the owner's keys, tasks and failures, keeps their usage, and lets them start afresh", async (t) => {
    const AGENTS = { echo: { kind: "echo" }, capped: { kind: "echo", max_concurrency: 1, ordered: true } };
    const { server, operator } = await serveOffice({ cache: true, vars: { AGENTS, DEFAULT_AGENT: "echo" } }, t);
    const [acme, other] = await Promise.all(["acme", "other"].map((org) => operator.customer(org)));
    const ids = [await run(acme.api, "Hello", marked), await run(acme.api, "/fail", marked)];
    ids.push((await acme.api.waiting(await acme.api.submit("/ask", marked))).id);
    const inLine = { ...marked, skill: "capped", context_id: "one" };
    ids.push(...(await repeat(3, () => acme.api.submit(LONG_SLEEP, inLine))));
    const behind = await other.api.submit("Hello", { skill: "capped" });
    const [kept, sleeping] = [await run(other.api, "/fail"), await other.api.submit(LONG_SLEEP)];
    await until(async () => (await operator.all("failures")).length === 2, REPORTED);

    await operator.erase(acme.owner);
    restError(await acme.api.get("/a2a/tasks"), 401);
    await Promise.all([isErased(server), isUnlisted(operator, acme.owner)]);
    const colleague = await server.client({ org: "acme" });
    for (const id of ids) restError(await colleague.get(`/a2a/tasks/${id}`), 404);
    assert.deepEqual((await operator.get("/a2a/tasks", as(acme.owner))).json.tasks, []);
    for (const name of ["keys", "owners", "failures"]) {
      assert.deepEqual([name, (await operator.all(name)).map(({ org }) => org)], [name, ["other"]]);
    }
    assert.equal((await other.api.finished(behind)).status, "completed");
    assert.equal(restTask(await other.api.get(`/a2a/tasks/${sleeping}`)).status, "working");
    restTask(await other.api.get(`/a2a/tasks/${kept}`));

    const afresh = await operator.customer("acme");
    const fresh = [await run(afresh.api, "Hello"), await run(colleague, "Hello")];
    await operator.reachesTotals({ org: "acme" }, { completed: 3, failed: 1, cancelled: 4 });
    for (const id of fresh) restTask(await colleague.get(`/a2a/tasks/${id}`));
    assert.equal((await operator.all("owners", { org: "acme" })).length, 1);
  });

  test("reaches tasks that report late, and those that a revoked key still sends elsewhere", async (t) => {
    const { server, operator, faults } = await serveOffice({ edges: 2 }, t);
    const { key, owner } = await operator.makeKey("acme");
    const [far, colleague] = [new Client(server.urls[1], key), await server.client({ org: "acme" })];
    await run(far, "Hello", marked);
    await faults({ INDEX: "down" });
    const unreported = [await run(colleague, "/fail", marked), await colleague.submit(LONG_SLEEP, marked)];
    // They now sleep for a second before they try again.
    await until(() => unreported.every((id) => server.logEntries().some((line) => line.task_id === id && line.target)));
    await faults({ INDEX: null });
    await operator.erase(owner);
    await far.submit(LONG_SLEEP, marked);
    await isErased(server);
    await operator.reachesTotals({ org: "acme" }, { completed: 1, failed: 1, cancelled: 2 });
    for (const name of ["owners", "failures"]) assert.deepEqual(await operator.all(name), []);
  });

  test("is logged as done only once a revoked key's last task is on the bill", async (t) => {
    const { server, operator, faults } = await serveOffice({ edges: 2 }, t);
    const { key, owner } = await operator.makeKey("acme");
    const far = new Client(server.urls[1], key);
    await far.submit(LONG_SLEEP);
    await operator.erase(owner);
    await isUnlisted(operator, owner);
    const isLogged = () => server.logEntries().some(({ event }) => event === "owner_erased");
    await faults({ clockShift: 45_000 });
    await far.submit(LONG_SLEEP);
    assert.equal(isLogged(), false);
    await until(isLogged, REPORTED);
    assert.equal((await operator.totals({ owner })).cancelled, 2);
  });

  test("that is cut by a kill finishes by itself", async (t) => {
    const { server, operator, faults } = await serveOffice({}, t);
    const api = await server.client({ sub: "ann@example.com" });
    await repeat(30, (index) => api.submit(index % 2 ? "Hello" : LONG_SLEEP, marked));
    const [{ owner }] = await until(
      async () => (await operator.all("owners")).length && operator.all("owners"),
      REPORTED,
    );
    await faults({ TASKS: "down" });
    await operator.erase(owner);
    await until(async () => (await operator.all("owners"))[0].erasing, REPORTED);
    assert.ok(storedText(server).includes(MARK));
    await server.restart();
    await Promise.all([isErased(server), isUnlisted(operator, owner)]);
    for (const className of ["IndexObject", "DirectoryObject"])
      assert.ok(!storedText(server, className).includes("ann@"));
    await operator.reachesTotals({}, { completed: 15, cancelled: 15 });
    assert.equal((await operator.all("usage"))[0].sub, undefined);
  });

  test("reaches a task past its retention that a webhook still holds on to", async (t) => {
    const receiver = await listen((_request, response) => response.writeHead(500).end());
    t.after(receiver.close);
    const vars = { RETENTION_SECONDS: 0.5, WEBHOOK_ALLOW_HOSTS: [receiver.host] };
    const { server, operator } = await serveOffice({ vars }, t);
    const { api, owner } = await operator.customer("acme");
    const configuration = { taskPushNotificationConfig: { url: receiver.url } };
    await api.a2a("echo").request("SendMessage", { message: userMessage(MARK), configuration });
    await until(() => server.storage().some(({ tables }) => tables.lingering?.length === 1), { interval: 250 });
    assert.ok(storedText(server).includes(MARK));
    await operator.erase(owner);
    await isErased(server);
  });

  test("leaves no agent's quotation of a message", async (t) => {
    const agent = await listen((_request, response) => response.writeHead(400).end(`Cannot read "${MARK}"`));
    t.after(agent.close);
    const { server, operator } = await serveOffice(
      { vars: { AGENTS: { picky: { kind: "http", url: agent.url } } } },
      t,
    );
    const { api, owner } = await operator.customer("acme");
    assert.ok((await api.finished(await api.submit(MARK))).attempts.last_error.includes(MARK));
    await operator.erase(owner);
    await isErased(server);
  });

  test("takes a known owner's id, and neither an org's name nor a key's id", async (t) => {
    const { operator } = await serveOffice({}, t);
    restError(await operator.delete(`/admin/owners/${randomUUID()}`), 404);
    const keys = [await operator.makeKey("acme"), await operator.makeKey("acme")];
    await operator.delete(`/admin/keys/${keys[0].id}`);
    for (const { id } of keys)
      assert.match(restError(await operator.delete(`/admin/owners/${id}`), 404).message, /No owner has this id/);
    assert.match(restError(await operator.delete("/admin/owners/acme"), 404).message, /\/admin\/owners\?org=/);
  });
});
