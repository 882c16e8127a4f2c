// The cases of the throughput part: which server to start, and what load to put on it.

import { echo, ECHO, startSleeper, VERSION_1 } from "../costs/workloads.mjs";
import { Client, repeat, userMessage } from "../harness/index.mjs";
import { mcpRequest, TASKS } from "../mcp/caller.mjs";
import { finishedInvocation, INVOCATION, startRestate } from "./restate.mjs";
import {
  startD1Sdk,
  startDurableFloor,
  startDurableTwin,
  startEdge,
  startFloor,
  startJavaScriptSdk,
  startPythonSdk,
} from "./servers.mjs";
import { UNIQUE } from "./wrk.mjs";

const COMPLETED = "TASK_STATE_COMPLETED";
const rpc = (method, params) => ({ jsonrpc: "2.0", id: 1, method, params });

/** For each way to poll, the load for one finished task. */
const POLLS = {
  rest: (id) => ({ paths: [`/a2a/tasks/${id}`], expected: '"status":"completed"' }),
  httpJson: (id) => ({ paths: [`${ECHO}/tasks/${id}`], headers: VERSION_1, expected: COMPLETED }),
  rpc1: (id) => ({ paths: [ECHO], body: rpc("GetTask", { id }), headers: VERSION_1, expected: COMPLETED }),
  rpc03: (id) => ({ paths: [ECHO], body: rpc("tasks/get", { id }), expected: '"state":"completed"' }),
  agentos: (id) => ({
    paths: [`${ECHO}/v1/tasks:get`],
    body: rpc("tasks/get", { id }),
    expected: '"state":"completed"',
  }),
  responses: (id) => ({ paths: [`/v1/responses/${id}`], expected: '"status":"completed"' }),
  mcp: (taskId) => ({
    paths: ["/mcp"],
    ...mcpRequest("tasks/get", { taskId }, { capabilities: TASKS }),
    expected: '"status":"completed"',
  }),
};

const TWIN = "twin.mjs";
const SPREAD = 1000;
const SPREAD_PATHS = Array.from({ length: SPREAD }, () => `/a2a/tasks/${crypto.randomUUID()}`);

const SEND = {
  paths: [ECHO],
  body: rpc("SendMessage", { message: userMessage("hello", { messageId: UNIQUE }) }),
  headers: VERSION_1,
  expected: COMPLETED,
};

export async function runningTasks({ api }, count) {
  const ids = await repeat(count, () => startSleeper(api));
  return { paths: ids.map((id) => `/a2a/tasks/${id}`), expected: '"status":"working"' };
}

/** A floor returns the very bytes of a2a-edge's REST reply. */
function floor(title, file, load, objects) {
  async function start(options) {
    const edge = await startEdge(options);
    const reply = await edge.api.get(`/a2a/tasks/${await echo(edge.api)}`);
    await edge.stop();
    // The twin is sent a token too, which it does not check.
    return Object.assign(await startFloor(file, reply, objects), file === TWIN && { api: edge.api });
  }
  async function warm({ url }) {
    // An object's first request makes its database.
    await repeat(load.paths.length, (index) => new Client(url).get(load.paths[index]));
    return { ...load, expected: '"status":"completed"' };
  }
  return poll(title, start, warm);
}

function poll(title, start, load, sdk = "js") {
  return { table: "polls", floor: "floor", sdk, peer: "restate", title, start, load };
}

function finished(title, start, way) {
  const load = async ({ api }) => way(await echo(api));
  return "body" in way("") ? { ...poll(title, start, load, "js-rpc"), floor: "floor-post" } : poll(title, start, load);
}

function send(title, start, load = SEND) {
  return {
    table: "sends",
    floor: "floor-send",
    sdk: "js-send",
    peer: "restate-send",
    title,
    start,
    load: () => load,
    fresh: true,
  };
}

/**
 * `floor`, `sdk` and `peer` name the cases that the ratios are taken against. A `fresh` case gets a new
 * server for each round, since the objects that it leaves would be evicted while others are measured,
 * or since it works while idle. An `isolated` case runs only where there is no network but loopback.
 */
export const CASES = {
  floor: floor("Floor: fixed bytes from JavaScript", "floor.mjs", POLLS.rest(crypto.randomUUID())),
  twin: floor("Twin: the same headers from JavaScript", TWIN, POLLS.rest(crypto.randomUUID())),
  rest: finished("a2a-edge, finished: REST GET", startEdge, POLLS.rest),
  responses: finished("a2a-edge, finished: OpenAI response GET", startEdge, POLLS.responses),
  "http-json": finished("a2a-edge, finished: 1.0 HTTP+JSON GET", startEdge, POLLS.httpJson),
  hot: poll("a2a-edge, one running task: REST GET", startEdge, (server) => runningTasks(server, 1)),
  "floor-post": floor("Floor that reads the body", "reading-floor.mjs", POLLS.rpc1(crypto.randomUUID())),
  "twin-post": { ...floor("Twin that reads the body", TWIN, POLLS.rpc1(crypto.randomUUID())), floor: "floor-post" },
  rpc: finished("a2a-edge, finished: JSON-RPC 1.0", startEdge, POLLS.rpc1),
  "rpc-0.3": finished("a2a-edge, finished: JSON-RPC 0.3", startEdge, POLLS.rpc03),
  agentos: finished("a2a-edge, finished: AgentOS POST", startEdge, POLLS.agentos),
  mcp: finished("a2a-edge, finished: MCP tasks/get", startEdge, POLLS.mcp),
  "floor-object": {
    ...floor("Floor that asks one of 1,000 objects", "asking-floor.mjs", { paths: SPREAD_PATHS }, { TASKS: "Task" }),
    fresh: true,
  },
  "twin-object": {
    ...floor("Twin that asks one of 1,000 objects", TWIN, { paths: SPREAD_PATHS }, { TASKS: "Task" }),
    floor: "floor-object",
    fresh: true,
  },
  spread: {
    ...poll("a2a-edge, 1,000 running tasks: REST GET", startEdge, (server) => runningTasks(server, SPREAD)),
    floor: "floor-object",
    fresh: true,
  },
  js: finished("JavaScript SDK, Node, SQLite: HTTP+JSON GET", () => startJavaScriptSdk(), POLLS.httpJson),
  "js-rpc": finished("JavaScript SDK, Node, SQLite: JSON-RPC", () => startJavaScriptSdk(), POLLS.rpc1),
  d1: finished("JavaScript SDK, workerd, D1: JSON-RPC", startD1Sdk, POLLS.rpc1),
  python: finished("Python SDK, SQLite: HTTP+JSON GET", startPythonSdk, POLLS.httpJson),
  restate: {
    ...poll("Restate: GET of a finished invocation's output", startRestate, finishedInvocation),
    fresh: true,
    isolated: true,
  },
  "floor-send": send("Floor: a new object and one row", startDurableFloor, { ...SEND, expected: "stored" }),
  "twin-send": send("Twin: also an alarm, an answer and an index", startDurableTwin, { ...SEND, expected: "stored" }),
  send: send("a2a-edge", startEdge),
  "js-send": send("JavaScript SDK, Node, SQLite", () => startJavaScriptSdk()),
  "js-wal-send": send("JavaScript SDK, Node, SQLite in WAL mode", () => startJavaScriptSdk("wal")),
  "d1-send": send("JavaScript SDK, workerd, D1", startD1Sdk),
  "python-send": send("Python SDK, SQLite", startPythonSdk),
  "restate-send": { ...send("Restate, with a Node handler", startRestate, INVOCATION), isolated: true },
};
