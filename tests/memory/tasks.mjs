// Tasks of the shapes that take the most memory.

import { many } from "../harness/index.mjs";

export async function newTurn({ api, puppet }) {
  return puppet.turn(await api.submit("Work", { skill: "puppet" }));
}

/** Artifacts of one letter each. */
export function rows(from, count) {
  return many(count, (row) => ({ artifactId: `r${from + row}`, parts: [{ text: "r" }] }));
}

/** A turn that has written 60,000 artifacts. */
export async function withManyRows(stage) {
  const turn = await newTurn(stage);
  for (let from = 0; from < 60_000; from += 5000) await turn.update({ artifacts: rows(from, 5000) });
  return turn;
}

/** Gives the id of a completed task of 114,000 short texts. */
export async function withManyTexts(stage) {
  const turn = await newTurn(stage);
  const parts = Array(38_000).fill({ text: "t".repeat(120) });
  for (let third = 0; third < 3; third++) await turn.update({ artifacts: [{ parts }] });
  await turn.complete("Done.");
  return turn.taskId;
}

/** To a task of the agent `slow`. Gives its id again. */
export async function addLargestWebhooks({ api, receiver }, id) {
  const long = "w".repeat(8000);
  const config = {
    url: `${receiver.url}/${long}`,
    token: long,
    authentication: { scheme: "Bearer", credentials: long },
  };
  for (let hook = 0; hook < 10; hook++) await api.a2a("slow").addWebhook(id, { ...config, id: hook + long });
  return id;
}
