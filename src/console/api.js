// The console's calls to the public API: REST for lists, cancels and deletes, and A2A 1.0 HTTP+JSON
// where the whole task is needed.

/**
 * @typedef {import("./task.js").Task} Task
 * @typedef {{id: string, name: string, description?: string, url: string}} Agent
 * @typedef {{id: string, agent: string, status: string, waiting_for?: string, updated_at: string,
 *   messages: {parts: {text?: string}[]}[]}} ListedTask
 */

/** A refusal by the server, as opposed to a network fault. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message @param {string} [reason] A2A's error name. */
  constructor(status, message, reason) {
    super(message);
    this.status = status;
    this.reason = reason;
  }
}

/** Parses JSON so that `JSON.stringify` gives each number's digits back. @param {string} text */
function parse(text) {
  const { rawJSON } = /** @type {JSON & {rawJSON(text: string): object}} */ (JSON);
  /** @type {(key: string, value: unknown, context?: {source: string}) => unknown} */
  const keepDigits = (_key, value, context) => (typeof value === "number" && context ? rawJSON(context.source) : value);
  return JSON.parse(text, keepDigits);
}

/** @param {Response} response */
async function accepted(response) {
  if (response.ok) return response;
  // A proxy's error page is not JSON.
  const body = await response.json().catch(() => ({}));
  const message = body.message ?? body.error?.message ?? body.error_description ?? body.error;
  const { status } = response;
  throw new Refusal(status, message ?? `HTTP ${status}`, body.error?.details?.[0]?.reason);
}

/** Gives a JWT as it is, and trades anything else as an API key. @param {string} credential */
export async function tokenFor(credential) {
  if (/^eyJ[\w-]*\.[\w-]*\.[\w-]*$/.test(credential)) return credential;
  const response = await fetch("/v1/auth/token", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ api_key: credential }),
  });
  return String((await (await accepted(response)).json()).access_token);
}

/** @param {string} agent */
const base = (agent) => `/a2a/agents/${encodeURIComponent(agent)}`;

/** The API as one token sees it. */
export class Api {
  #token;
  #onRefused;

  /** @param {string} token @param {(reason: string) => void} onRefused Called on a 401. */
  constructor(token, onRefused) {
    this.#token = token;
    this.#onRefused = onRefused;
  }

  /** @param {string} path @param {RequestInit} [init] */
  async #fetch(path, init) {
    const headers = {
      Authorization: `Bearer ${this.#token}`,
      "A2A-Version": "1.0",
      "Content-Type": "application/json",
    };
    try {
      // `no-store` keeps tasks out of the browser's disk cache, which outlives a sign-out.
      return await accepted(await fetch(path, { ...init, headers, cache: "no-store" }));
    } catch (error) {
      if (error instanceof Refusal && error.status === 401) this.#onRefused(error.message);
      throw error;
    }
  }

  /** @param {string} path @param {RequestInit} [init] */
  async #json(path, init) {
    return parse(await (await this.#fetch(path, init)).text());
  }

  /** @returns {Promise<{agents: Agent[], default?: string}>} */
  agents() {
    return this.#json("/a2a/agents");
  }

  /** @param {string} agent @returns {Promise<{skills?: {examples?: string[]}[]}>} */
  card(agent) {
    return this.#json(`${base(agent)}/.well-known/agent-card.json`);
  }

  /**
   * @param {Record<string, string>} query Empty values are left out.
   * @returns {Promise<{tasks: ListedTask[], next_cursor?: string}>}
   */
  list(query) {
    const given = Object.entries(query).filter(([, value]) => value);
    return this.#json(`/a2a/tasks?${new URLSearchParams(given)}`);
  }

  /**
   * @param {string} agent
   * @param {import("./task.js").Message & {taskId?: string, contextId?: string}} message
   * @returns {Promise<Task>}
   */
  async send(agent, message) {
    const body = JSON.stringify({ message, configuration: { returnImmediately: true } });
    return (await this.#json(`${base(agent)}/message:send`, { method: "POST", body })).task;
  }

  /** @param {string} agent @param {string} id @param {AbortSignal} signal @returns {Promise<Task>} */
  task(agent, id, signal) {
    return this.#json(`${base(agent)}/tasks/${id}`, { signal });
  }

  /**
   * Reads a task's stream. `EventSource` cannot send a token, so the lines are split here; the
   * server writes each event as one `data:` line.
   * @param {string} agent @param {string} id @param {AbortSignal} signal
   * @returns {AsyncGenerator<import("./task.js").StreamEvent>}
   */
  async *events(agent, id, signal) {
    const path = `${base(agent)}/tasks/${id}:subscribe`;
    const response = await this.#fetch(path, { signal }).catch((error) => {
      // The task ended a moment ago, and has no more events.
      if (error.reason !== "UNSUPPORTED_OPERATION") throw error;
    });
    if (!response?.body) return;
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let partial = "";
    for (let read = await reader.read(); !read.done; read = await reader.read()) {
      const lines = read.value.split("\n");
      lines[0] = partial + lines[0];
      partial = lines.pop() ?? "";
      for (const line of lines) if (line.startsWith("data:")) yield parse(line.slice(5));
    }
  }

  /** @param {string} id */
  cancel(id) {
    return this.#fetch(`/a2a/tasks/${id}/cancel`, { method: "POST" });
  }

  /** @param {string} id */
  delete(id) {
    return this.#fetch(`/a2a/tasks/${id}`, { method: "DELETE" });
  }
}
