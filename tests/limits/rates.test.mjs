// Rate limits, through wrangler's local binding and the shipped configuration with lower numbers.

import assert from "node:assert/strict";
import { randomBytes, randomUUID } from "node:crypto";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { SignJWT } from "jose";
import { startDev } from "../deploying/commands.mjs";
import { Project } from "../deploying/wrangler.mjs";
import { agnoMessage, Client, restSend, root, until, userMessage } from "../harness/index.mjs";

const LIMIT = 3;
const secret = randomBytes(32).toString("hex");
let project, dev, url;

async function caller(org, sub = "tester") {
  const token = new SignJWT({ org, sub, scope: "discovery purchase" }).setProtectedHeader({ alg: "HS256" });
  return new Client(url, await token.setExpirationTime("1h").sign(Buffer.from(secret)));
}

/** Calls until refused. The binding's window can start anew at any moment, so the count is not exact. */
async function limited(call) {
  const reply = await until(async () => {
    const reply = await call();
    return reply.status === 429 && reply;
  });
  assert.match(reply.headers.get("retry-after"), /^[1-9]\d*$/);
  return reply;
}

const v1 = () => ({ message: userMessage("Hello") });
const v03 = () => ({ message: agnoMessage("Hello") });

before(async () => {
  project = new Project({
    files: { ".dev.vars": `JWT_SECRET=${secret}` },
    edit: (config) => config.ratelimits.forEach((each) => (each.simple = { limit: LIMIT, period: 60 })),
  });
  dev = await startDev([process.execPath, join(root, "package/cli.js"), "dev", "--config", project.config]);
  url = dev.url;
});
after(async () => {
  await dev?.stop();
  project.remove();
});

test("sends are limited for each owner, whoever its callers are, and a refused one makes no task", async () => {
  const accepted = [];
  const reply = await limited(async () => {
    const reply = await (await caller("busy", randomUUID())).post("/a2a/tasks", restSend("Hello"));
    if (reply.status === 202) accepted.push(reply.json.id);
    return reply;
  });
  assert.ok(accepted.length >= LIMIT);
  assert.equal(reply.json.retry_after_seconds, Number(reply.headers.get("retry-after")));
  assert.equal((await (await caller("quiet")).post("/a2a/tasks", restSend("Hello"))).status, 202);

  const api = await caller("busy");
  for (const id of accepted) await api.finished(id);
  await until(async () => {
    const { tasks } = (await api.get("/a2a/tasks")).json;
    assert.deepEqual(tasks.map(({ id }) => id).sort(), accepted.toSorted());
    return true;
  });
});

test("every way to send is limited, while polls and cancels are not", async () => {
  const api = await caller("everywhere");
  const id = await api.submit("/sleep 600");
  await limited(() => api.post("/a2a/agents/echo/message:send", v1()));
  await limited(() => api.post("/a2a/agents/echo/message:stream", v1()));
  await limited(() => api.rpc("echo", "SendMessage", v1()));
  await limited(() => api.rpc("echo", "message/stream", v03()));
  await limited(() => api.agentOs("message:send", v03()));
  await limited(() => api.post(`/a2a/tasks/${id}/messages`, restSend("Hello").messages[0]));
  for (let poll = 0; poll <= 2 * LIMIT; poll++) assert.equal((await api.get(`/a2a/tasks/${id}`)).status, 200);
  assert.equal((await api.post(`/a2a/tasks/${id}/cancel`)).status, 200);
});

test("the token route is limited for each address", async () => {
  // On Cloudflare the platform sets this header. These addresses are only ever keys of the limit.
  const from = (address) =>
    new Client(url).post("/v1/auth/token", { api_key: "wrong" }, { headers: { "cf-connecting-ip": address } });
  const reply = await limited(() => from("192.0.2.1"));
  assert.ok(Number.isInteger(reply.json.retry_after_seconds));
  assert.equal((await from("192.0.2.2")).status, 401);
});
