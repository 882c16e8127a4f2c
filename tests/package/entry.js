// A project's entry file, for agents.test.mjs.

import { defineAgents } from "../../package/agents.js";

export { default } from "../../build/index.js";
export * from "../../build/index.js";

const log = (event) => console.log(JSON.stringify({ event }));
const plain = { description: "From the entry", run: () => "From the entry" };

defineAgents({
  asks: {
    run({ task, caller }, { env }) {
      if (task.history.length === 1) return { state: "input-required", text: "For how many?" };
      return `${env.GREETING}, ${caller.org}: ${task.history.map(({ parts }) => parts[0].text).join(" / ")}`;
    },
  },
  streams: {
    run() {
      const updates = [{ state: "working" }, { text: "One, " }, { text: "two" }, { state: "completed" }];
      const lines = ReadableStream.from(updates.map((update) => `${JSON.stringify(update)}\n`));
      const headers = { "content-type": "application/x-ndjson" };
      return new Response(lines, { headers });
    },
  },
  breaks: {
    attempts: 1,
    run() {
      const pieces = ReadableStream.from(["Half an answer", { not: "bytes" }]);
      return new Response(pieces, { headers: { "content-type": "text/plain" } });
    },
  },
  throws: {
    attempts: 2,
    run(_turn, { idempotencyKey }) {
      throw new Error(`Broken under key ${idempotencyKey}`);
    },
  },
  forgets() {},
  hangs: {
    run(_turn, { signal }) {
      log("began");
      signal.addEventListener("abort", () => log("aborted"));
      return new Promise(() => {});
    },
  },
  amended: plain,
  replaced: plain,
});
