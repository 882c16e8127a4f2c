// A scripted endpoint for the `http` kind, with a `cancel_url`.

import { until } from "../../harness/index.mjs";
import { Call, Jobs, reply, serveCalls } from "./scripted.mjs";

class Turn extends Call {
  get key() {
    return this.headers["idempotency-key"];
  }

  answer(text) {
    this.reply(200, text, { "content-type": "text/plain; charset=utf-8" });
  }

  /** Posts an update to this turn's callback. A string goes out as it is. */
  async callback(update, { key, ...target } = {}) {
    const { url, token } = { ...this.body.callback, ...target };
    const response = await fetch(url, {
      method: "POST",
      headers: {
        "content-type": "application/json",
        ...(token && { authorization: `Bearer ${token}` }),
        ...(key && { "idempotency-key": key }),
      },
      body: typeof update === "string" ? update : JSON.stringify(update),
    });
    await response.arrayBuffer();
    return response.status;
  }
}

/** A step that promises callbacks. */
export const accept = reply(202);

export async function startHandler({ fallback } = {}) {
  const jobs = new Jobs(fallback);
  const cancels = [];
  const cancelSteps = new Map();
  const server = await serveCalls(Turn, (call) => {
    if (call.url !== "/cancel") return jobs.run(call.text, call);
    cancels.push(call);
    return (cancelSteps.get(call.body.taskId)?.shift() ?? reply(200))(call);
  });
  const cancelsOf = (id) => cancels.filter((call) => call.body.taskId === id);
  return {
    ...server,
    settings: { kind: "http", url: `${server.url}/turn`, cancel_url: `${server.url}/cancel` },
    script: (...steps) => jobs.add(steps),
    /** Sets the first replies to a task's cancel. Later ones succeed. */
    scriptCancel: (id, ...steps) => cancelSteps.set(id, steps),
    cancelsOf,
    cancel: (id, index = 0) => until(() => cancelsOf(id)[index], { timeout: 45_000 }),
  };
}
