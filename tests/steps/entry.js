// Agents with steps. Each tells the test of its work, and the test may answer, refuse or leave it hanging.

import { defineAgents } from "a2a-edge/agents";

export { default } from "a2a-edge";
export * from "a2a-edge";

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
