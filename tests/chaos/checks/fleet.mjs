// What runners' jobs are held to. Each check takes the plan's `fleet` and all the records.

import { RUNNERS } from "../plan.mjs";

export const FLEET_CHECKS = {
  *"lost job"({ jobs }, all) {
    for (const { number, steps } of jobs) {
      const [{ state, text } = {}] = all("done", number);
      const whole = Array.from({ length: steps }, (_, place) => `${place} `).join("");
      if (state !== "completed" || text !== whole) yield `job ${number} is ${state}, with "${text}"`;
    }
  },

  *"stale runner"(_, all) {
    const callbacks = Map.groupBy(all("callback"), ({ token }) => token);
    for (const [id, takes] of Map.groupBy(all("given"), (take) => take.id)) {
      for (const [place, next] of takes.slice(1).entries()) {
        const isLate = ({ sent, isStored }) => isStored && sent > next.at;
        if (callbacks.get(takes[place].token)?.some(isLate)) yield `a runner wrote to ${id} after another had it`;
      }
    }
  },

  *"unfair take"({ jobs }, all) {
    const calm = jobs.filter(({ isCalm }) => isCalm);
    const owners = all("ran").flatMap((run) =>
      calm.filter(({ number }) => number === run.job).map(({ owner }) => owner),
    );
    if (owners.slice(1, 4).some((owner, place) => owner === owners[place])) yield `the turns were ${owners.join(", ")}`;
  },

  *"idle runner"(_, all) {
    const [{ runners }] = all("busy");
    if (runners < RUNNERS) yield `only ${runners} runners got a job`;
  },
};
