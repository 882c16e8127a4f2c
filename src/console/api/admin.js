// The operator's calls.

import { request } from "./http.js";

/**
 * @typedef {{owner: string, org?: string, sub?: string, issuer?: string}} Named
 * @typedef {Named & {task_id: string, code: string, cause: string, at: string}} Trouble
 * @typedef {{id: string, running: number, waiting: number, stalled: number, asking: number,
 *   max_concurrency?: number, removed?: boolean, failing?: boolean, trouble?: Trouble,
 *   owners?: (Named & {waiting: number, stalled: number})[],
 *   runners?: {name: string, open_jobs: number, last_seen: string}[]}} Load
 * @typedef {Named & {last_seen?: string, erasing?: boolean}} Owner
 * @typedef {Owner & {month: string, monthly?: Record<string, number>, used: Record<string, number>,
 *   webhook?: {url: string}}} Terms
 * @typedef {Trouble & {agent: string, retrying?: boolean, retried_as?: string, retry_refused?: string}} Failure
 * @typedef {{completed: number, failed: number, cancelled: number, input_tokens: number, output_tokens: number}} Counts
 * @typedef {Counts & {day: string, owner: string, org?: string, sub?: string, agent: string}} Usage
 * @typedef {{id: string, owner: string, org: string, name?: string, scopes: string[], created_at: string, expires_at?: string}} Key
 * @typedef {{agents: Load, owners: Owner, failures: Failure, usage: Usage, keys: Key}} Rows
 */

/**
 * One page of one of the lists under `/admin`.
 * @template {keyof Rows} Name
 * @param {Name} name @param {Record<string, string>} query @param {AbortSignal} signal
 * @returns {Promise<{rows: Rows[Name][], cursor: string}>}
 */
export async function getPage(name, query, signal) {
  const page = await request(`/admin/${name}`, { query, signal });
  return { rows: page[name], cursor: page.next_cursor ?? "" };
}

/** @param {Omit<Key, "id" | "owner" | "created_at">} wanted @returns {Promise<Key & {key: string}>} */
export const makeKey = (wanted) => request("/admin/keys", { method: "POST", body: wanted });

/** @param {string} id */
export const revokeKey = (id) => request(`/admin/keys/${encodeURIComponent(id)}`, { method: "DELETE" });

/** @param {string} owner */
export const eraseOwner = (owner) => request(`/admin/owners/${owner}`, { method: "DELETE" });

/** @param {string} owner @param {AbortSignal} [signal] @returns {Promise<Terms>} */
export const getTerms = (owner, signal) => request(`/admin/owners/${owner}`, { signal });

/** @param {string} owner @param {string} name @param {number | null} cap */
export const setCap = (owner, name, cap) =>
  request(`/admin/owners/${owner}`, { method: "PATCH", body: { monthly: { [name]: cap } } });

/** @param {string} agent @param {string} [owner] */
export const retryFailures = (agent, owner) =>
  request("/admin/failures:retry", { method: "POST", body: { agent, owner } });
