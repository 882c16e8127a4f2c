// Signed webhooks, judged by the Standard Webhooks project's own verifier, and the webhook of a REST send.

import assert from "node:assert/strict";
import { randomBytes, randomUUID } from "node:crypto";
import { after, describe, test } from "node:test";
import { Webhook, WebhookVerificationError } from "standardwebhooks";
import { listen, restError, restParts, restSend, serve, until, userMessage } from "../harness/index.mjs";

const newSecret = (bytes = 32) => `whsec_${randomBytes(bytes).toString("base64")}`;

const refusals = new Map();
const receiver = await listen((request, response) => {
  const left = refusals.get(request.path);
  refusals.set(request.path, left - 1);
  response.writeHead(left > 0 ? 500 : 200).end();
});
after(receiver.close);
const server = await serve({ vars: { WEBHOOK_ALLOW_HOSTS: [receiver.host] } });
const api = await server.client();

/** A path on the receiver, which turns away its first `refused` requests. */
function endpoint(refused = 0) {
  const path = `/${randomUUID()}`;
  refusals.set(path, refused);
  const requests = () => receiver.requests.filter((request) => request.path === path);
  return { url: receiver.url + path, upTo: (accept) => until(() => requests().some(accept) && requests()) };
}

const isCompleted = ({ text }) => /"(completed|TASK_STATE_COMPLETED)"/.test(text);

const SENDS = {
  REST: (text, webhook) => api.post("/a2a/tasks", restSend(text, { webhook })),
  "1.0": (text, taskPushNotificationConfig) =>
    api.a2a().request("SendMessage", { message: userMessage(text), configuration: { taskPushNotificationConfig } }),
  0.3: (text, pushNotificationConfig) =>
    api.rpc("echo", "message/send", {
      message: { kind: "message", messageId: randomUUID(), role: "user", parts: [{ kind: "text", text }] },
      configuration: { pushNotificationConfig },
    }),
};

describe("a whsec_ token", { concurrency: true }, () => {
  for (const [dialect, send] of Object.entries(SENDS)) {
    test(`signs every ${dialect} delivery, and is never sent`, async () => {
      const [token, hook] = [newSecret(), endpoint()];
      await send(`Grüße 😀 "${"long\n".repeat(60_000)}"`, { url: hook.url, token });
      for (const { text, headers, json } of await hook.upTo(isCompleted)) {
        assert.deepEqual(new Webhook(token).verify(text, headers), json);
        assert.throws(() => new Webhook(token).verify(`${text} `, headers), WebhookVerificationError);
        assert.throws(() => new Webhook(newSecret()).verify(text, headers), WebhookVerificationError);
        assert.ok(!(JSON.stringify(headers) + text + server.logs()).includes(token.slice(6, 30)));
      }
    });

    test(`is refused in ${dialect} if it is not base64`, async () => {
      for (const token of ["whsec_", "whsec_not base64!"]) {
        const reply = await send("Hello", { url: endpoint().url, token });
        assert.match(reply.text, /token: starts with whsec_/);
        assert.ok(!reply.text.includes("not base64!"));
      }
    });

    test(`is refused in ${dialect} with anything around it, so that it is not sent as a plain token`, async () => {
      const secret = newSecret();
      const wrapped = [`v1,${secret}`, ` ${secret}`, `${secret} `, `\t${secret}\n`, `"${secret}"`, `Bearer ${secret}`];
      for (const token of [...wrapped, secret.replace("whsec_", "WHSEC_"), secret.replace("whsec_", "whsk_")]) {
        const reply = await send("Hello", { url: endpoint().url, token });
        assert.equal(reply.status, dialect === "REST" ? 400 : 200);
        assert.match(reply.json.message ?? reply.json.error.message, /token: /);
        assert.ok(!reply.text.includes(secret.slice(6, 30)));
      }
    });
  }

  test("may lack its padding, and signs each try with its own time", async () => {
    const [token, hook] = [newSecret(25), endpoint(2)];
    await SENDS.REST("Hello", { url: hook.url, token: token.replaceAll("=", "") });
    const tries = await hook.upTo((_, place) => place === 2);
    for (const { text, headers } of tries) new Webhook(token).verify(text, headers);
    assert.equal(new Set(tries.map(({ text, headers }) => headers["webhook-id"] + text)).size, 1);
    assert.ok(Number(tries[2].headers["webhook-timestamp"]) > Number(tries[0].headers["webhook-timestamp"]));
  });
});

describe("the webhook of a REST send", { concurrency: true }, () => {
  test("gets the task as a poll shows it, at its question and its ending, also if it falls behind", async () => {
    const hook = endpoint(1);
    const id = await api.submit("/ask", { webhook: { url: hook.url, token: "plain" } });
    const asking = await api.waiting(id);
    await api.post(`/a2a/tasks/${id}/messages`, { parts: restParts("Yes") });
    const done = await api.finished(id);
    const requests = await hook.upTo(isCompleted);
    assert.deepEqual(
      requests.map(({ json }) => json),
      [asking, asking, done],
    );
    const { headers } = requests[0];
    assert.deepEqual(
      [headers["content-type"], headers["x-a2a-notification-token"], headers["webhook-signature"]],
      ["application/json", "plain", undefined],
    );
  });

  test("gets no progress, and hears of a failure and a cancel", async () => {
    for (const [text, status] of [
      ["/count 5 20", "completed"],
      ["/fail", "failed"],
      ["/sleep 3600", "cancelled"],
    ]) {
      const hook = endpoint();
      const id = await api.submit(text, { webhook: { url: hook.url } });
      if (status === "cancelled") await api.post(`/a2a/tasks/${id}/cancel`);
      assert.equal((await hook.upTo(({ json }) => json.status === status)).length, 1);
    }
  });

  test("is refused with no URL, or one that is not allowed", async () => {
    for (const webhook of [{}, "text", { url: "not a URL" }, { url: server.url }]) {
      restError(await SENDS.REST("Hello", webhook), 400);
    }
  });
});
