// The built-in `echo` agent, and what it takes for a command.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { restSend, restTask, serve, textOf, WAIT } from "../harness/index.mjs";

const server = await serve();
const api = await server.client();
const run = async (body) => restTask(await api.post("/a2a/tasks", body, WAIT));

describe("the echo agent", { concurrency: true }, () => {
  test("echoes text that only looks like a command", async () => {
    for (const text of ["/usr/bin/env", "/failure", "Please /fail"]) {
      assert.equal(textOf((await run(restSend(text))).result_message), text);
    }
  });

  test("takes a command with a line ending after it", async () => {
    assert.equal(textOf((await run(restSend("/count 2\r\n"))).result_message), "1 2 ");
  });

  for (const text of ["/count 20001", "/count many", "/sleep -1", "/sleep NaN"]) {
    test(`fails ${text}, naming the command`, async () => {
      assert.ok((await run(restSend(text))).error?.message.includes(text.split(" ")[0]));
    });
  }
});
