// What the operator sees of owners, agents, failures and usage, and that it is exact.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, describe, test } from "node:test";
import { answer, startModel, USAGE } from "../agents/mocks/model.mjs";
import { freePort, listen, LONG_SLEEP, repeat, restError, restParts, storedText, until } from "../harness/index.mjs";
import { makeKey, startProvider } from "../tokens/provider.mjs";
import { as, REPORTED, run, serveOffice } from "./office.mjs";

const DAY = 86_400_000;
const dayOf = (time) => new Date(time).toISOString().slice(0, 10);

const model = await startModel({ fallback: answer("Yes") });
const refuser = await listen((request, response) => {
  response.writeHead(400, { "content-type": "application/json" });
  response.end(JSON.stringify({ error: `Cannot parse '${request.json.message.parts[0].text}' today` }));
});
/** Asks twice, and then refuses with all that it has been told. */
const told = [];
const gossip = await listen((request, response) => {
  told.push(request.json.message.parts[0].text);
  const asks = told.length < 3;
  response.writeHead(asks ? 200 : 400, { "content-type": "application/json" });
  response.end(JSON.stringify(asks ? { state: "input-required", text: "And?" } : { error: `No: ${told.join(", ")}.` }));
});
const provider = await startProvider("https://idp.example", [makeKey("EdDSA")]);
after(() => Promise.all([model.close(), refuser.close(), gossip.close(), provider.close()]));

const AGENTS = {
  echo: { kind: "echo" },
  idle: { kind: "echo" },
  capped: { kind: "echo", max_concurrency: 2 },
  away: { kind: "http", url: `http://127.0.0.1:${await freePort()}/` },
  refuser: { kind: "http", url: refuser.url },
  gossip: { kind: "http", url: gossip.url },
  model: model.settings,
};
const { server, operator } = await serveOffice({
  vars: { AGENTS, DEFAULT_AGENT: "echo", ISSUERS: [provider.setting] },
});

function reaches(read, expected) {
  return until(async () => (assert.deepEqual(await read(), expected), true), REPORTED);
}

async function cancelled(api) {
  const id = await api.submit(LONG_SLEEP);
  assert.equal((await api.post(`/a2a/tasks/${id}/cancel`)).status, 200);
  return id;
}

async function remove(api, id) {
  assert.equal((await api.delete(`/a2a/tasks/${id}`)).status, 202);
}

