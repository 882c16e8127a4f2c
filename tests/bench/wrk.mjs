// One run of wrk against a loopback server.

import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { promisify } from "node:util";

export const CONNECTIONS = 16;
/** In a body or a header, this is replaced by a text that no other request has. */
export const UNIQUE = "@N@";

/**
 * The load is `{paths, body?, headers?, expected}`: a POST where it has a body, and a reply is good
 * if it is a 200 that holds `expected`. Gives good replies a second, bad replies, and latencies in ms.
 */
export async function wrk(server, { paths, body, headers, expected }, seconds) {
  const sent = {
    ...(server.api?.token && { authorization: `Bearer ${server.api.token}` }),
    ...(body && { "content-type": "application/json" }),
    ...headers,
  };
  const forThisRun = (text) => text.replace(UNIQUE, `${randomUUID()}-${UNIQUE}`);
  const { stdout, stderr } = await promisify(execFile)("wrk", [
    ...["-t1", `-c${CONNECTIONS}`, `-d${seconds}s`, "--timeout=30s"],
    ...["--script", join(import.meta.dirname, "load.lua")],
    ...Object.entries(sent).flatMap(([name, value]) => ["--header", forThisRun(`${name}: ${value}`)]),
    ...[server.url, "--", body ? "POST" : "GET"],
    body ? forThisRun(JSON.stringify(body)) : "",
    expected,
    ...paths,
  ]);
  process.stderr.write(stderr);
  const outcome = JSON.parse(stdout.trim().split("\n").at(-1));
  if (outcome.good === 0) console.error("No good reply came in time. Use a quieter machine, or more --seconds.");
  if (outcome.bad > 0 || outcome.good === 0) process.exitCode = 1;
  return { ...outcome, rate: outcome.good / outcome.seconds };
}
