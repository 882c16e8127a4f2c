// The queue's settings: a bad one gives 500, and a log line with its whole path.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { Client, serve, until } from "../harness/index.mjs";
import { assertWaits, FOR_A_MESSAGE, serveWorkshop, submitInOrder } from "./workshop.mjs";

/** Gives what the log says is wrong with the agent's one setting. */
async function refusal(t, kind, name, value, options) {
  // No agent is called while its settings are bad.
  const url = "http://agent.invalid";
  const required = { echo: {}, http: { url }, a2a: { url }, openai: { url, model: "small" } };
  const AGENTS = { mine: { kind, ...required[kind], [name]: value } };
  const server = await serve({ vars: { AGENTS }, ...options }, t);
  assert.equal((await new Client(server.url).get("/healthz")).status, 500);
  const { cause } = await until(() => server.logEntries().find(({ event }) => event === "bad_setting"));
  assert.equal(cause.split(": ")[0], `AGENTS.mine.${name}`);
  return cause;
}

describe("a bad setting", { concurrency: 4 }, () => {
  for (const [name, values, expected] of [
    ["max_concurrency", [0, 1.5, "many"], /whole number/],
    ["max_waiting", [-1], /whole number/],
    ["queue_timeout_seconds", [0, "7 days"], /seconds/],
    ["heartbeat_seconds", [0, -1], /seconds/],
    ["ordered", ["yes"], /true or false/],
  ]) {
    for (const value of values) {
      test(`${name} = ${JSON.stringify(value)}`, async (t) => {
        const [, problem] = (await refusal(t, "http", name, value)).split(": ");
        assert.match(problem, expected);
      });
    }
  }

  for (const kind of ["echo", "a2a", "openai"]) {
    test(`heartbeat_seconds for the kind ${kind}`, (t) => refusal(t, kind, "heartbeat_seconds", 30));
  }

  test("max_concurrency with no QUEUES binding", async (t) => {
    assert.match(await refusal(t, "http", "max_concurrency", 2, { unbound: ["QUEUES"] }), /QUEUES.*QueueObject/);
  });
});

test("an ordered agent needs no QUEUES binding", async (t) => {
  const { shop, api } = await serveWorkshop(t, { ordered: true }, { unbound: ["QUEUES"] });
  const [first, second] = await submitInOrder(api, ["first", "second"], { context_id: "talk" });
  await assertWaits(api, second, FOR_A_MESSAGE);
  await shop.finish(first);
  await shop.call(second);
});
