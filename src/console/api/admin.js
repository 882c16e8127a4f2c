// The operator's calls.

import { request } from "./http.js";

/**
 * @typedef {{id: string, running: number, waiting: number, stalled: number, asking: number,
 *   max_concurrency?: number, removed?: boolean}} Load
 * @typedef {{owner: string, org?: string, sub?: string, issuer?: string, last_seen: string, erasing?: boolean}} Owner
 * @typedef {{task_id: string, owner: string, org?: string, sub?: string, agent: string, code: string,
 *   cause: string, at: string}} Failure
 * @typedef {{completed: number, failed: number, cancelled: number, input_tokens: number, output_tokens: number}} Counts
 * @typedef {Counts & {day: string, owner: string, org?: string, sub?: string, agent: string}} Usage
 * @typedef {{id: string, org: string, name?: string, scopes: string[], created_at: string, expires_at?: string}} Key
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

/** @param {Omit<Key, "id" | "created_at">} wanted @returns {Promise<Key & {key: string}>} */
export const makeKey = (wanted) => request("/admin/keys", { method: "POST", body: wanted });

/** @param {string} id */
export const revokeKey = (id) => request(`/admin/keys/${encodeURIComponent(id)}`, { method: "DELETE" });

/** @param {string} owner */
export const eraseOwner = (owner) => request(`/admin/owners/${owner}`, { method: "DELETE" });
