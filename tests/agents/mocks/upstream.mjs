// A scripted A2A server for the `a2a` kind, in 1.0 or 0.3, with or without streaming. Steps answer
// sends. Polls and cancels are served from the tasks that the steps open.

import { randomUUID } from "node:crypto";
import { DIALECTS, endsTurn } from "./dialects.mjs";
import { Call, Jobs, serveCalls } from "./scripted.mjs";

export const SKILL = { id: "maps", name: "Maps", description: "Draws maps.", tags: ["land"] };

function agentMessage(text) {
  return { messageId: randomUUID(), role: "ROLE_AGENT", parts: [{ text }] };
}

/** A task at the upstream. A change is stored, and sent on the stream of its latest send. */
class RemoteTask {
  id = randomUUID();
  status = { state: "TASK_STATE_SUBMITTED" };
  artifacts = [];
  history;
  calls = { get: [], cancel: [] };
  /** Steps that stand in for the next replies to polls and cancels. */
  faults = { get: [], cancel: [] };
  stream;

  constructor(contextId) {
    this.contextId = contextId;
  }

  get snapshot() {
    const { id, contextId, status, artifacts, history } = this;
    return { id, contextId, status, artifacts, history };
  }

  #publish(kind, fields) {
    if (!this.stream || this.stream.closed || this.stream.response.writableEnded) return undefined;
    return this.stream.emit({ [kind]: { taskId: this.id, contextId: this.contextId, ...fields } });
  }

  /** Moves to a state, such as "INPUT_REQUIRED". */
  async become(state, text) {
    this.status = { state: `TASK_STATE_${state}`, message: text && agentMessage(text) };
    const { status, stream } = this;
    const sent = this.#publish("statusUpdate", { status });
    if (endsTurn(status)) {
      this.stream = undefined;
      stream?.end();
    }
    await sent;
  }

  /** Stores each appended chunk as a part of its own, as the official SDKs do. */
  async output(artifact, flags = {}) {
    const stored = this.artifacts.find(({ artifactId }) => artifactId === artifact.artifactId);
    if (!stored) this.artifacts.push({ ...artifact });
    else Object.assign(stored, artifact, flags.append && { parts: [...stored.parts, ...artifact.parts] });
    await this.#publish("artifactUpdate", { artifact, ...flags });
  }

  write(text) {
    const append = this.artifacts.length > 0;
    return this.output({ artifactId: "answer", parts: [{ text }] }, { append });
  }

  async finish(text) {
    await this.write(text);
    await this.become("COMPLETED");
  }
}

class Rpc extends Call {
  /** `{ dialect, tasks }`, set by the server that took the call. */
  upstream;

  get operation() {
    return this.upstream.dialect.methods[this.body.method];
  }

  get message() {
    return this.body.params.message;
  }

  result(result) {
    this.reply(200, { jsonrpc: "2.0", id: this.body.id, result });
  }

  error(code, message) {
    this.reply(200, { jsonrpc: "2.0", id: this.body.id, error: { code, message } });
  }

  /** Answers a send with a 1.0 StreamResponse: as an event, or as the whole reply. */
  emit(event) {
    const result = this.upstream.dialect.event(event);
    if (this.operation === "send") return this.result(result);
    return this.event({ jsonrpc: "2.0", id: this.body.id, result });
  }

  /** Makes a new task, or takes the one that the message continues. It is `this.task`. */
  openSilently() {
    const { tasks } = this.upstream;
    const { taskId, contextId = randomUUID() } = this.message;
    const task = tasks.get(taskId) ?? new RemoteTask(contextId);
    if (taskId) task.status = { state: "TASK_STATE_WORKING" };
    tasks.set(task.id, task);
    this.task = task;
    return task;
  }

  /** The same, and answers with that task. */
  open() {
    const task = this.openSilently();
    if (this.operation === "stream") task.stream = this;
    this.emit({ task: task.snapshot });
    return task;
  }

  async bareMessage(text) {
    await this.emit({ message: agentMessage(text) });
    this.end();
  }

  answer(text) {
    return this.open().finish(text);
  }
}

/** A step that opens a task and leaves it to the test. */
export const open = (call) => call.open();

function serveTask(call) {
  const { operation, upstream } = call;
  const task = upstream.tasks.get(call.body.params.id);
  if (!task) return call.error(-32001, "Task not found");
  task.calls[operation].push(call);
  const fault = task.faults[operation].shift();
  if (fault) return fault(call);
  if (operation === "cancel") task.become("CANCELED");
  return call.result(upstream.dialect.task(task.snapshot));
}

export async function startUpstream({ version = "1.0", streaming = true, fallback } = {}) {
  const jobs = new Jobs(fallback);
  const dialect = DIALECTS[version];
  const tasks = new Map();
  /** The job text of each task, since an answer to a question need not repeat it. */
  const prompts = new Map();
  const cardFaults = [];

  const card = () => ({
    name: "Cartographer",
    description: "Knows the land.",
    version: "2.0.0",
    ...dialect.endpoint(`${server.url}/rpc`),
    documentationUrl: `${server.url}/docs`,
    iconUrl: `${server.url}/icon.png`,
    provider: { organization: "Maps", url: server.url },
    capabilities: { streaming },
    defaultInputModes: ["text/plain", "application/json"],
    defaultOutputModes: ["text/plain"],
    skills: [SKILL],
  });

  const server = await serveCalls(Rpc, (call) => {
    call.upstream = { dialect, tasks };
    if (call.url === "/base/.well-known/agent-card.json") {
      return cardFaults.length ? cardFaults.shift()(call) : call.reply(200, card());
    }
    if (call.url !== "/rpc") return call.reply(404);
    if (!dialect.accepts(call.headers)) return call.error(-32009, "Version not supported");
    if (!call.operation) return call.error(-32601, "Method not found");
    if (call.operation === "stream" && !streaming) return call.error(-32004, "No streaming");
    if (!call.body.params.message) return serveTask(call);
    const { taskId } = call.message;
    if (taskId && !tasks.has(taskId)) return call.error(-32001, "Task not found");
    const text = prompts.get(taskId) ?? call.text;
    const done = jobs.run(text, call);
    if (call.task) prompts.set(call.task.id, text);
    return done;
  });

  return {
    ...server,
    settings: { kind: "a2a", url: `${server.url}/base` },
    script: (...steps) => jobs.add(steps),
    /** Steps that stand in for the next replies with the card. */
    cardFaults,
    /** Loses a task, as a server without storage does when it restarts. */
    forget(task) {
      tasks.delete(task.id);
      task.stream?.drop();
    },
  };
}
