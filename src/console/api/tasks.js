// The calls about agents and tasks: REST, and A2A 1.0 for sends and streams.

/** @import { A2aStatus, Account, Aim, Part, Stretch, StreamEvent, Summary, Transcript } from "../types.js" */
import { receive, request } from "./http.js";
import { parse } from "./json.js";

/** A task, and its owner if an operator reaches for someone else's. @typedef {{id: string, owner?: string}} Address */

const A2A = { "A2A-Version": "1.0" };

/** @param {string} agent */
const agentPath = (agent) => `/a2a/agents/${encodeURIComponent(agent)}`;

/** @param {string} [owner] @returns {Record<string, string>} */
const asOwner = (owner) => (owner ? { "X-Owner": owner } : {});

/** @param {Address} address @param {string} action @param {import("./http.js").Options} options */
function callTask({ id, owner }, action, options) {
  return request(`/a2a/tasks/${id}${action}`, { ...options, headers: asOwner(owner) });
}

/** @param {string} apiKey @returns {Promise<string>} */
export async function tradeKey(apiKey) {
  const grant = await request("/v1/auth/token", { method: "POST", body: { api_key: apiKey }, bearer: "" });
  return grant.access_token;
}

/** @param {string} bearer @returns {Promise<Account>} */
export const getAccount = (bearer) => request("/a2a/agents", { bearer });

/** @param {string} agent @returns {Promise<{skills?: {examples?: string[]}[]}>} */
export const getCard = (agent) => request(`${agentPath(agent)}/.well-known/agent-card.json`);

/**
 * @param {Record<string, string | undefined>} query @param {AbortSignal} signal @param {string} [owner]
 * @returns {Promise<{tasks: Summary[], next_cursor: string | null}>}
 */
export const listTasks = (query, signal, owner) =>
  request("/a2a/tasks", { query: { ...query, view: "summary" }, headers: asOwner(owner), signal });

/** @param {Address} address @param {AbortSignal} signal @returns {Promise<Summary>} */
export const getSummary = (address, signal) => callTask(address, "", { query: { view: "summary" }, signal });

/** @param {Address} address @param {AbortSignal} signal @returns {Promise<Transcript>} */
export const getTranscript = (address, signal) => callTask(address, "", { query: { view: "transcript" }, signal });

/** @param {Address} address */
export const cancelTask = (address) => callTask(address, "/cancel", { method: "POST" });

/** @param {Address} address @param {AbortSignal} signal @returns {Promise<Stretch[]>} */
export async function getTimeline(address, signal) {
  const { timeline } = await callTask(address, "", { query: { view: "timeline" }, signal });
  // These numbers are to calculate with, so their digits need no keeping.
  return JSON.parse(JSON.stringify(timeline));
}

/** @param {string} owner @param {string} agent */
export const cancelAll = (owner, agent) =>
  request("/a2a/tasks:cancel", { method: "POST", body: { agent }, headers: asOwner(owner) });

/** @param {Address} address @returns {Promise<{id: string, created_at: string, isRepeat: boolean}>} */
export async function retryTask(address) {
  let isRepeat = false;
  const onHeaders = (/** @type {Headers} */ headers) => void (isRepeat = headers.has("Idempotent-Replayed"));
  const receipt = await callTask(address, "/retry", { method: "POST", onHeaders });
  return { ...receipt, isRepeat };
}

/** @param {Address} address */
export const deleteTask = (address) => callTask(address, "", { method: "DELETE" });

/**
 * The key is the message's id too. As a header it also counts for an agent with `dedupe = false`.
 * @param {Aim} aim @param {string} key @param {Part[]} parts
 * @returns {Promise<{id: string, contextId: string, status: A2aStatus}>}
 */
export async function sendMessage({ agent, contextId, taskId, seen }, key, parts) {
  const body = {
    message: { messageId: key, role: "ROLE_USER", parts, contextId, taskId },
    configuration: { returnImmediately: true, historyLength: 0 },
  };
  const headers = { ...A2A, "Idempotency-Key": key, ...(seen && { "X-Seen-Event-ID": seen }) };
  return (await request(`${agentPath(agent)}/message:send`, { method: "POST", body, headers })).task;
}

/**
 * Gives the events that follow a transcript, as many at a time as have arrived. `EventSource` cannot
 * send a token, so the lines are split here; the server writes each event as one `data:` line.
 * @param {Transcript} task @param {AbortSignal} signal
 * @returns {AsyncGenerator<StreamEvent[]>}
 */
export async function* eventsAfter({ agent, id, last_event_id }, signal) {
  const headers = { ...A2A, "Last-Event-ID": last_event_id };
  let unended = "";
  for await (const piece of receive(`${agentPath(agent)}/tasks/${id}:subscribe`, { headers, signal })) {
    const lines = piece.split("\n");
    lines[0] = unended + lines[0];
    unended = lines.pop() ?? "";
    yield lines.filter((line) => line.startsWith("data:")).map((line) => parse(line.slice("data:".length)));
  }
}
