// What agents count besides tokens adds up in the usage, exactly once and in bounded room.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { listen, repeat, until } from "../harness/index.mjs";
import { REPORTED, run, serveOffice } from "./office.mjs";

/** Its message is the usage that it reports. */
const agent = await listen(({ json }, response) => {
  const update = { text: "Done", usage: JSON.parse(json.message.parts[0].text) };
  response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(update));
});
after(agent.close);
const vars = { AGENTS: { scan: { kind: "http", url: agent.url }, echo: { kind: "echo" } }, DEFAULT_AGENT: "scan" };
const { server, operator } = await serveOffice({ vars });

const spend = (api, usage) => run(api, JSON.stringify(usage));

/** The meters of an org's usage, once it has this many tasks. A test may run over midnight. */
async function metersAt(operator, org, completed) {
  await operator.reachesTotals({ org }, { completed });
  const sums = new Map();
  for (const { meters } of await operator.all("usage", { org })) {
    for (const [name, count] of Object.entries(meters)) sums.set(name, (sums.get(name) ?? 0) + count);
  }
  return Object.fromEntries(sums);
}

describe("meters", { concurrency: true }, () => {
  test("add up by name beside the tokens, over tasks, deletes and reports", async () => {
    const api = await server.client({ org: "sums" });
    const deleted = await spend(api, { pages: 3, input_tokens: 5 });
    await spend(api, { pages: 4, "gpu.seconds": 2 });
    await run(api, "Hello", { skill: "echo" });
    assert.equal((await api.delete(`/a2a/tasks/${deleted}`)).status, 202);
    assert.deepEqual(await metersAt(operator, "sums", 3), { pages: 7, "gpu.seconds": 2 });
    await spend(api, { pages: 1, completed: 9 });
    assert.deepEqual(await metersAt(operator, "sums", 4), { pages: 8, "gpu.seconds": 2, completed: 9 });
    const [[echo], [scan]] = await Promise.all(
      ["echo", "scan"].map((agent) => operator.all("usage", { org: "sums", agent })),
    );
    assert.deepEqual([echo.meters, scan.input_tokens], [{}, 5]);
  });

  test("have 64 names in a row, and one sum for the rest", async () => {
    const api = await server.client({ org: "names" });
    const jobs = () => Object.fromEntries(Array.from({ length: 31 }, () => [`job-${crypto.randomUUID()}`, 1]));
    await spend(api, { pages: 3 });
    await metersAt(operator, "names", 1);
    await repeat(10, () => spend(api, jobs()));
    await metersAt(operator, "names", 11);
    await spend(api, { pages: 3 });
    const meters = await metersAt(operator, "names", 12);
    assert.deepEqual([Object.keys(meters).length, meters.pages, meters["(other)"]], [65, 6, 310 - 63]);
  });

  test("stop at the largest whole number that JSON keeps", async () => {
    const api = await server.client({ org: "large" });
    await repeat(3, () => spend(api, { bytes: Number.MAX_SAFE_INTEGER }));
    assert.deepEqual(await metersAt(operator, "large", 3), { bytes: Number.MAX_SAFE_INTEGER });
  });

  test("are exact when calls are lost, unanswered, late and repeated", async (t) => {
    const { server, operator, faults } = await serveOffice({ vars }, t);
    const api = await server.client({ org: "acme" });
    // With neither to ask, an edge could not know that this owner has no allowance.
    await spend(api, { pages: 0 });
    for (const INDEX of ["down", "mute", null]) {
      await faults({ INDEX, DIRECTORY: "mute" });
      await api.delete(`/a2a/tasks/${await spend(api, { pages: 1 })}`);
      await spend(api, { pages: 10 });
    }
    await until(() => server.logEntries().some(({ target }) => target === "directory"), REPORTED);
    await faults({ DIRECTORY: null });
    assert.deepEqual(await metersAt(operator, "acme", 7), { pages: 33 });
    await faults({ replays: true });
    await spend(api, { pages: 100 });
    assert.deepEqual(await metersAt(operator, "acme", 8), { pages: 133 });
  });
});
