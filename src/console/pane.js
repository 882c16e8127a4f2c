// The main pane: starting a task, following one live, and what can be done to it.

import { Refusal } from "./api.js";
import { byId, control, element, explain } from "./dom.js";
import { fold, stateOf, titleOf, toneOf } from "./task.js";
import { drawThread } from "./thread.js";

/** @typedef {import("./task.js").Task} Task */

const RECONNECT_MS = 1000;
const PROMPTS = {
  running: "The agent is working",
  waiting: "Answer the agent",
  ended: "Follow up with a new task",
};

/** @param {string} text */
function report(text) {
  byId("problem").textContent = text;
}

export class Pane {
  #api;
  #list;
  #agent = "";
  /** @type {Task | undefined} */
  #task;
  #following = new AbortController();
  #frame = 0;
  /** Kept until the text changes or is accepted, so that a resend is a retry. */
  #messageId = "";
  #busy = false;

  /**
   * @param {import("./api.js").Api} api
   * @param {import("./list.js").TaskList} list
   * @param {import("./api.js").Agent[]} agents
   * @param {string} [defaultAgent]
   */
  constructor(api, list, agents, defaultAgent = agents[0]?.id) {
    this.#api = api;
    this.#list = list;
    for (const { id, name, description } of agents) {
      const radio = { type: "radio", name: "agent", value: id, checked: id === defaultAgent };
      const input = Object.assign(element("input", ""), radio);
      const text = [element("b", "", name), element("small", "", description)];
      byId("agents").append(element("label", "", input, ...text));
    }
    byId("agents").onchange = () => this.#pickAgent();

    const composer = /** @type {HTMLFormElement} */ (byId("composer"));
    composer.onsubmit = (event) => {
      event.preventDefault();
      this.#act(() => this.#send());
    };
    byId("message").oninput = () => (this.#messageId = "");
    byId("message").onkeydown = (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      if (!control("send").disabled) composer.requestSubmit();
    };

    const confirm = /** @type {HTMLDialogElement} */ (byId("confirm"));
    byId("cancel").onclick = () => this.#act(() => this.#cancel());
    byId("delete").onclick = () => confirm.showModal();
    byId("keep").onclick = () => confirm.close();
    byId("erase").onclick = () => {
      confirm.close();
      this.#act(() => this.#delete());
    };
  }

  /** Shows the form for a new task. */
  compose() {
    this.#reset("New task");
    byId("welcome").hidden = false;
    control("send").disabled = false;
    this.#pickAgent();
    byId("message").focus();
  }

  /** Shows a task and keeps it current. @param {string} agent @param {string} id */
  open(agent, id) {
    this.#reset("Task");
    this.#agent = agent;
    this.#follow(id);
    if (document.activeElement !== byId("message")) byId("title").focus();
  }

  /** @param {string} title */
  #reset(title) {
    this.#following.abort();
    this.#task = undefined;
    byId("title").textContent = title;
    for (const id of ["subtitle", "state", "thread", "problem"]) byId(id).replaceChildren();
    for (const id of ["welcome", "cancel", "delete"]) byId(id).hidden = true;
    control("send").disabled = true;
  }

  async #pickAgent() {
    const picked = /** @type {HTMLInputElement | null} */ (byId("agents").querySelector(":checked"));
    const agent = (this.#agent = picked?.value ?? "");
    control("message").placeholder = `Message ${agent}`;
    byId("examples").replaceChildren();
    // Examples are a nicety: the form works without the card.
    const card = await this.#api.card(agent).catch(() => undefined);
    if (agent !== this.#agent) return;
    const examples = card?.skills?.flatMap((skill) => skill.examples ?? []) ?? [];
    const buttons = examples.slice(0, 6).map((example) => {
      const button = element("button", "", example);
      button.onclick = () => {
        control("message").value = example;
        this.#messageId = "";
        byId("message").focus();
      };
      return button;
    });
    byId("examples").replaceChildren(...buttons);
  }

  /** Keeps a task current, through lost connections, until it ends. @param {string} id */
  async #follow(id) {
    this.#following.abort();
    const { signal } = (this.#following = new AbortController());
    const agent = this.#agent;
    let interrupted = false;
    while (!signal.aborted) {
      try {
        // Read again after each stream, since events do not carry what a turn adds to the history.
        let task = await this.#api.task(agent, id, signal);
        if (interrupted) report("");
        interrupted = false;
        this.#show(task, signal);
        if (stateOf(task).phase === "ended") return;
        for await (const event of this.#api.events(agent, id, signal)) {
          task = fold(task, event);
          this.#show(task, signal);
        }
      } catch (error) {
        if (signal.aborted) return;
        const status = error instanceof Refusal ? error.status : 0;
        if (status === 401 || status === 403 || status === 404) return report(explain(error));
        interrupted = true;
        report(`Reconnecting: ${explain(error)}`);
        await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
      }
    }
  }

  /** @param {Task} task @param {AbortSignal} signal */
  #show(task, signal) {
    if (signal.aborted) return;
    if (task.status !== this.#task?.status) this.#drawStatus(task);
    this.#task = task;
    // Chunks can arrive far faster than the screen is painted.
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => this.#task && drawThread(this.#task));
  }

  /** @param {Task} task */
  #drawStatus(task) {
    const state = stateOf(task);
    const updated = new Date(task.status.timestamp).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    byId("title").textContent = titleOf(task.history?.[0]?.parts);
    byId("subtitle").textContent = `${this.#agent} · ${updated}`;
    byId("state").replaceChildren(element("span", `state ${toneOf(state)}`, state.label));
    byId("cancel").hidden = state.phase === "ended";
    byId("delete").hidden = state.phase !== "ended";
    control("message").placeholder = PROMPTS[state.phase];
    control("send").disabled = state.phase === "running";
    this.#list.update(this.#agent, task);
  }

  /** Runs one action at a time, and shows why it failed. @param {() => Promise<void>} action */
  async #act(action) {
    if (this.#busy) return;
    this.#busy = true;
    report("");
    await action().catch((error) => report(explain(error)));
    this.#busy = false;
  }

  async #send() {
    const agent = this.#agent;
    const open = this.#task;
    // `randomUUID` exists only on https and localhost.
    this.#messageId ||= crypto.getRandomValues(new Uint32Array(4)).join("-");
    const task = await this.#api.send(agent, {
      messageId: this.#messageId,
      role: "ROLE_USER",
      parts: [{ text: control("message").value }],
      contextId: open?.contextId,
      taskId: open && stateOf(open).phase === "waiting" ? open.id : undefined,
    });
    control("message").value = this.#messageId = "";
    if (task.id === this.#task?.id) this.#follow(task.id);
    else location.hash = String(new URLSearchParams({ agent, task: task.id }));
  }

  async #cancel() {
    if (!this.#task) return;
    await this.#api.cancel(this.#task.id);
    byId("title").focus();
  }

  async #delete() {
    if (!this.#task) return;
    const { id } = this.#task;
    await this.#api.delete(id);
    this.#list.remove(id);
    location.replace("#");
  }
}
