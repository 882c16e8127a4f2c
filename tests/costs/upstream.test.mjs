// What it costs to follow an `a2a` upstream's stream.

import assert from "node:assert/strict";
import { test } from "node:test";
import { open, startUpstream } from "../agents/mocks/upstream.mjs";
import { serveCounted, until } from "../harness/index.mjs";
import { getTask, growth } from "./workloads.mjs";

const ARTIFACTS = 150;

test("artifacts with notes between them are stored in batches, and the log is not read for each", async (t) => {
  const upstream = await startUpstream();
  t.after(() => upstream.close());
  const { server, api } = await serveCounted(t, { vars: { AGENTS: { upstream: upstream.settings } } });
  const job = upstream.script(open);
  const id = await api.submit(job.prompt, { skill: "upstream" });
  const remote = (await job.call(0)).task;

  const before = await server.stats();
  await remote.write("x".repeat(20_000));
  for (let number = 0; number < ARTIFACTS; number++) {
    await remote.become("WORKING", `At ${number}`);
    await remote.output({ artifactId: `row ${number}`, parts: [{ text: `Row ${number}` }] });
  }
  await remote.become("COMPLETED");
  await until(() => server.logEntries().some((line) => line.task_id === id && line.state === "completed"));
  const { rowsRead, rowsWritten } = growth(before, await server.stats());

  t.diagnostic(JSON.stringify({ rowsRead, rowsWritten }));
  assert.ok(rowsWritten < ARTIFACTS / 2 && rowsRead < ARTIFACTS);
  const texts = ({ artifacts }) => artifacts.map(({ parts }) => parts.map(({ text }) => text).join(""));
  assert.deepEqual(texts(await getTask(api, id, "upstream")), texts(remote));
});
