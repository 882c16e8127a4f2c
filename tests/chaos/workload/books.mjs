// The operator's part: before each kill a customer leaves and is erased, and afterwards the usage is read.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Operator } from "../../admin/office.mjs";
import { Client, LONG_SLEEP, repeat, restSend } from "../../harness/index.mjs";
import { endingsOf, wrongUsage } from "../checks/books.mjs";
import { indexRecords } from "../history.mjs";
import { readTable } from "./seats.mjs";

const TASKS_BEFORE = 24;
/** These race with the erasure, at an edge that has yet to hear of the revocation. */
const RACING_TASKS = 4;

export class Books {
  #context;
  #operator;
  #leavers = [];

  constructor(context, token) {
    this.#context = context;
    this.#operator = new Operator(context.server.url, token);
  }

  /** Makes a customer with open and ended tasks, and gives the function that starts their erasure. */
  async admitLeaver() {
    const { server, history } = this.#context;
    const org = `leaver ${this.#leavers.length}`;
    const { key, owner } = await this.#operator.makeKey(org);
    const api = new Client(server.urls.at(-1), key);
    const ids = [];
    const send = async (index) => {
      const reply = await api.post("/a2a/tasks", restSend(["Hello", "/fail", LONG_SLEEP][index % 3]));
      assert.ok([202, 401].includes(reply.status), reply.text);
      if (reply.status === 202) ids.push(reply.json.id);
    };
    await repeat(TASKS_BEFORE, send);
    this.#leavers.push({ org, api, ids });
    return async () => {
      await Promise.all([this.#operator.erase(owner), repeat(RACING_TASKS, send)]);
      history.add("leaver", { org, tasks: ids.length });
    };
  }

  /** While workerd is down. */
  lookAtRestart() {
    const { server, history } = this.#context;
    history.add("cut", { doomed: readTable(server, "IndexObject", "doomed").length });
  }

  /** Asks only the directory until its figures have come, since any other request could revive what is stuck. */
  async audit(plan, patience) {
    const { server, history } = this.#context;
    const deadline = Date.now() + patience;
    const endings = endingsOf(plan, indexRecords(history.records));
    const hasLeft = (owners) => owners.every(({ org }) => this.#leavers.every((leaver) => leaver.org !== org));
    let books;
    do {
      await sleep(500);
      const [usage, owners, failures] = await Promise.all(
        ["usage", "owners", "failures"].map((name) => this.#operator.all(name)),
      );
      books = { usage, owners, failures };
    } while (Date.now() < deadline && !(hasLeft(books.owners) && wrongUsage(endings, books).next().done));
    history.add("books", books);

    for (const { org, api, ids } of this.#leavers) {
      const colleague = await server.client({ org });
      // An edge may show its copy of a deleted task, but a delete always reaches the task.
      const statuses = await repeat(
        ids.length,
        async (index) => (await colleague.delete(`/a2a/tasks/${ids[index]}`)).status,
      );
      const left = ids.filter((_, index) => statuses[index] !== 404);
      history.add("remains", { org, left, keyStatus: (await api.get("/a2a/tasks")).status });
    }
  }
}
