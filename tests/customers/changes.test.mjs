// An operator's change holds from its own moment, and disturbs nothing that is under way.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { REPORTED, run, serveOffice } from "../admin/office.mjs";
import { Client, listen, restError, restParts, until } from "../harness/index.mjs";

describe("a change", { concurrency: true }, () => {
  test("of a webhook tells nothing that came before it", async (t) => {
    const receiver = await listen((_request, response) => response.end());
    t.after(receiver.close);
    const { operator } = await serveOffice({ vars: { WEBHOOK_ALLOW_HOSTS: receiver.host } }, t);
    const { api, owner } = await operator.customer("acme");
    const id = await api.submit("/ask");
    await until(async () => (await api.get("/a2a/tasks?waiting_for=input")).json.tasks.length);
    await operator.patch(`/admin/owners/${owner}`, { webhook: { url: receiver.url } });
    await api.post(`/a2a/tasks/${id}/messages`, { parts: restParts("Blue") });
    await until(() => receiver.requests.some(({ json }) => json.status === "completed"));
    assert.equal(receiver.requests.length, 1);
  });

  test("of an owner is refused during their erasure", async (t) => {
    const { operator } = await serveOffice({}, t);
    const { api, owner } = await operator.customer("acme");
    await run(api, "Hello");
    await operator.delete(`/admin/owners/${owner}`);
    const { status } = await operator.patch(`/admin/owners/${owner}`, { webhook: null });
    assert.ok([404, 409].includes(status), String(status));
  });

  test("that takes tasks:own from a key takes reading from its tokens", async (t) => {
    const { server, operator } = await serveOffice({}, t);
    const made = (await operator.post("/admin/keys", { org: "acme", scopes: ["tasks:own", "agents:run"] })).json;
    const grant = await new Client(server.url).post("/v1/auth/token", { api_key: made.key });
    const api = new Client(server.url, grant.json.access_token);
    const id = await api.submit("Hello");
    await api.finished(id);
    await operator.patch(`/admin/keys/${made.id}`, { scopes: ["agents:run"] });
    restError(await api.get(`/a2a/tasks/${id}`), 403);
  });

  test("in an agent's health shows, however soon after a success it breaks", async (t) => {
    const { operator } = await serveOffice({}, t);
    const { api } = await operator.customer("acme");
    await run(api, "Hello");
    await run(api, "/fail");
    await until(async () => (await operator.all("usage")).some(({ completed }) => completed === 1), REPORTED);
    await until(async () => (await operator.get("/admin/agents")).json.agents.some(({ failing }) => failing), REPORTED);
  });
});
