// A message that takes its agent down uses its attempts. An outage that only looks the same uses none.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { assertCompleted, assertFailed, listen, serve } from "../harness/index.mjs";

const hangUp = (response) => response.destroy();
const badGateway = (response) => response.writeHead(502).end();
const notAllowed = (response) => response.writeHead(405).end();
const answer = (response) => response.writeHead(200, { "content-type": "text/plain" }).end("Back");

/** `respond(isTurn, turns)` gives what the agent does with a request, after that many turns. */
async function run(t, respond) {
  const turns = () => agent.requests.filter(({ method }) => method === "POST").length;
  const agent = await listen(({ method }, response) => respond(method === "POST", turns())(response));
  t.after(agent.close);
  const server = await serve({ vars: { AGENTS: { agent: { kind: "http", url: agent.url, attempts: 2 } } } }, t);
  return { task: await (await server.callers()).agent.send("Go"), turns: turns() };
}

describe("with two attempts, a task", { concurrency: true }, () => {
  test("fails if its agent hangs up on it, and on nothing else", async (t) => {
    const { task, turns } = await run(t, (isTurn) => (isTurn ? hangUp : notAllowed));
    assert.match(assertFailed(task, "AGENT_UNAVAILABLE"), /could be reached/);
    assert.equal(turns, 3);
  });

  test("fails if its agent is down behind a gateway after each time that it is sent", async (t) => {
    let isDown = false;
    const { task } = await run(t, (isTurn) => {
      const step = isTurn || isDown ? badGateway : notAllowed;
      isDown = isTurn;
      return step;
    });
    assert.match(assertFailed(task, "AGENT_UNAVAILABLE"), /could be reached/);
  });

  for (const [what, refuse] of Object.entries({ "hangs up on": hangUp, "gives 502 to": badGateway })) {
    test(`outlasts an outage that ${what} every request, and is not sent meanwhile`, async (t) => {
      let requests = 0;
      const { task, turns } = await run(t, () => (++requests <= 4 ? refuse : answer));
      assertCompleted(task, "Back");
      assert.equal(turns, 2);
    });
  }

  test("outlasts an outage behind a gateway that answers other requests itself", async (t) => {
    const { task } = await run(t, (isTurn, turns) => (isTurn ? (turns <= 4 ? badGateway : answer) : notAllowed));
    assertCompleted(task, "Back");
  });
});
