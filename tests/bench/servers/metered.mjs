// Runs in workerd: adds to the harness's counts how long objects are awake, which is how long
// each has a request or an alarm in hand.

import * as counted from "./instrumented.mjs";

const awake = { taskAwakeMs: 0, indexAwakeMs: 0, queueAwakeMs: 0 };

function timed(Counted, total) {
  return class extends Counted {
    #inHand = 0;
    #since;

    async #during(work) {
      if (this.#inHand++ === 0) this.#since = performance.now();
      try {
        return await work();
      } finally {
        if (--this.#inHand === 0) awake[total] += performance.now() - this.#since;
      }
    }

    fetch(request) {
      return this.#during(() => super.fetch(request));
    }

    alarm(info) {
      return this.#during(() => super.alarm(info));
    }
  };
}

export const TaskObject = timed(counted.TaskObject, "taskAwakeMs");
export const IndexObject = timed(counted.IndexObject, "indexAwakeMs");
export const QueueObject = timed(counted.QueueObject, "queueAwakeMs");
export const DirectoryObject = counted.DirectoryObject;
export default counted.default;

export const control = {
  async fetch(request, env) {
    const counts = await (await counted.control.fetch(request, env)).json();
    return Response.json({ ...counts, ...awake });
  },
};
