// Monthly allowances, and an owner's own webhook.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { Webhook } from "standardwebhooks";
import { as, REPORTED, run, serveOffice } from "../admin/office.mjs";
import { atOnce, listen, LONG_SLEEP, restError, restSend, until } from "../harness/index.mjs";
import { sendNumber, SENDS } from "./sends.mjs";

const DAY = 86_400_000;
const pages = await listen((_request, response) => response.end('{"text": "Read", "usage": {"pages": 4, "tasks": 9}}'));
const receiver = await listen();
after(() => Promise.all([pages.close(), receiver.close()]));
const vars = {
  AGENTS: { echo: { kind: "echo" }, reader: { kind: "http", url: pages.url } },
  DEFAULT_AGENT: "echo",
  WEBHOOK_ALLOW_HOSTS: [receiver.host],
};
const { server, operator } = await serveOffice({ vars });
const allowanceOf = async (api) => (await api.get("/a2a/allowance")).json;
const send = (api, fields) => api.post("/a2a/tasks", restSend("Hello", fields));

describe("allowances", { concurrency: 4 }, () => {
  test("sends that race in every dialect get exactly the allowance, and a repeat is never refused", async () => {
    const { api, owner } = await operator.customer("racing");
    await operator.setTerms(owner, { monthly: { tasks: 25 } });
    const replies = await atOnce(90, (number) => sendNumber(number, api));
    const accepted = replies.filter(({ id }) => id);
    assert.equal(new Set(accepted.map(({ id }) => id)).size, 25);
    assert.deepEqual(new Set(replies.filter(({ id }) => !id).map(({ status }) => status)), new Set([402]));
    for (const [name, sendIn] of Object.entries(SENDS))
      assert.match((await sendIn(api, "Hello", name)).text, /allowance of 25 tasks/, name);
    for (const reply of accepted) assert.equal((await sendNumber(replies.indexOf(reply), api)).id, reply.id);
    await until(async () => (await api.get("/a2a/tasks")).json.tasks.length === 25);
    assert.equal((await allowanceOf(api)).used.tasks, 25);

    await operator.setTerms(owner, { monthly: { tasks: 26 } });
    assert.equal((await send(api)).status, 202);
    assert.equal((await send(api)).json.code, "ALLOWANCE_USED");
  });

  test("the month's earlier tasks count, also deleted and open ones, whatever token sent them", async () => {
    const api = await server.client({ org: "late" });
    await api.delete(`/a2a/tasks/${await run(api, "Hello")}`);
    const [failed, asking] = [await run(api, "/fail"), await api.submit("/ask")];
    await api.waiting(asking);
    const { owner } = (await api.get("/a2a/agents")).json.caller;
    await until(async () => (await operator.setTerms(owner, { monthly: { tasks: 3 } })).used.tasks === 3);
    restError(await send(api), 402);
    restError(await operator.post(`/a2a/tasks/${failed}/retry`, undefined, as(owner)), 402);
    assert.equal((await api.post(`/a2a/tasks/${asking}/messages`, { parts: [{ text: "Yes" }] })).status, 202);
    await operator.setTerms(owner, { monthly: null });
    assert.equal((await send(api)).status, 202);
  });

  test("a meter is passed only by a task that had been accepted, and a change keeps the other caps", async () => {
    const { api, owner } = await operator.customer("reading");
    await operator.setTerms(owner, { monthly: { pages: 10, input_tokens: 5 } });
    await operator.setTerms(owner, { monthly: { tasks: 100, input_tokens: null } });
    for (const used of [4, 8, 12]) {
      await run(api, "Hello", { skill: "reader" });
      await until(async () => (await allowanceOf(api)).used.pages === used);
    }
    assert.match((await send(api)).json.message, /10 pages/);
    const { monthly, used } = await allowanceOf(api);
    assert.deepEqual([monthly, used.tasks], [{ pages: 10, tasks: 100 }, 3]);
    await until(async () => (await operator.all("owners", { owner }))[0].monthly?.tasks === 100, REPORTED);
  });

  test("a change that is not valid, or to no owner, says why and changes nothing", async () => {
    const { api, owner, id } = await operator.customer("careful");
    for (const [body, words] of [
      [{ montly: { tasks: 1 } }, /montly/],
      [{ monthly: { tasks: -1 } }, /monthly\.tasks/],
      [{ monthly: { "no name": 1 } }, /a name is/],
      [{ monthly: 5 }, /monthly/],
      [{ monthly: { tasks: 0 }, webhook: { url: "http://10.0.0.1/" } }, /webhook/],
    ]) {
      const reply = await operator.patch(`/admin/owners/${owner}`, body);
      assert.deepEqual([reply.status, words.test(reply.json.message)], [400, true], reply.text);
    }
    assert.deepEqual((await allowanceOf(api)).monthly, {});
    for (const other of [id, crypto.randomUUID(), "careful"]) {
      restError(await operator.patch(`/admin/owners/${other}`, {}), 404);
      restError(await operator.delete(`/admin/owners/${other}`), 404);
    }
  });

  test("another edge holds to it within a minute, and a new month starts afresh", async (t) => {
    const { server, operator, faults } = await serveOffice({ vars, edges: 2 }, t);
    const { owner } = await operator.makeKey("acme");
    const far = await server.client({ org: "acme", exp: 2 ** 32 }, { edge: 1 });
    await far.submit(LONG_SLEEP);
    await operator.setTerms(owner, { monthly: { tasks: 2 } });
    await faults({ clockShift: 60_000 }, 1);
    await until(async () => (await allowanceOf(far)).used.tasks === 1);
    assert.deepEqual([(await send(far)).status, (await send(far)).status], [202, 402]);
    await Promise.all([0, 1].map((edge) => faults({ clockShift: 31 * DAY }, edge)));
    const statuses = (await atOnce(5, () => send(far))).map(({ status }) => status);
    assert.deepEqual(statuses.sort(), [202, 202, 402, 402, 402]);
  });

  test("an admission whose reply is lost uses nothing, and other owners need neither index nor directory", async (t) => {
    const { server, operator, faults } = await serveOffice({ vars }, t);
    const [{ api, owner }, free] = [await operator.customer("acme"), await server.client({ org: "free" })];
    await operator.setTerms(owner, { monthly: { tasks: 1 } });
    await until(async () => (await operator.all("owners"))[0].monthly, REPORTED);
    await faults({ INDEX: "mute" });
    restError(await send(api), 503);
    assert.equal((await send(free)).status, 202);
    await faults({ INDEX: "down", DIRECTORY: "down" });
    assert.equal((await send(free)).status, 202);
    await faults({ INDEX: null, DIRECTORY: null, clockShift: 2000 });
    assert.deepEqual([(await send(api)).status, (await send(api)).status], [202, 402]);
  });

  test("an owner's webhook gets each question and ending, also of an open task, and no caller can see or drop it", async () => {
    const { api, owner } = await operator.customer("hooked");
    const open = await api.submit(LONG_SLEEP);
    const token = `whsec_${Buffer.from("s".repeat(32)).toString("base64")}`;
    const account = await operator.setTerms(owner, { webhook: { url: `${receiver.url}/first`, token } });
    assert.deepEqual(account.webhook, { url: `${receiver.url}/first` });
    const heard = (id) => receiver.requests.filter(({ json }) => json.id === id);
    const { id } = await api.a2a().send("/ask");
    const [question] = await until(() => heard(id).length === 1 && heard(id));
    assert.equal(new Webhook(token).verify(question.text, question.headers).waiting_for, "input");
    assert.deepEqual((await api.a2a().call("ListTaskPushNotificationConfigs", { taskId: id })).configs, []);

    await operator.setTerms(owner, { webhook: { url: `${receiver.url}/second` } });
    await api.a2a().send("Yes", { taskId: id });
    await api.post(`/a2a/tasks/${open}/cancel`);
    await until(() => heard(id).length === 2 && heard(open).length === 1);
    const told = [...heard(id), ...heard(open)].map(({ path, json }) => `${path} ${json.status}`);
    assert.deepEqual(told, ["/first working", "/second completed", "/second cancelled"]);
  });
});
