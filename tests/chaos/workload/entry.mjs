// Runs in workerd: the entry file, whose JavaScript agent follows the script in its task's first message.

import { defineAgents } from "a2a-edge/agents";

export { default } from "a2a-edge";
export * from "a2a-edge";

const wait = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

defineAgents({
  async javascript({ message }, { env, step, ask, sleep, write }) {
    const [label, script] = message.parts[0].text.split("\n");
    /** By the id of the step that gave each. */
    const results = {};

    async function work({ id, words, pause }, { idempotencyKey: key, signal }) {
      write(words[0] ?? "");
      const body = JSON.stringify({ label, step: id, key, results });
      const serial = await (await fetch(env.WITNESS_URL, { method: "POST", body, signal })).json();
      for (const word of words.slice(1)) {
        await wait(pause);
        write(word);
      }
      return serial;
    }

    async function follow(branch) {
      for (const each of branch) {
        results[each.id] = await step(each.name, (context) => work(each, context), { once: each.once });
      }
    }

    for (const stage of JSON.parse(script)) {
      if (stage.branches) await Promise.all(stage.branches.map(follow));
      else if (stage.write) write(stage.write);
      else if (stage.ask) await ask(stage.ask);
      else await sleep(stage.sleep);
    }
  },
});
