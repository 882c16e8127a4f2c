// Agents with steps. Each tells the test of its work, and the test may answer, refuse or leave it hanging.

import { defineAgents } from "a2a-edge/agents";

export { default } from "a2a-edge";
export * from "a2a-edge";

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

function agent(run, settings) {
  return {
    ...settings,
    run(turn, context) {
      const text = turn.message.parts[0].text;
      const work =
        (name) =>
        async ({ idempotencyKey }) => {
          const body = JSON.stringify({ text, name, key: idempotencyKey });
          const reply = await fetch(context.env.TEST_URL, { method: "POST", body });
          if (!reply.ok) throw new Error(`${name} failed`);
          return reply.text();
        };
      return run({ ...context, turn, text, work });
    },
  };
}

async function three({ step, write, work }) {
  for (const name of ["a", "b", "c"]) {
    write(`<${name}`);
    await step("letter", async (context) => {
      write("-");
      await work(name)(context);
      write(name);
      return "private result";
    });
    write(">");
  }
}

const MISUSES = {
  date: ({ step }) => step("when", () => ({ at: new Date() })),
  hole: ({ step }) => step("list", () => [undefined]),
  question: ({ ask }) => ask({ data: { id: 1n } }),
  async late({ step, write }) {
    let writing;
    await step("hasty", () => void (writing = pause(1).then(() => write("Late"))));
    await writing;
  },
  meter: ({ usage, step }) => step("bill", () => usage({ "two words": 1 })),
  nested: ({ step }) => step("outer", () => step("inner", () => 1)),
  askInside: ({ step, ask }) => step("outer", () => ask("Well?")),
  promise: ({ step }) => step("early", Promise.resolve(1)),
  option: ({ step }) => step("mail", () => 1, { onse: true }),
  large: ({ step }) => step("huge", () => "x".repeat(2 ** 20 + 1)),
  sleep: ({ sleep }) => sleep("1h"),
  write: ({ write }) => write(3),
  usage: ({ usage, step }) => step("bill", () => usage({ pages: 1.5 })),
};

defineAgents({
  three: agent(three, { attempts: 2 }),
  fragile: agent(three, { attempts: 1 }),
  beside: agent(async ({ step, work }) => {
    const results = await Promise.all(["a", "b", "c"].map((name) => step(name, work(name))));
    return results.join();
  }),
  catches: agent(async ({ step, sleep, write, work }) => {
    const send = (name) => (context) => (write(name), work(name)(context));
    await step("send", send("a")).catch(() => write("swallowed"));
    write(await step("send", (context) => send("b")(context).catch((error) => `: ${error.message}`)));
    await sleep(0);
  }),
  hasty: agent(({ step, write, work }) => {
    step("slow", async (context) => write(await work("slow")(context)));
  }),
  streams: agent(
    ({ step }) => {
      const pull = async (stream) =>
        stream.enqueue(new TextEncoder().encode(await pause(5).then(() => step("late", () => "Late"))));
      return new Response(new ReadableStream({ pull }), { headers: { "content-type": "text/plain" } });
    },
    { attempts: 1 },
  ),
  stragglers: agent(async ({ step, sleep }) => {
    const early = step("first", () => pause(10)).then(() => step("model", () => "early"));
    const late = new Response("{}").json().then(() => step("model", () => "late"));
    const results = await Promise.all([early, late]);
    await sleep(0);
    return results.join();
  }),
  branches: agent(async ({ step, sleep }) => {
    async function branch(milliseconds) {
      const fetched = await step("fetch", () => pause(milliseconds).then(() => milliseconds));
      const saved = await step("save", () => pause(60 - milliseconds).then(() => fetched));
      return step("tell", () => saved).then((told) => [fetched, saved, told].join("="));
    }
    const results = await Promise.all([50, 0, 30, 0, 10].map(branch));
    await sleep(0);
    return results.join();
  }),
  siblings: agent(async ({ step, work }) => {
    let failed;
    const hasFailed = new Promise((resolve) => (failed = resolve));
    const first = step("a", (context) => work("a")(context).finally(failed));
    const second = step("b", (context) => hasFailed.then(() => work("b")(context)), { once: true });
    return (await Promise.all([first, second])).join();
  }),
  approvals: agent(async ({ step, ask }) => {
    const quick = Promise.withResolvers();
    async function branch(name) {
      await step(name, () => (name === "slow" ? quick.promise : undefined));
      quick.resolve();
      return `${name}: ${(await ask(name)).parts[0].text}`;
    }
    return (await Promise.all(["slow", "quick"].map(branch))).join();
  }),
  once: agent(({ step, work }) => step("charge", work("charge"), { once: true })),
  asks: agent(
    async ({ step, ask, write, work, text }) => {
      write("Order: ");
      const answers = [];
      for (const question of ["What?", "How many?"]) {
        // No catch sees a suspension.
        const answer = await ask(question).catch(() => write("swallowed"));
        answers.push(answer.parts[0].text);
      }
      await step("order", work("order"));
      write(`${answers.join(" x ")} for ${text}`);
    },
    { attempts: 1 },
  ),
  sleeps: agent(async ({ step, sleep, work, turn }) => {
    await step("before", work("before"));
    await sleep(turn.message.metadata.seconds);
    return step("after", work("after"));
  }),
  counts: agent(async ({ step, text }) => {
    let sum = 0;
    for (let count = 1; count <= Number(text); count++) sum += await step("add", () => count);
    return String(sum);
  }),
  values: agent(async ({ step, sleep }) => {
    const values = [undefined, null, 0, "", "é😀\ud800", { a: [1.5, { b: null }] }, "x".repeat(2 ** 20)];
    const results = [];
    for (const value of values) results.push(await step("value", () => value));
    await sleep(0);
    return String(results.map((result, place) => JSON.stringify(result) === JSON.stringify(values[place])));
  }),
  changes: agent(async ({ step, ask, work, env }) => {
    for (const name of env.STEPS.split(",")) await step(name, work(name));
    await ask("Go on?");
    return "Done";
  }),
  misuses: agent(async (context) => {
    try {
      await MISUSES[context.text](context);
    } catch {
      return "Swallowed";
    }
    return "Unnoticed";
  }),
});
