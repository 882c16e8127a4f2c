// A runner whose function acts out the script that it is sent. `agent.py` does the same.

import { serve } from "../../../package/runner.js";

const { witness, ...options } = JSON.parse(process.argv[2]);

/** The test sees this, and may keep the reply back. */
async function tell(what, signal) {
  const reply = await fetch(witness, {
    method: "POST",
    body: JSON.stringify({ runner: options.name, ...what }),
    signal,
  });
  return reply.json();
}

async function act(script, context) {
  const results = [];
  for (const [action, argument, more = {}] of script) {
    if (action === "step") {
      const work = async ({ idempotencyKey }) => {
        await act(more.inside ?? [], context);
        const result = await tell({ step: argument, key: idempotencyKey, ...more.tells });
        if (result === "throw") throw new Error("A private cause");
        return result === "not JSON" ? new Date() : result;
      };
      results.push(await context.step(argument, work, { once: more.once }));
    } else if (action === "side by side")
      results.push(await Promise.all(argument.map((branch) => act(branch, context))));
    else if (action === "finally") await act(argument, context).finally(() => act(more, context));
    else if (action === "ask") results.push((await context.ask(argument)).parts[0].text);
    else if (action === "conversation") results.push(await context.conversation());
    else if (action === "headers") results.push(context.headers.get(argument));
    else if (action === "upload") {
      const bodies = [argument, new Blob([argument, argument]).stream()];
      for (const body of bodies) results.push(await context.upload(body, { name: "é.txt", mediaType: "text/csv" }));
    } else if (action === "block") Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, argument * 1000);
    else if (action === "until signal") {
      await new Promise((resolve) => context.signal.addEventListener("abort", resolve));
      await tell({ step: "signal" });
    } else if (action === "die") process.kill(process.pid, "SIGKILL");
    else if (action === "tell") await tell({ step: argument });
    else await context[action](argument);
  }
  return results;
}

await serve(options, async ({ message }, context) => {
  const { script, returns = "results" } = JSON.parse(message.parts[0].text);
  const results = await act(script, context);
  if (returns === "files") return { artifacts: [{ parts: results }] };
  return returns === "results" ? { data: { results } } : returns;
});
