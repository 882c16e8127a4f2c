// How fast files go up and down, beside a JavaScript Worker that only pipes them to and from R2.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { figure, interleaved, printTable, progress, timed } from "../report.mjs";
import { startEdge, startPipingFloor } from "../servers.mjs";

/** Each size, and how many of it are timed in a round. */
const SIZES = [
  [100_000, 40],
  [5_000_000, 8],
  [100_000_000, 1],
];

async function upload({ url, api }, bytes) {
  const headers = { authorization: `Bearer ${api?.token}` };
  const [reply] = await once(request(`${url}/a2a/files`, { method: "POST", headers }).end(bytes), "response");
  assert.equal(reply.statusCode, 201);
  return (await json(reply)).url;
}

async function download(url, size) {
  const [reply] = await once(request(url).end(), "response");
  let length = 0;
  await once(
    reply.on("data", (piece) => (length += piece.length)),
    "end",
  );
  assert.equal(length, size);
}

export async function files({ build, rounds }) {
  const servers = [await startEdge({ build, bucket: true }), await startPipingFloor()];
  const rows = [];
  for (const [size, count] of SIZES) {
    progress(`Files: ${size / 1e6} MB`);
    const bytes = randomBytes(size);
    const urls = await Promise.all(servers.map((server) => upload(server, bytes)));
    const directions = {
      up: servers.map((server) => () => timed(() => upload(server, bytes))),
      down: urls.map((url) => () => timed(() => download(url, size))),
    };
    for (const [direction, measures] of Object.entries(directions)) {
      await interleaved(measures, count);
      const [ours, floor] = await interleaved(measures, rounds * count);
      rows.push([`${size / 1e6} MB ${direction}`, figure(ours, 1), figure(floor, 1), figure(floor / ours, 2)]);
    }
  }
  await Promise.all(servers.map((server) => server.stop()));
  printTable(
    "Files",
    "One at a time, on wrangler's local R2; medians, taken in turns.",
    ["File", "a2a-edge, ms", "Only piping, ms", "Of its speed"],
    rows,
  );
}
