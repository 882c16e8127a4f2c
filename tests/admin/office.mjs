// A server with an operator, and the operator's everyday requests.

import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { after } from "node:test";
import { Client, serve, until } from "../harness/index.mjs";
import { wrapBuild } from "../harness/wrap.mjs";

export const SCOPES = ["discovery", "purchase"];
/** Room for a report's interval, and for one that had to be sent again. */
export const REPORTED = { timeout: 60_000, interval: 250 };

/** A key, and the entry of `API_KEYS` that admits it. */
export function listedKey(id, scopes, org) {
  const key = `a2a_${randomBytes(32).toString("hex")}`;
  return { key, entry: { id, org, scopes, sha256: createHash("sha256").update(key).digest("hex") } };
}

export class Operator extends Client {
  async makeKey(org, fields) {
    const reply = await this.post("/admin/keys", { org, scopes: SCOPES, ...fields });
    assert.equal(reply.status, 201, reply.text);
    return reply.json;
  }

  /** A new key's record, with a client that uses it. */
  async customer(org, fields) {
    const made = await this.makeKey(org, fields);
    return { ...made, api: new Client(this.url, made.key) };
  }

  /** Every item of a list, over all its pages. */
  async all(name, filters = {}) {
    const items = [];
    let cursor = "";
    do {
      const reply = await this.get(`/admin/${name}?${new URLSearchParams({ ...filters, cursor })}`);
      assert.equal(reply.status, 200, reply.text);
      items.push(...reply.json[name]);
      cursor = reply.json.next_cursor;
    } while (cursor);
    return items;
  }

  /** The sums over the days and agents of the usage. */
  async totals(filters) {
    const lines = await this.all("usage", filters);
    const sum = (name) => [name, lines.reduce((total, line) => total + line[name], 0)];
    return Object.fromEntries(["completed", "failed", "cancelled"].map(sum));
  }

  reachesTotals(filters, expected) {
    const wanted = { completed: 0, failed: 0, cancelled: 0, ...expected };
    return until(async () => (assert.deepEqual(await this.totals(filters), wanted), true), REPORTED);
  }

  async setTerms(owner, terms) {
    const reply = await this.patch(`/admin/owners/${owner}`, terms);
    assert.equal(reply.status, 200, reply.text);
    return reply.json;
  }

  async erase(owner) {
    const reply = await this.delete(`/admin/owners/${owner}`);
    assert.equal(reply.status, 202, reply.text);
  }
}

/** `faults(changes, edge)` sets what worker.mjs does wrong, and gives its count of calls. */
export async function serveOffice({ vars, ...options } = {}, context = { after }) {
  const { key, entry } = listedKey("boss", ["edge:operate"], "hq");
  const build = wrapBuild(join(import.meta.dirname, "worker.mjs"));
  const API_KEYS = [entry, ...(vars?.API_KEYS ?? [])];
  const server = await serve({ build, vars: { ...vars, API_KEYS }, ...options }, context);
  rmSync(build, { recursive: true });
  const faults = async (changes = {}, edge = 0) => (await new Client(server.urls[edge]).post("/faults", changes)).json;
  return { server, operator: new Operator(server.url, key), faults };
}

export function as(owner) {
  return { headers: { "x-owner": owner } };
}

/** Runs a task to its end, and gives its id. */
export async function run(api, text, fields) {
  return (await api.finished(await api.submit(text, fields))).id;
}
