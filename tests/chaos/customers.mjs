// A second run, on a clock that turns the month in its middle: sends race for an allowance in every dialect, and
// then their failures are retried in bulk, all through kills. It gives a sentence for each violation.

import { setTimeout as sleep } from "node:timers/promises";
import { serveOffice } from "../admin/office.mjs";
import { sendNumber } from "../customers/sends.mjs";
import { repeat, until } from "../harness/index.mjs";
import { seeded } from "./plan.mjs";

const SENDERS = 12;
const PATIENCE = { timeout: 120_000, interval: 250 };

/** `kills` fall in each of the three stages. */
export async function runCustomers({ seed, allowance, kills }) {
  const cleanUps = [];
  try {
    return await play(
      await serveOffice({}, { after: (cleanUp) => cleanUps.push(cleanUp) }),
      seeded(seed),
      allowance,
      kills,
    );
  } finally {
    await Promise.all(cleanUps.map((cleanUp) => cleanUp()));
  }
}

/** Repeats a request until the server has answered it. */
async function insist(request) {
  for (;;) {
    const reply = await request().catch(() => undefined);
    if (reply?.status < 500) return reply;
    await sleep(50);
  }
}

async function play({ server, operator }, random, allowance, kills) {
  const { api, owner } = await operator.customer("acme");
  await operator.setTerms(owner, { monthly: { tasks: allowance } });
  const restart = async (vars) => (await sleep(random.between(20, 250)), server.restart({ vars }));
  const today = new Date();
  const turn = Date.UTC(today.getUTCFullYear(), today.getUTCMonth() + 2);
  const beforeTurn = (ms) => ({ CLOCK_SHIFT: String(turn - Date.now() - ms) });
  await restart(beforeTurn(3_600_000));

  let [sends, refusals, isOver] = [0, 0, false];
  const accepted = new Set();
  const sending = repeat(
    SENDERS,
    async () => {
      while (!isOver) {
        // One in three gives up when its reply is lost, which must not use the allowance up.
        const number = sends++;
        const send = () => sendNumber(number, api, "/fail");
        const reply = number % 3 ? await insist(send) : await send().catch(() => sleep(50));
        if (reply?.id) accepted.add(reply.id);
        if (reply?.status === 402) await sleep(50, refusals++);
      }
    },
    SENDERS,
  );
  for (let kill = 0; kill < kills; kill++) await restart();
  await until(() => refusals > 3 * SENDERS, PATIENCE);
  await restart(beforeTurn(1500));
  const shownMonth = async () => (await insist(() => api.get("/a2a/allowance"))).json.month;
  await until(async () => (await shownMonth()) === new Date(turn).toISOString().slice(0, 7), {
    ...PATIENCE,
    interval: 20,
  });
  for (let kill = 0; kill < kills; kill++) await restart();
  refusals = 0;
  await until(() => refusals > 3 * SENDERS, PATIENCE);
  isOver = true;
  await sending;

  const violations = [];
  const firsts = await endedTasks(api, 2 * allowance);
  const inOldMonth = firsts.filter(({ created_at }) => new Date(created_at) < turn).length;
  if (inOldMonth !== allowance || firsts.length !== 2 * allowance) {
    violations.push(
      `an allowance of ${allowance} let in ${inOldMonth}, and in the next month ${firsts.length - inOldMonth}`,
    );
  }
  for (const id of accepted) if (!firsts.some((task) => task.id === id)) violations.push(`task ${id} is lost`);

  await operator.setTerms(owner, { monthly: null });
  await operator.post("/admin/failures:retry", { agent: "echo" });
  const retried = async () => (await operator.all("failures")).filter(({ retried_as }) => retried_as).length;
  for (let kill = 0; kill < kills; kill++) {
    await until(async () => (await retried()) >= Math.floor((kill * firsts.length) / (2 * kills)) + 1, {
      ...PATIENCE,
      interval: 10,
    });
    await server.restart();
  }
  await until(async () => (await retried()) === firsts.length, PATIENCE).catch(() =>
    violations.push("a retry is stuck"),
  );
  const retries = Map.groupBy(await endedTasks(api, 2 * firsts.length), ({ retry_of }) => retry_of);
  for (const { id } of firsts) {
    if (retries.get(id)?.length !== 1) violations.push(`task ${id} was retried ${retries.get(id)?.length ?? 0} times`);
  }
  if (retries.size !== firsts.length + 1) violations.push("a retry was retried");
  return { sends, violations };
}

/** All of them, once so many have ended, or else after a while. */
async function endedTasks(api, count) {
  let tasks;
  async function read() {
    tasks = [];
    for (let cursor = ""; cursor !== null;) {
      const { json } = await api.get(`/a2a/tasks?view=summary&limit=100&cursor=${cursor}`);
      tasks.push(...json.tasks);
      cursor = json.next_cursor;
    }
    return tasks.length >= count && tasks.every(({ status }) => status === "failed");
  }
  await until(read, { ...PATIENCE, timeout: 40_000 }).catch(() => {});
  return tasks;
}
