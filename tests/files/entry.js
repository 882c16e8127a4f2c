// The built Worker with agents that upload, a clock that the test can move, and places at which it can be killed.

import * as built from "a2a-edge";
import { defineAgents } from "a2a-edge/agents";
import { env } from "cloudflare:workers";

const answer = (...parts) => ({ artifacts: [{ artifactId: "files", parts }] });
const textOf = (turn) => turn.message.parts[0].text;

function streamOf(length) {
  let sent = 0;
  return new ReadableStream({
    pull(controller) {
      const piece = new Uint8Array(Math.min(length - sent, 100_000)).fill(sent / 100_000);
      sent += piece.length;
      if (piece.length > 0) controller.enqueue(piece);
      else controller.close();
    },
  });
}

let hasFailed = false;

defineAgents({
  async copier(turn, { step, upload }) {
    const [, { url }] = turn.message.parts;
    return answer(await step("copy", async () => upload(await fetch(url), { name: "copy.pdf" })));
  },
  async streamer(turn, { upload }) {
    return answer(await upload(streamOf(Number(textOf(turn))), { name: "stream.bin" }));
  },
  async bodies(_turn, { upload }) {
    const bytes = new Uint8Array([1, 2, 3, 4]);
    const file = new File(["a,b"], "table.csv", { type: "text/csv" });
    return answer(...(await Promise.all(["é", bytes.subarray(1), bytes.buffer, file, ""].map((body) => upload(body)))));
  },
  async catcher(_turn, { upload }) {
    const broken = new ReadableStream({ pull: (controller) => controller.error(new Error("No converter")) });
    return upload(broken).catch(({ message }) => message);
  },
  /** The stream is fed only once a step has been stored. */
  async feeder(_turn, { step, upload }) {
    const { readable, writable } = new TransformStream();
    const part = upload(readable);
    const writer = writable.getWriter();
    await writer.write(new TextEncoder().encode(await step("text", () => "fed")));
    await writer.close();
    return answer(await part);
  },
  /** Its report has as many bytes as the text says. It never names its draft. */
  async drafter(turn, { step, upload }) {
    await step("draft", () => upload("draft"));
    return answer(await step("report", () => upload("r".repeat(Number(textOf(turn))))));
  },
  async asker(_turn, { step, upload, ask }) {
    const part = await step("report", () => upload("kept for days"));
    await ask("Ready?");
    return answer(part);
  },
  async unlucky(_turn, { step, upload }) {
    const part = await step("report", () => upload("from the first task"));
    if (hasFailed) return answer(part);
    hasFailed = true;
    return { state: "failed", text: "Not today." };
  },
  loud: {
    attempts: 1,
    async run({ message }, { upload }) {
      const urls = [message.parts[1].url, (await upload("own")).url];
      throw new Error(`No ${urls} or ${urls.map(encodeURIComponent)}`);
    },
  },
});

const SKEW_MS = Number(env.SKEW_MS ?? 0);
const realNow = Date.now;
Date.now = () => realNow() + SKEW_MS;

/** The test is asked before and after each call to an object or the bucket, and may kill the process then. */
async function betweenSteps(name, call) {
  if (!env.REFEREE) return call();
  await fetch(`${env.REFEREE}/before/${name}`);
  const result = await call();
  await fetch(`${env.REFEREE}/after/${name}`);
  return result;
}

for (const method of env.FILES ? ["put", "delete"] : []) {
  const original = env.FILES[method].bind(env.FILES);
  env.FILES[method] = (...args) => betweenSteps(method, () => original(...args));
}

function wrapped(Built, name) {
  return class extends Built {
    #moveAlarm;

    constructor(state, env) {
      const [set, get] = [state.storage.setAlarm.bind(state.storage), state.storage.getAlarm.bind(state.storage)];
      state.storage.setAlarm = (at) => set(Number(at) - SKEW_MS);
      state.storage.getAlarm = () => get().then((at) => at && at + SKEW_MS);
      super(state, env);
      this.#moveAlarm = (ms) => get().then((at) => at && set(Math.max(at - ms, realNow() + 1)));
    }

    async fetch(request) {
      if (!request.headers.has("x-earlier")) return betweenSteps(name, () => super.fetch(request));
      await this.#moveAlarm(Number(request.headers.get("x-earlier")));
      return new Response();
    }
  };
}

export const TaskObject = wrapped(built.TaskObject, "task");
export const IndexObject = wrapped(built.IndexObject, "index");
export const { QueueObject, DirectoryObject } = built;

export default {
  async fetch(request, env, context) {
    if (!request.headers.has("x-earlier")) return built.default.fetch(request, env, context);
    for (const { className, id } of await request.json()) {
      const namespace = { TaskObject: env.TASKS, IndexObject: env.INDEX }[className];
      await namespace?.get(namespace.idFromString(id)).fetch("http://object/", { headers: request.headers });
    }
    return new Response();
  },
};