describe("the operator's views", { concurrency: true }, () => {
  test("owners are named by their org, or by their subject and issuer, in every list", async () => {
    const began = Date.now();
    const { api, owner } = await operator.customer("named");
    const outsider = await server.client();
    outsider.token = await provider.token({ sub: "ann" });
    await Promise.all([api, await server.client({ sub: "solo" }), outsider].map((each) => run(each, "/fail")));
    const names = async () => {
      const owners = await operator.all("owners", { limit: 2 });
      const wanted = owners.filter(({ org, sub }) => org === "named" || sub);
      for (const { last_seen } of wanted) assert.ok(Date.parse(last_seen) >= began, last_seen);
      return wanted.map(({ org, sub, issuer }) => [org, sub, issuer].join()).sort();
    };
    await reaches(names, [",ann,https://idp.example", ",solo,", "named,,"]);
    for (const name of ["failures", "usage"]) {
      const lines = (await operator.all(name)).filter(({ org }) => !org);
      assert.deepEqual(lines.map(({ sub, issuer }) => [sub, issuer].join()).sort(), [
        "ann,https://idp.example",
        "solo,",
      ]);
    }
    assert.deepEqual(
      (await operator.all("owners", { org: "named" })).map((each) => each.owner),
      [owner],
    );
  });

  test("an empty filter is refused, and does not show every customer", async () => {
    const queries = ["keys", "owners", "failures", "usage"].map((name) => `${name}?org=`);
    queries.push("usage?org", "usage?org=%20", "usage?org=acme&Org=", "usage?from=", "usage?to=", "failures?agent=");
    for (const query of queries) {
      assert.match(restError(await operator.get(`/admin/${query}`), 400).message, /^\w+: is empty/, query);
    }
    restError(await operator.get("/admin/agents?org=acme"), 400);
  });

  test("an org's name stays text, whatever is in it", async () => {
    const org = `o'"\\ ; -- \u0000 \n {"a":1} 😀`;
    await run(await server.client({ org }), "/fail");
    await operator.reachesTotals({ org }, { failed: 1 });
    for (const name of ["owners", "failures", "usage"]) {
      assert.deepEqual([name, (await operator.all(name, { org })).map((each) => each.org)], [name, [org]]);
    }
  });

  test("agents have their open tasks, over all owners, until those end", async () => {
    const customers = await Promise.all(["busy 1", "busy 2"].map((org) => operator.customer(org)));
    const work = [...Array(3).fill(["capped", LONG_SLEEP]), ["away", "Hello"], ["idle", "/ask"]];
    const open = [];
    for (const { api } of customers) {
      for (const [skill, text] of work) open.push([api, await api.submit(text, { skill })]);
    }
    const counts = async () => {
      const { agents } = (await operator.get("/admin/agents")).json;
      const of = (id) => agents.find((agent) => agent.id === id);
      assert.equal(of("capped").max_concurrency, 2);
      return ["capped", "away", "idle"].map(of).map((each) => [each.running, each.waiting, each.stalled, each.asking]);
    };
    await reaches(counts, [
      [2, 4, 0, 0],
      [0, 0, 2, 0],
      [0, 0, 0, 2],
    ]);
    for (const [api, id] of open) await api.post(`/a2a/tasks/${id}/cancel`);
    await reaches(counts, Array(3).fill([0, 0, 0, 0]));
  });

  test("failures come newest first, with their cause and none of their message", async () => {
    const { api, owner } = await operator.customer("failing");
    const secret = "my account number is 12345678";
    const refused = await run(api, secret, { skill: "refuser" });
    const later = await repeat(4, () => run(api, "/fail"), 1);
    await Promise.all([run(api, "Hello"), cancelled(api), run((await operator.customer("other")).api, "/fail")]);
    const ids = async (filters) => (await operator.all("failures", filters)).map(({ task_id }) => task_id);
    await reaches(() => ids({ org: "failing", limit: 2 }), [...later.toReversed(), refused]);
    assert.deepEqual(await ids({ org: "failing", agent: "refuser" }), [refused]);

    const [{ cause, ...failure }] = await operator.all("failures", { agent: "refuser" });
    const at = (await api.finished(refused)).updated_at;
    assert.deepEqual(failure, { task_id: refused, owner, org: "failing", agent: "refuser", code: "AGENT_ERROR", at });
    assert.match(cause, /400.*Cannot parse '\[message\]' today/);
    for (const className of ["IndexObject", "DirectoryObject"])
      assert.ok(!storedText(server, className).includes("12345678"));
    assert.equal((await operator.post(`/a2a/tasks/${refused}/retry`, undefined, as(owner))).status, 202);
  });

  test("a cause quotes no message of an earlier turn either", async () => {
    const { api } = await operator.customer("talkative");
    const id = await api.submit("my account number is 87654321", { skill: "gossip" });
    for (const text of ["the password: correct horse", "nothing further to declare"]) {
      await api.waiting(id);
      await api.post(`/a2a/tasks/${id}/messages`, { parts: restParts(text) });
    }
    assert.match((await api.finished(id)).error.message, /87654321.*horse/);
    const { cause } = await until(async () => (await operator.all("failures", { org: "talkative" }))[0], REPORTED);
    assert.match(cause, /No: \[message\], \[message\], \[message\]\./);
    assert.doesNotMatch(server.logs(), /87654321|horse/);
  });

  test("usage has a line for each day, owner and agent, with a model's tokens, and deletes leave it alone", async () => {
    const { api, owner } = await operator.customer("billed");
    const asked = await repeat(3, () => run(api, "A question", { skill: "model" }));
    const ids = [...asked, await run(api, "Hello"), await run(api, "/fail"), await cancelled(api)];
    await remove(api, ids.pop());
    await remove(api, ids.shift());
    await operator.reachesTotals({ org: "billed" }, { completed: 4, failed: 1, cancelled: 1 });
    for (const id of ids) await remove(api, id);
    await run(api, "A question", { skill: "model" });
    await operator.reachesTotals({ org: "billed" }, { completed: 5, failed: 1, cancelled: 1 });

    const lines = await operator.all("usage", { org: "billed", limit: 1 });
    assert.deepEqual(new Set(lines.map((line) => `${line.owner} ${line.org}`)), new Set([`${owner} billed`]));
    const sum = (agent, name) => lines.reduce((total, line) => total + (line.agent === agent ? line[name] : 0), 0);
    assert.deepEqual(
      [sum("model", "input_tokens"), sum("model", "output_tokens"), sum("echo", "input_tokens")],
      [4 * USAGE.prompt_tokens, 4 * USAGE.completion_tokens, 0],
    );
  });

  test("days are inclusive, and a failure is dropped after a week", async (t) => {
    const { server, operator, faults } = await serveOffice({}, t);
    const { api } = await operator.customer("acme");
    const noon = Math.ceil(Date.now() / DAY) * DAY + DAY / 2;
    const days = [0, 1, 8].map((count) => noon + count * DAY);
    const ids = [];
    for (const day of days) {
      await faults({ clockShift: day - Date.now() });
      ids.push(await run(api, "/fail"));
    }
    await operator.reachesTotals({}, { failed: 3 });
    const between = async (filters) => (await operator.all("usage", { ...filters, limit: 1 })).map(({ day }) => day);
    const [first, second, last] = days.map(dayOf);
    assert.deepEqual(await between({ from: first, to: second }), [first, second]);
    assert.deepEqual(await between({ from: second }), [second, last]);
    assert.deepEqual(await between({ to: first, org: "acme" }), [first]);
    const listed = await operator.all("failures");
    assert.deepEqual([listed.length, listed[0].task_id], [1, ids[2]]);
    assert.ok(!storedText(server, "DirectoryObject").includes(ids[0]));
  });

  test("an owner's newest 10,000 failures are kept, and push out no other's", async (t) => {
    const { server, operator, faults } = await serveOffice({}, t);
    const quiet = await run(await server.client({ org: "quiet" }), "/fail");
    await operator.reachesTotals({}, { failed: 1 });
    await run(await server.client({ org: "loud" }), "/fail");
    await operator.reachesTotals({}, { failed: 2 });
    const began = Date.now();
    const failure = (at) => ({ at, task_id: randomUUID(), agent: "echo", code: "AGENT_ERROR", cause: "No." });
    const failures = Array.from({ length: 10_050 }, (_, place) => failure(began + place));
    await faults({ failures });
    const newest = failures.slice(50).map(({ task_id }) => task_id);
    const listed = (await operator.all("failures", { limit: 1000 })).map(({ task_id }) => task_id);
    assert.deepEqual(listed, [...newest.toReversed(), quiet]);
  });

  test("usage is exact when calls are lost, unanswered, late and repeated, and tasks are purged", async (t) => {
    const { server, operator, faults } = await serveOffice({ vars: { RETENTION_SECONDS: 3 } }, t);
    const api = await server.client({ org: "acme" });
    const round = async () => {
      const deleted = await Promise.all([run(api, "Hello"), run(api, "/fail"), cancelled(api)]);
      for (const id of deleted) await api.delete(`/a2a/tasks/${id}`);
      await Promise.all([run(api, "Hello"), run(api, "/fail"), cancelled(api)]);
    };
    for (const INDEX of [null, "mute", "down"]) {
      await faults({ INDEX, DIRECTORY: "mute" });
      await round();
    }
    await faults({ INDEX: null });
    await until(() => server.logEntries().some(({ target }) => target === "directory"), REPORTED);
    await faults({ DIRECTORY: null });
    await operator.reachesTotals({}, { completed: 6, failed: 6, cancelled: 6 });

    await faults({ replays: true });
    await run(api, "A last one, which shows that the next report has come");
    await operator.reachesTotals({}, { completed: 7, failed: 6, cancelled: 6 });
    assert.equal((await operator.all("failures")).length, 6);
    const [{ running, waiting }] = (await operator.get("/admin/agents")).json.agents;
    assert.deepEqual([running, waiting], [0, 0]);
  });

  test("with the directory down, tokens work, and the figures catch up by themselves after a kill", async (t) => {
    const { server, operator, faults } = await serveOffice({}, t);
    await faults({ DIRECTORY: "down" });
    const api = await server.client({ org: "acme" });
    await run(api, "/fail");
    const line = await until(() => server.logEntries().find(({ target }) => target === "directory"), REPORTED);
    assert.equal(line.org, "acme");
    await repeat(5, () => run(api, "Hello"));
    await until(async () => (await api.get("/a2a/tasks?status=completed")).json.tasks.length === 5);
    assert.equal((await operator.get("/admin/usage")).status, 503);
    await server.restart();
    await operator.reachesTotals({ org: "acme" }, { completed: 5, failed: 1 });
  });
});
